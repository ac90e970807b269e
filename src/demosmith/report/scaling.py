"""The page of `scaling`."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from demosmith.evaluation.power_law import LogLogFit
from demosmith.evaluation.scaling import MAX_EXTRAPOLATION, Answer, PowerLaw, ScalingResult
from demosmith.report.charts import INK, SERIES, Axis, Band, Chart, Dots, Line, Mark, Rule, numbers
from demosmith.report.evaluation_wording import FIT_COLUMNS, answer_sentences, fit_rows
from demosmith.report.pages import render

MARGIN = 1.3


def scaling_page(result: ScalingResult) -> str:
    return render("scaling.html", law_values=law_values(result))


def law_values(result: ScalingResult) -> dict[str, object]:
    return {
        "figure": law_chart(result),
        "columns": FIT_COLUMNS,
        "rows": list(fit_rows(result)),
        "answers": list(answer_sentences(result)),
        "notes": result.notes,
    }


def law_chart(result: ScalingResult) -> Chart:
    """The axes fit the points, the targets and the answers. Intervals can be vast, and may run off the chart."""
    targets = [target for target in dict.fromkeys(map(_target, result.demos_needed)) if target < 1]
    points = [point for fit in result.fits for point in fit.points]
    sizes = [point.demos for point in points]
    needed = [
        demos for answer in result.demos_needed if answer.value for demos in (answer.value, *(answer.interval or ()))
    ]
    sizes += np.clip(needed, min(sizes) / MAX_EXTRAPOLATION, max(sizes) * MAX_EXTRAPOLATION).tolist()
    gaps = [point.gap for point in points] + [1 - target for target in targets]

    marks: list[Mark] = [Rule(y=1 - target, label=f"target: a score of {target:g}", colour=INK) for target in targets]
    each = len(result.demos_needed) // len(result.fits)
    for place, (fit, colour) in enumerate(zip(result.fits, itertools.cycle(SERIES))):
        answers = result.demos_needed[place * each : (place + 1) * each]
        marks += _fitted(fit, answers, colour) + _measured(fit, colour, named=len(result.fits) > 1)
    x = Axis("demonstrations", min(sizes) / MARGIN, max(sizes) * MARGIN, log=True)
    return Chart(marks, x, Axis("gap: 1 − score", min(gaps) / MARGIN, max(gaps) * MARGIN, log=True), 380)


def _target(answer: Answer) -> float:
    """An answer keeps its target only in its question."""
    return float(re.findall(r"a score of (\S+)", answer.question)[0])


def _measured(fit: PowerLaw, colour: str, named: bool) -> list[Mark]:
    sizes = numbers([point.demos for point in fit.points], 8)
    gaps = numbers([point.gap for point in fit.points])
    scores = [f"{point.score:.3g}" for point in fit.points]
    tip = "{name}: " * named + "{x} demonstrations, score {text}"
    return [Dots(sizes, gaps, colour=colour, name=fit.group * named, tip=tip, texts=scores)]


def _fitted(fit: PowerLaw, answers: Sequence[Answer], colour: str) -> list[Mark]:
    """The line with its 95% band, drawn as far as the answers, and each answer's interval on its target."""
    if fit.alpha is None:
        return []
    reach = [point.demos for point in fit.points] + [end for answer in answers for end in answer.interval or ()]
    sizes = np.geomspace(max(min(reach), 1e-6) / MARGIN, max(reach) * MARGIN, 60)
    marks: list[Mark] = []
    line = LogLogFit.of(fit.points)
    if line.covariance is not None:
        logs = np.array([line.combination((1, log)).interval for log in np.log(sizes)])
        low, high = np.exp(np.clip(logs, -20, 20)).T
        marks.append(Band(numbers(sizes), numbers(low), numbers(high), colour=colour, opacity=0.15))
    marks.append(Line(numbers(sizes), numbers(fit.gap_at(sizes)), colour=colour))
    for answer in answers:
        if answer.value and answer.interval:
            gap = 1 - _target(answer)
            text = f"{answer.question}: {answer.value:,.0f} ({answer.interval[0]:,.0f} to {answer.interval[1]:,.0f})"
            marks.append(Line(numbers(answer.interval), [gap, gap], width=6, colour=colour, opacity=0.5))
            marks.append(Dots([answer.value], [gap], size=7, colour=INK, tip="{text}", texts=[text]))
    return marks
