"""The page of the BEHAVIOR-1K composition study."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from demosmith.benchmark.composition.outcomes import PredicateOutcome, earned_shares
from demosmith.benchmark.composition.study import CompositionStudy
from demosmith.benchmark.composition.tasks import Duration
from demosmith.report import charts
from demosmith.report.pages import render


def composition_page(study: CompositionStudy) -> str:
    figures = {}
    drawn = []
    for key, name, caption, draw in _CHARTS:
        if data := study.sections[key].figures.get(name):
            figures[name] = draw(data)
            drawn.append((key, name, caption))
    return render("composition.html", figures, sections=study.sections, drawn=drawn)


def _lengths(groups: Mapping[str, list[float]]) -> go.Figure:
    bars = [
        go.Histogram(name=name, x=charts.numbers(groups[name], 1), xbins={"start": 0, "size": 60}, marker_color=colour)
        for name, colour in (("carried", charts.BLUE), ("new", charts.ORANGE))
    ]
    return charts.chart(bars, "mean demonstration, seconds", "tasks", height=280, bargap=0.15)


def _durations(durations: list[Duration]) -> go.Figure:
    top = max(max(row.stated, row.true) for row in durations)
    traces = [charts.guide_line([0, top], [0, top], charts.GREY, 1, hoverinfo="skip")]
    hover = "%{text}: stated %{y} s, true %{x} s<extra></extra>"
    for name, colour, is_new in (("carried", charts.BLUE, False), ("new", charts.ORANGE, True)):
        if rows := [row for row in durations if row.is_new == is_new]:
            tasks, stated, true, _ = zip(*rows, strict=True)
            traces.append(
                charts.dots(charts.numbers(true, 1), stated, colour, 7, tasks, name=name, hovertemplate=hover)
            )
    return charts.chart(traces, "true seconds", "stated seconds", height=360)


def _goal_sizes(denominators: Mapping[str, int]) -> go.Figure:
    counts = Counter(denominators.values())
    hover = "out of %{x}: %{y} tasks<extra></extra>"
    bars = go.Bar(x=list(counts), y=list(counts.values()), marker_color=charts.BLUE, hovertemplate=hover)
    return charts.chart([bars], "literals that Q is out of", "tasks", height=340)


def _predicate_outcomes(rows: list[PredicateOutcome]) -> go.Figure:
    names = [charts.label(row.predicate) for row in rows]
    credit = go.Bar(
        name="any credit", x=names, y=charts.numbers([row.any_credit for row in rows]), marker_color=charts.GREY
    )
    completed = go.Bar(
        name="completed", x=names, y=charts.numbers([row.completed for row in rows]), marker_color=charts.BLUE
    )
    return charts.chart([credit, completed], y="share of the rollouts", height=280, yaxis_tickformat=".0%")


def _literals_earned(counts: Mapping[int, list[int]]) -> go.Figure:
    sizes, earned, shares, starts = zip(*earned_shares(counts), strict=True)
    scale = [(0, charts.FAINT), (0.001, "#cfe0f3"), (0.999, "#6ea3dc"), (1, charts.INK)]
    bars = go.Bar(
        y=[f"out of {size} " for size in sizes],
        x=charts.numbers(shares, 4),
        base=charts.numbers(starts, 4),
        orientation="h",
        customdata=charts.numbers(shares),
        marker={"color": charts.shades(np.divide(earned, sizes), scale), "line": {"color": "white", "width": 1}},
        text=[str(count) for count in earned],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        hovertemplate="%{text} %{y}: %{customdata:.1%}<extra></extra>",
    )
    figure = charts.chart([bars], "share of the rollouts", height=70 + 26 * len(counts), barmode="overlay")
    figure.update_layout(xaxis_tickformat=".0%", yaxis_autorange="reversed")
    return figure.update_layout(uniformtext={"minsize": 10, "mode": "hide"})


def _travel(points: list[tuple[str, float, float, int]]) -> go.Figure:
    tasks, hands, q, coverage = zip(*points, strict=True)
    sizes = charts.numbers(4 * np.sqrt(coverage), 1)
    trace = charts.dots(
        charts.numbers(hands, 1), charts.numbers(q), charts.BLUE, sizes, tasks, customdata=coverage, marker_opacity=0.6
    )
    trace.hovertemplate = "%{text}: Q %{y}, run by %{customdata}<extra></extra>"
    return charts.chart([trace], "both hands' travel, m", "mean Q", height=340)


def _submissions(entries: list[tuple[str, float, float, int]]) -> go.Figure:
    teams, official, run, tasks = zip(*entries, strict=True)
    x = [x for count in tasks for x in (count, count, None)]
    y = [y for pair in zip(official, run, strict=True) for y in (*pair, None)]
    traces = [charts.guide_line(x, y, charts.FAINT, hoverinfo="skip")]
    hover = "%{text}: %{y}<extra></extra>"
    for name, q, colour in (("official", official, charts.BLUE), ("of what was run", run, charts.ORANGE)):
        traces.append(charts.dots(tasks, charts.numbers(q), colour, texts=teams, name=name, hovertemplate=hover))
    return charts.chart(traces, "tasks reported", "Q", height=340)


# Each chart's section, the figure that it draws, its caption, and its function.
_CHARTS: list[tuple[str, str, str, Callable[[Any], go.Figure]]] = [
    ("corpus", "seconds", "How long tasks take", _lengths),
    ("documents", "durations", "Stated against true duration", _durations),
    ("goals", "denominators", "Goal sizes", _goal_sizes),
    (
        "goals",
        "predicates",
        "Tasks that use each predicate",
        lambda counts: charts.ranked_bars(counts, "tasks", most=30),
    ),
    ("payout", "payouts", "Rollouts on tasks with one kind of predicate", _predicate_outcomes),
    ("depth", "depths", "Literals earned, by goal size. The darkest is success", _literals_earned),
    ("difficulty", "points", "Hand travel against Q. A larger dot was run by more submissions", _travel),
    ("leaderboard", "entries", "Each submission's Q against its coverage", _submissions),
]
