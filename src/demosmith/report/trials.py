"""The page of `trials report`."""

from demosmith.evaluation.trials.analysis import TrialsReport
from demosmith.report.charts import dots_with_intervals
from demosmith.report.evaluation_wording import comparison_sentence, scope_text, score_rows, with_interval
from demosmith.report.pages import render

MAX_DRAWN = 12


def trials_page(report: TrialsReport) -> str:
    coarse = [own for own in report.scores if None in (own.task, own.condition)]
    scopes = list(dict.fromkeys(map(scope_text, coarse)))[:MAX_DRAWN]
    dots = [(own.policy, scope_text(own), own.score, own.interval) for own in coarse if scope_text(own) in scopes]
    overall = [own for own in report.comparisons if (own.task, own.condition) == (None, None)]
    header, *scores = score_rows(report)
    return render(
        "trials.html",
        {"scores": dots_with_intervals(dots, "", "score").update_layout(yaxis_range=[-0.03, 1.03])},
        report=report,
        shown=any(own.shown for own in report.comparisons),
        sentences=list(map(comparison_sentence, overall)),
        header=header,
        scores=scores,
        comparisons=[
            [
                f"{c.b} − {c.a}",
                scope_text(c),
                c.pairs,
                with_interval(c.difference, c.interval, "+z.2f"),
                c.p,
                c.p_corrected,
                c.trials_needed,
            ]
            for c in report.comparisons
        ],
        steps=[[own.task, own.policy, own.step, own.score, own.first_failures, own.trials] for own in report.steps],
    )
