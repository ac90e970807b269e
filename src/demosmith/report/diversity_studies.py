"""The page of the studies `diversity`, `scaling`, `embodiment` and `resolution`."""

from collections.abc import Iterator

from demosmith.evaluation.intervals import with_interval
from demosmith.lab.diversity_studies.reporting import Panel, StudyReport
from demosmith.report.charts import Axis, dots_with_intervals
from demosmith.report.pages import render
from demosmith.report.scaling import law_values


def report_page(report: StudyReport, quick: bool) -> str:
    charts = {
        panel.title: dots_with_intervals(
            [(s.arm, s.setting, s.score, s.interval) for s in panel.scores], Axis("score, in points"), panel.axis
        )
        for panel in report.panels
    }
    return render(
        "diversity_studies.html",
        charts=charts,
        report=report,
        quick=quick,
        tables={panel.title: list(panel_rows(panel)) for panel in report.panels},
        laws={title: law_values(fit) for title, fit in report.fits.items()},
    )


def panel_rows(panel: Panel) -> Iterator[list[str]]:
    """Yields the header of a panel's table, and then its rows."""
    paired = any(score.gain is not None for score in panel.scores)
    yield ["", panel.axis, "score (95% interval)", *[f"against {panel.reference}"] * paired]
    for score in panel.scores:
        gain = [with_interval(score.gain, score.gain_interval, "+.1f")] * paired
        yield [score.arm, score.setting, with_interval(score.score, score.interval, ".1f"), *gain]
