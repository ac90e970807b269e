"""The page of `trials report`."""

from demosmith.evaluation.intervals import with_interval
from demosmith.evaluation.trials.analysis import PolicyComparison, TrialsReport
from demosmith.report.charts import Axis, dots_with_intervals
from demosmith.report.evaluation_wording import comparison_sentence, scope_text, score_rows
from demosmith.report.pages import render

MAX_DRAWN = 12


def trials_page(report: TrialsReport) -> str:
    coarse = [(scope_text(row), row) for row in report.scores if None in (row.task, row.condition)]
    scopes = list(dict(coarse))[:MAX_DRAWN]
    points = [(row.policy, scope, row.score, row.interval) for scope, row in coarse if scope in scopes]
    figure = dots_with_intervals(points, Axis("score", 0, 1))
    header, *scores = score_rows(report)
    return render(
        "trials.html",
        figure=figure,
        report=report,
        shown=any(row.shown for row in report.comparisons),
        sentences=[comparison_sentence(row) for row in report.comparisons if row.is_overall],
        header=header,
        scores=scores,
        comparisons=list(map(_comparison_row, report.comparisons)),
        steps=[[row.task, row.policy, row.step, row.score, row.first_failures, row.trials] for row in report.steps],
    )


def _comparison_row(row: PolicyComparison) -> list[object]:
    difference = with_interval(row.difference, row.interval, "+.2f")
    return [f"{row.b} − {row.a}", scope_text(row), row.pairs, difference, row.p, row.p_corrected, row.trials_needed]
