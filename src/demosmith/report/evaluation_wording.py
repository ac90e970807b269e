"""The sentences and tables of `trials` and `scaling`, which the terminal and the pages share."""

from collections.abc import Iterator
from itertools import groupby

from demosmith.evaluation.intervals import with_interval
from demosmith.evaluation.scaling import ScalingResult
from demosmith.evaluation.trials.analysis import PolicyComparison, PolicyScore, TrialsReport
from demosmith.evaluation.trials.power import TrialsPlan

FIT_COLUMNS = ("group", "sizes", "α (95% interval)", "β", "r")


def fit_rows(result: ScalingResult) -> Iterator[list[str]]:
    for fit in result.fits:
        alpha = with_interval(fit.alpha, fit.alpha_interval, ".3f")
        beta = with_interval(fit.beta, None, ".3g")
        yield [fit.group, str(len(fit.points)), alpha, beta, with_interval(fit.r, None, ".3f")]


def answer_sentences(result: ScalingResult) -> Iterator[str]:
    for answer in (*result.demos_needed, *result.advantages):
        question = answer.question[0].upper() + answer.question[1:]
        if answer.value is None or answer.interval is None:
            yield f"{question}: no answer, because {answer.declined}."
        else:
            value, low, high = (f"{float(f'{x:.2g}'):,.12g}" for x in (answer.value, *answer.interval))
            yield f"{question}: about {value} (95% interval {low} to {high})."


def plan_lines(plan: TrialsPlan) -> Iterator[str]:
    def least(difference: float | None) -> str:
        return f"a difference of {difference:.2f} or more" if difference else "no difference at all"

    yield f"{plan.trials} trials, {plan.trials_a_policy} for each policy, are planned in {plan.folder}."
    detected = least(plan.detectable)
    if plan.detectable != plan.detectable_in_one_setting:
        detected += f", and on one task in one condition {least(plan.detectable_in_one_setting)}"
    yield f"Four times in five, they detect {detected}."
    yield "That is for all-or-nothing scores around a half. Partial credit makes them more sensitive."
    yield f"Keep the key from the scorer: {plan.key}"


def scope_text(row: PolicyScore | PolicyComparison) -> str:
    return ", ".join(filter(None, (row.task, row.condition))) or "overall"


def score_rows(report: TrialsReport) -> Iterator[list[str]]:
    """The header, then a row for each scope."""
    policies = list(dict.fromkeys(score.policy for score in report.scores))
    yield ["score (95% interval)", *policies]
    for _, group in groupby(report.scores, lambda row: (row.task, row.condition)):
        rows = list(group)
        cells = {row.policy: with_interval(row.score, row.interval, ".2f") for row in rows}
        yield [scope_text(rows[0]), *(cells.get(policy, "–") for policy in policies)]


def comparison_sentence(row: PolicyComparison) -> str:
    difference = with_interval(row.difference, row.interval, "+.2f")
    figures = f"({scope_text(row)}): {difference}, corrected p = {row.p_corrected:.2g}, {row.pairs} pairs."
    if row.shown:
        return f"{row.b} is {'better' if row.difference > 0 else 'worse'} than {row.a} {figures}"
    sentence = f"{row.b} against {row.a} {figures} This shows nothing either way."
    if row.trials_needed:
        sentence += f" If that difference is real, about {row.trials_needed:,} trials of each would show it."
    return sentence


def trial_sentences(report: TrialsReport) -> Iterator[str]:
    yield from (comparison_sentence(row) for row in report.comparisons if row.shown or row.is_overall)
    yield from failure_sentences(report)


def failure_sentences(report: TrialsReport) -> Iterator[str]:
    for row in report.worst_steps():
        count = f"{row.first_failures} of {row.trials} trials"
        yield f"On {row.task}, {row.policy} most often first fails at {row.step!r}: {count}."
