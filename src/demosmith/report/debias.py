"""The page that `debias` writes beside its plan."""

import numpy as np
import plotly.graph_objects as go

from demosmith.pace.outcome import Outcome, PlotData
from demosmith.pace.result import DebiasResult
from demosmith.report import wording
from demosmith.report.charts import BLUE, FAINT, GREY, INK, ORANGE, RED, chart, label, numbers, shades
from demosmith.report.pages import render
from demosmith.retiming.settings import Inputs

MAX_SPEEDS = 3000
MAX_TIMELINES = 50
MAX_LISTED = 200
Drawn = list[tuple[Outcome, PlotData]]


def debias_page(result: DebiasResult) -> str:
    drawn = [(outcome, outcome.plot) for outcome in result.outcomes if outcome.plot]
    charts = {
        "before": _progress(result, drawn, column=0),
        "after": _progress(result, drawn, column=1),
        "speeds": _speeds(result),
        "timelines": _timelines(result, drawn[:: (len(drawn) - 1) // MAX_TIMELINES + 1]),
    }
    if result.inputs:
        charts["rates_before"] = _rates(drawn, column=0, colour=ORANGE)
        charts["rates_after"] = _rates(drawn, column=1, colour=BLUE)
        charts["models"] = _models(result)
    if result.lengths:
        charts["lengths"] = _lengths(result)
    return render("debias.html", charts, result=result, wording=wording, drawn=len(drawn), max_listed=MAX_LISTED)


def _speed_colours(speeds: list[float]) -> list[str]:
    places = np.clip(0.5 + np.log2(np.maximum(speeds, 1e-3)) / 1.2, 0, 1)
    return shades(places, [(0, BLUE), (0.5, GREY), (1, ORANGE)])


def _progress(result: DebiasResult, drawn: Drawn, column: int) -> go.Figure:
    colours = _speed_colours([result.episode_speeds[outcome.index] for outcome, _ in drawn])
    # Plotly would check a trace object twice, which for hundreds of them takes seconds.
    lines = [
        dict(
            x=numbers(plot.curve[:, column] / result.fps, 2),
            y=numbers(plot.curve[:, 2]),
            mode="lines",
            line={"color": colour, "width": 1.2},
            opacity=0.7,
            hovertemplate=f"episode {outcome.index}<extra></extra>",
        )
        for (outcome, plot), colour in zip(drawn, colours, strict=True)
    ]
    longest = np.quantile([plot.curve[-1, :2].max() for _, plot in drawn], 0.99) / result.fps
    return chart(
        lines, "seconds", "share of the path", showlegend=False, xaxis_range=[0, 1.02 * longest], yaxis_tickformat=".0%"
    )


def _speeds(result: DebiasResult) -> go.Figure:
    episodes = list(result.episode_speeds)[:: (result.episodes - 1) // MAX_SPEEDS + 1]
    speeds = [result.episode_speeds[index] for index in episodes]
    dots = go.Scatter(
        x=episodes,
        y=numbers(speeds),
        mode="markers",
        marker={"color": _speed_colours(speeds), "size": 8 if len(speeds) < 300 else 4},
        text=[label(result.tasks[index][:80]) for index in episodes],
        hovertemplate="episode %{x}: %{y:.2f}<br>%{text}<extra></extra>",
    )
    figure = chart([dots], "episode", "speed while moving", height=260, yaxis_rangemode="tozero")
    if len(episodes) < 12:
        figure.update_xaxes(tickvals=episodes)
    return figure.add_hline(1, line={"color": INK, "width": 1, "dash": "dot"})


def _rates(drawn: Drawn, column: int, colour: str) -> go.Figure:
    rates = np.vstack([plot.rates for _, plot in drawn])
    rates = rates[:: len(rates) // 2500 + 1] / max(rates[:, 2].mean(), 1e-12)
    top = float(np.quantile(rates, 0.999)) * 1.05
    dots = go.Scatter(
        x=numbers(rates[:, 2]),
        y=numbers(rates[:, column]),
        mode="markers",
        marker={"color": colour, "size": 4, "opacity": 0.35},
        hoverinfo="skip",
    )
    equal = go.Scatter(
        x=[0, top], y=[0, top], mode="lines", line={"color": INK, "width": 1, "dash": "dot"}, hoverinfo="skip"
    )
    return chart(
        [dots, equal],
        "predicted rate (mean = 1)",
        "chunk rate",
        showlegend=False,
        xaxis_range=[0, float(rates[:, 2].max()) * 1.05],
        yaxis_range=[0, top],
    )


def _models(result: DebiasResult) -> go.Figure:
    predictors = {"a constant": "constant", "the pose": "pose"}
    if result.inputs and result.inputs is not Inputs.POSE:
        predictors[wording.INPUTS[result.inputs]] = "model"
    scores = [result.r2_of(predictor) or 0 for predictor in predictors.values()]
    bars = go.Bar(
        x=numbers(scores),
        y=list(predictors),
        orientation="h",
        marker_color=[GREY] * (len(scores) - 1) + [BLUE],
        texttemplate="%{x:.2f}",
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    return chart(
        [bars], "held-out R²", height=70 + 40 * len(scores), xaxis_range=[min(*scores, 0) - 0.1, 1], xaxis_zeroline=True
    )


def _lengths(result: DebiasResult) -> go.Figure:
    lengths = sorted(result.lengths)
    bounds = result.settings.length_range(result.chunk)
    bars = go.Bar(
        x=lengths,
        y=numbers([result.lengths[length] / result.lengths.total() for length in lengths], 4),
        marker_color=[RED if length in bounds else BLUE for length in lengths],
        hovertemplate="L = %{x}: %{y:.1%}<extra></extra>",
    )
    return chart([bars], "L, the recorded frames in a chunk", "share of the frames", height=260, yaxis_tickformat=".0%")


def _timelines(result: DebiasResult, drawn: Drawn) -> go.Figure:
    layers = {
        "kept": (FAINT, [[(0, outcome.frames)] for outcome, _ in drawn]),
        "dropped": (ORANGE, [plot.dropped for _, plot in drawn]),
        "kept for the task": (INK, [plot.needed for _, plot in drawn]),
        "held back": (BLUE, [plot.held for _, plot in drawn]),
    }
    bars = []
    for name, (colour, stretches) in layers.items():
        spans = [
            (str(outcome.index), *span)
            for (outcome, _), episode_stretches in zip(drawn, stretches, strict=True)
            for span in episode_stretches[:300]
        ]
        bars.append(
            go.Bar(
                name=name,
                y=[row for row, *_ in spans],
                base=numbers([start / result.fps for _, start, _ in spans]),
                x=numbers([(stop - start) / result.fps for _, start, stop in spans]),
                orientation="h",
                marker={"color": colour, "line_width": 0},
                hovertemplate=f"episode %{{y}}: {name} from %{{base:.1f}} s<extra></extra>",
            )
        )
    rows = {"type": "category", "autorange": "reversed", "showgrid": False}
    return chart(
        bars, "seconds, as recorded", "episode", height=110 + 13 * max(len(drawn), 6), barmode="overlay", yaxis=rows
    )
