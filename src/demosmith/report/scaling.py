"""The page of `scaling`."""

import itertools

import numpy as np
import plotly.graph_objects as go

from demosmith.evaluation.scaling import ScalingResult
from demosmith.report.charts import SERIES, chart, label, numbers
from demosmith.report.evaluation_wording import FIT_COLUMNS, answer_sentences, fit_rows
from demosmith.report.pages import render


def scaling_page(result: ScalingResult) -> str:
    return render("scaling.html", {"law": law_chart(result)}, **law_values(result))


def law_values(result: ScalingResult) -> dict[str, object]:
    return {
        "columns": FIT_COLUMNS,
        "rows": list(fit_rows(result)),
        "answers": list(answer_sentences(result)),
        "notes": result.notes,
    }


def law_chart(result: ScalingResult) -> go.Figure:
    traces = []
    for fit, colour in zip(result.fits, itertools.cycle(SERIES)):
        sizes, gaps = (np.array([getattr(point, name) for point in fit.points]) for name in ("demos", "gap"))
        traces.append(
            go.Scatter(
                name=label(fit.group),
                x=numbers(sizes),
                y=numbers(gaps, 5),
                mode="markers",
                marker={"color": colour, "size": 9},
            )
        )
        if fit.alpha is not None and fit.beta is not None:
            ends = np.array([sizes.min() / 1.3, sizes.max() * 1.3])
            line = {"color": colour, "width": 1.5}
            traces.append(
                go.Scatter(
                    x=numbers(ends), y=numbers(fit.beta * ends**fit.alpha, 5), mode="lines", line=line, showlegend=False
                )
            )
    ticks = sorted({point.demos for fit in result.fits for point in fit.points})
    return chart(
        traces,
        "demonstrations",
        "gap: 1 − score",
        380,
        xaxis_type="log",
        yaxis_type="log",
        xaxis_tickvals=ticks if len(ticks) < 9 else None,
    )
