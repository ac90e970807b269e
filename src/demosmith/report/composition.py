"""The page of the BEHAVIOR-1K composition study."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from demosmith.benchmark.composition.study import Composition
from demosmith.report.charts import BLUE, FAINT, GREY, INK, ORANGE, chart, label, numbers, ranked_bars, shades
from demosmith.report.pages import render


def composition_page(study: Composition) -> str:
    drawn = [(key, figure, caption) for key, figure, caption, _ in _CHARTS if study.sections[key].figures.get(figure)]
    makers = {figure: make for _, figure, _, make in _CHARTS}
    charts = {figure: makers[figure](study.sections[key].figures[figure]) for key, figure, _ in drawn}
    return render("composition.html", charts, sections=study.sections, drawn=drawn)


def _lengths(groups: Mapping[str, list[float]]) -> go.Figure:
    bars = [
        go.Histogram(name=name, x=numbers(groups[name], 1), xbins={"start": 0, "size": 60}, marker_color=colour)
        for name, colour in (("carried", BLUE), ("new", ORANGE))
    ]
    return chart(bars, "mean demonstration, seconds", "tasks", height=280, bargap=0.15)


def _durations(rows: list[tuple[str, float, float, bool]]) -> go.Figure:
    top = max(max(stated, true) for _, stated, true, _ in rows)
    dots = [
        go.Scatter(
            name=name,
            mode="markers",
            marker={"color": colour, "size": 7},
            x=numbers([row[2] for row in own], 1),
            y=[row[1] for row in own],
            text=[label(row[0]) for row in own],
            hovertemplate="%{text}: stated %{y} s, true %{x} s<extra></extra>",
        )
        for name, colour, own in (
            ("carried", BLUE, [r for r in rows if not r[3]]),
            ("new", ORANGE, [r for r in rows if r[3]]),
        )
    ]
    equal = go.Scatter(
        x=[0, top], y=[0, top], mode="lines", line={"color": GREY, "width": 1}, showlegend=False, hoverinfo="skip"
    )
    return chart([equal, *dots], "true seconds", "stated seconds", height=360)


def _sizes(denominators: Mapping[str, int]) -> go.Figure:
    counts = Counter(denominators.values())
    bars = go.Bar(
        x=list(counts),
        y=list(counts.values()),
        marker_color=BLUE,
        hovertemplate="out of %{x}: %{y} tasks<extra></extra>",
    )
    return chart([bars], "literals that Q is out of", "tasks", height=340)


def _payouts(rows: list[tuple[Any, ...]]) -> go.Figure:
    bars = [
        go.Bar(name=name, x=[label(row[0]) for row in rows], y=numbers([row[at] for row in rows]), marker_color=colour)
        for name, at, colour in (("any credit", 3, GREY), ("completed", 4, BLUE))
    ]
    return chart(bars, y="share of the rollouts", height=280, yaxis_tickformat=".0%")


def _depths(counts: Mapping[int, list[int]]) -> go.Figure:
    cells = [
        (size, reached, count / sum(own), sum(own[:reached]) / sum(own))
        for size, own in counts.items()
        for reached, count in enumerate(own)
        if count
    ]
    sizes, reached, shares, starts = zip(*cells, strict=True)
    scale = [(0, FAINT), (0.001, "#cfe0f3"), (0.999, "#6ea3dc"), (1, INK)]
    bars = go.Bar(
        y=[f"out of {size} " for size in sizes],
        x=numbers(shares, 4),
        base=numbers(starts, 4),
        orientation="h",
        customdata=numbers(shares),
        marker={"color": shades(np.divide(reached, sizes), scale), "line": {"color": "white", "width": 1}},
        text=[str(count) for count in reached],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        hovertemplate="%{text} %{y}: %{customdata:.1%}<extra></extra>",
    )
    return chart(
        [bars],
        "share of the rollouts",
        height=70 + 26 * len(counts),
        barmode="overlay",
        xaxis_tickformat=".0%",
        yaxis_autorange="reversed",
        uniformtext={"minsize": 10, "mode": "hide"},
    )


def _travel(points: list[tuple[str, float, float, int]]) -> go.Figure:
    tasks, hands, q, coverage = zip(*points, strict=True)
    dots = go.Scatter(
        x=numbers(hands, 1),
        y=numbers(q),
        mode="markers",
        text=[label(task) for task in tasks],
        customdata=coverage,
        marker={"color": BLUE, "opacity": 0.6, "size": numbers(4 * np.sqrt(coverage), 1)},
        hovertemplate="%{text}: Q %{y}, run by %{customdata}<extra></extra>",
    )
    return chart([dots], "both hands' travel, m", "mean Q", height=340)


def _entries(entries: list[tuple[str, float, float, int]]) -> go.Figure:
    names, official, run, tasks = zip(*entries, strict=True)
    dots = [
        go.Scatter(
            name=name,
            x=tasks,
            y=numbers(values),
            mode="markers",
            marker={"color": colour, "size": 9},
            text=[label(n) for n in names],
            hovertemplate="%{text}: %{y}<extra></extra>",
        )
        for name, values, colour in (("official", official, BLUE), ("of what was run", run, ORANGE))
    ]
    links = go.Scatter(
        x=[x for count in tasks for x in (count, count, None)],
        y=[y for pair in zip(official, run, strict=True) for y in (*pair, None)],
        mode="lines",
        line={"color": FAINT},
        showlegend=False,
        hoverinfo="skip",
    )
    return chart([links, *dots], "tasks reported", "Q", height=340)


# The section, the figure that is drawn, its caption, and how.
_CHARTS: list[tuple[str, str, str, Callable[[Any], go.Figure]]] = [
    ("corpus", "seconds", "How long tasks take", _lengths),
    ("documents", "durations", "Stated against true duration", _durations),
    ("goals", "denominators", "Goal sizes", _sizes),
    ("goals", "predicates", "Tasks that use each predicate", lambda counts: ranked_bars(counts, "tasks", most=30)),
    ("payout", "payouts", "Rollouts on tasks with one kind of predicate", _payouts),
    ("depth", "depths", "Literals earned, by goal size. The darkest is success", _depths),
    ("difficulty", "points", "Hand travel against Q. A larger dot was run by more submissions", _travel),
    ("leaderboard", "entries", "Each submission's Q against its coverage", _entries),
]
