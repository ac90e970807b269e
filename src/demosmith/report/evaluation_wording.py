"""The sentences and tables of `trials` and `scaling`, which the terminal and the pages share."""

from collections.abc import Iterator
from itertools import groupby

from demosmith.evaluation.scaling import ScalingResult
from demosmith.evaluation.trials.analysis import Comparison, PolicyScore, TrialsReport
from demosmith.evaluation.trials.power import TrialsPlan

FIT_COLUMNS = ("group", "sizes", "α (95% interval)", "β", "r")


def with_interval(value: float | None, interval: tuple[float, float] | None, form: str) -> str:
    if value is None:
        return "–"
    return format(value, form) + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def fit_rows(result: ScalingResult) -> Iterator[list[str]]:
    for fit in result.fits:
        figures = (fit.alpha, fit.alpha_interval, ".3f"), (fit.beta, None, ".3g"), (fit.r, None, ".3f")
        yield [fit.group, str(len(fit.points)), *(with_interval(*figure) for figure in figures)]


def answer_sentences(result: ScalingResult) -> Iterator[str]:
    for answer in (*result.demos_needed, *result.advantages):
        question = answer.question[0].upper() + answer.question[1:]
        if answer.value is None or answer.interval is None:
            yield f"{question}: no answer, because {answer.declined}."
        else:
            value, low, high = (f"{float(f'{own:.2g}'):,.12g}" for own in (answer.value, *answer.interval))
            yield f"{question}: about {value} (95% interval {low} to {high})."


def plan_lines(plan: TrialsPlan) -> Iterator[str]:
    def least(difference: float | None) -> str:
        return f"a difference of {difference:.2f} or more" if difference else "no difference at all"

    yield f"{plan.trials} trials, {plan.trials_a_policy} for each policy, are planned in {plan.folder}."
    finer = f", and on one task in one condition {least(plan.detectable_in_one_setting)}"
    yield (
        f"Four times in five, they detect "
        f"{least(plan.detectable)}{finer * (plan.detectable != plan.detectable_in_one_setting)}."
    )
    yield "That is for all-or-nothing scores around a half. Partial credit makes them more sensitive."
    yield f"Keep the key from the scorer: {plan.key}"


def scope_text(own: PolicyScore | Comparison) -> str:
    return ", ".join(filter(None, (own.task, own.condition))) or "overall"


def score_rows(report: TrialsReport) -> Iterator[list[str]]:
    """The header first."""
    policies = list(dict.fromkeys(score.policy for score in report.scores))
    yield ["score (95% interval)", *policies]
    for _, scores in groupby(report.scores, lambda own: (own.task, own.condition)):
        found = {own.policy: own for own in scores}
        cells = (
            with_interval(own.score, own.interval, ".2f") if (own := found.get(name)) else "–" for name in policies
        )
        yield [scope_text(next(iter(found.values()))), *cells]


def comparison_sentence(own: Comparison) -> str:
    difference = with_interval(own.difference, own.interval, "+z.2f")
    figures = f"{difference}, corrected p = {own.p_corrected:.2g}, {own.pairs} pairs"
    if own.shown:
        return f"{own.b} is {'better' if own.difference > 0 else 'worse'} than {own.a} ({scope_text(own)}): {figures}."
    needed = (
        f" If that difference is real, about {own.trials_needed:,} trials of each would show it."
        if own.trials_needed
        else ""
    )
    return f"{own.b} against {own.a} ({scope_text(own)}): {figures}. This shows nothing either way.{needed}"


def failure_sentences(report: TrialsReport) -> Iterator[str]:
    for (task, policy), steps in groupby(report.steps, lambda own: (own.task, own.policy)):
        if (worst := max(steps, key=lambda own: own.first_failures)).first_failures:
            yield (
                f"On {task}, {policy} most often first fails at {worst.step!r}: {worst.first_failures} of "
                f"{worst.trials} trials."
            )
