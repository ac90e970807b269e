"""The page of `scaling`."""

import itertools

import numpy as np
import plotly.graph_objects as go

from demosmith.evaluation.scaling import ScalingResult
from demosmith.report.charts import SERIES, chart, dots, guide_line, label, numbers
from demosmith.report.evaluation_wording import FIT_COLUMNS, answer_sentences, fit_rows
from demosmith.report.pages import render


def scaling_page(result: ScalingResult) -> str:
    return render("scaling.html", {"law": law_chart(result)}, **law_values(result))


def law_values(result: ScalingResult) -> dict[str, object]:
    answers = list(answer_sentences(result))
    return {"columns": FIT_COLUMNS, "rows": list(fit_rows(result)), "answers": answers, "notes": result.notes}


def law_chart(result: ScalingResult) -> go.Figure:
    traces = []
    for fit, colour in zip(result.fits, itertools.cycle(SERIES)):
        sizes = [point.demos for point in fit.points]
        gaps = [point.gap for point in fit.points]
        traces.append(dots(numbers(sizes), numbers(gaps, 5), colour, name=label(fit.group)))
        if fit.alpha is not None:
            ends = np.array([min(sizes) / 1.3, max(sizes) * 1.3])
            traces.append(guide_line(numbers(ends), numbers(fit.gap_at(ends), 5), colour, 1.5))
    ticks = sorted({point.demos for fit in result.fits for point in fit.points})
    figure = chart(traces, "demonstrations", "gap: 1 − score", 380, xaxis_type="log", yaxis_type="log")
    return figure.update_xaxes(tickvals=ticks if len(ticks) < 9 else None)
