"""The page that `debias` writes beside its plan."""

import numpy as np

from demosmith.arrays import evenly, group_by
from demosmith.pace.result import NOTABLE_SPREAD, DebiasResult
from demosmith.report import wording
from demosmith.report.charts import BLUE, GREY, INK, ORANGE, RED, Axis, Bars, Chart, Dots, Line, Rule, in_rows, numbers
from demosmith.report.debias_episodes import Drawn, episode_table, examples, timelines
from demosmith.report.pages import render
from demosmith.retiming.settings import Inputs

MAX_SPEEDS = 1500
MAX_CURVE_POINTS = 8000
MAX_RATES = 2500
_PACES = {"slow": BLUE, "typical": GREY, "fast": ORANGE}


def debias_page(result: DebiasResult) -> str:
    drawn = [(outcome, outcome.plot) for outcome in result.outcomes if outcome.plot]
    charts = {
        "before": _progress(result, drawn, column=0),
        "after": _progress(result, drawn, column=1),
        "speeds": _speeds(result),
        "timelines": timelines(result, drawn),
    }
    if result.inputs:
        charts["rates_before"] = _rates(drawn, column=0, colour=ORANGE)
        charts["rates_after"] = _rates(drawn, column=1, colour=BLUE)
        charts["models"] = _models(result)
    if result.lengths:
        charts["lengths"] = _lengths(result)
    return render(
        "debias.html",
        charts=charts,
        result=result,
        wording=wording,
        drawn=len(drawn),
        table=episode_table(result),
        examples=examples(result, drawn),
        max_speeds=MAX_SPEEDS,
    )


def _pace(speed: float) -> str:
    margin = NOTABLE_SPREAD**0.5
    return "slow" if speed < 1 / margin else "fast" if speed > margin else "typical"


def _progress(result: DebiasResult, drawn: Drawn, column: int) -> Chart:
    lines = []
    for outcome, plot in drawn:
        curve = plot.curve[evenly(len(plot.curve), MAX_CURVE_POINTS // len(drawn))]
        seconds = numbers(curve[:, column] / result.fps, 3)
        colour = _PACES[_pace(result.episode_speeds[outcome.index])]
        tip = f"Episode {outcome.index}"
        lines.append(Line(seconds, numbers(curve[:, 2].round(3)), 1.2, colour=colour, opacity=0.7, tip=tip))
    longest = float(np.quantile([plot.curve[-1, :2].max() for _, plot in drawn], 0.99)) / result.fps
    return Chart(lines, Axis("seconds", 0, 1.02 * longest), Axis("share of the path", 0, 1, percent=True))


def _speeds(result: DebiasResult) -> Chart:
    episodes = np.array(list(result.episode_speeds))[evenly(result.episodes, MAX_SPEEDS)].tolist()
    by_pace = group_by(episodes, lambda index: _pace(result.episode_speeds[index]))
    dots = [
        Dots(
            by_pace[pace],
            numbers([result.episode_speeds[index] for index in by_pace[pace]], 3),
            8 if len(episodes) < 300 else 4,
            colour=colour,
            name=pace,
            tip="Episode {x}: {y}\n{text}",
            texts=[result.tasks[index][:60] for index in by_pace[pace]],
        )
        for pace, colour in _PACES.items()
        if pace in by_pace
    ]
    return Chart([Rule(y=1, colour=INK), *dots], Axis("episode", whole=True), Axis("speed while moving", 0), 260)


def _rates(drawn: Drawn, column: int, colour: str) -> Chart:
    rates = np.vstack([plot.rates for _, plot in drawn])
    rates = rates[evenly(len(rates), MAX_RATES)] / max(rates[:, 2].mean(), 1e-12)
    top = float(np.quantile(rates, 0.999)) * 1.05
    dots = Dots(numbers(rates[:, 2], 3), numbers(rates[:, column], 3), 4, colour=colour, opacity=0.35)
    equal = Line([0, top], [0, top], 1, dashed=True, colour=INK)
    x = Axis("predicted rate (mean = 1)", 0, float(rates[:, 2].max()) * 1.05)
    return Chart([dots, equal], x, Axis("chunk rate", 0, top))


def _models(result: DebiasResult) -> Chart:
    predictors = {"a constant": "constant", "the pose": "pose"}
    if result.inputs and result.inputs is not Inputs.POSE:
        predictors[wording.INPUTS[result.inputs]] = "model"
    scores = [result.r2_of(predictor) or 0 for predictor in predictors.values()]
    colours = [GREY] * (len(scores) - 1) + [BLUE]
    bars = Bars(list(range(len(scores))), numbers(scores), colour=colours, tip="{row}")
    rows = [f"{name}: {score:.2f}".replace("-", "−") for name, score in zip(predictors, scores, strict=True)]
    return in_rows([bars, Rule(x=0, colour=INK)], Axis("held-out R²", min(*scores, 0) - 0.1, 1), rows, 34)


def _lengths(result: DebiasResult) -> Chart:
    lengths = sorted(result.lengths)
    bounds = result.settings.length_range(result.chunk)
    shares = numbers([result.lengths[length] / result.lengths.total() for length in lengths], 3)
    colours = [RED if length in bounds else BLUE for length in lengths]
    bars = Bars(lengths, shares, upright=True, colour=colours, tip="L = {at}: {stop}")
    x = Axis("L, the recorded frames in a chunk", whole=True)
    return Chart([bars], x, Axis("share of the frames", percent=True), 260)
