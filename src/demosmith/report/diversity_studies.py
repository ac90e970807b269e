"""The page of the studies `diversity`, `scaling`, `embodiment` and `resolution`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from demosmith.report.charts import dots_with_intervals
from demosmith.report.evaluation_wording import with_interval
from demosmith.report.pages import render
from demosmith.report.scaling import law_chart, law_values

if TYPE_CHECKING:
    from demosmith.lab.diversity_studies.reporting import Panel, StudyReport


def report_page(report: "StudyReport", quick: bool) -> str:
    charts = {
        panel.title: dots_with_intervals(
            [(s.arm, s.setting, s.score, s.interval) for s in panel.scores], panel.axis, "score, in points"
        )
        for panel in report.panels
    }
    return render(
        "diversity_studies.html",
        charts | {f"law {title}": law_chart(fit) for title, fit in report.fits.items()},
        report=report,
        quick=quick,
        tables={panel.title: list(panel_rows(panel)) for panel in report.panels},
        laws={title: law_values(fit) for title, fit in report.fits.items()},
    )


def panel_rows(panel: "Panel") -> Iterator[list[str]]:
    """The header first."""
    paired = any(own.gain is not None for own in panel.scores)
    yield ["", panel.axis, "score (95% interval)", *[f"against {panel.reference}"] * paired]
    for own in panel.scores:
        gain = [with_interval(own.gain, own.gain_interval, "+.1f")] * paired
        yield [own.arm, own.setting, with_interval(own.score, own.interval, ".1f"), *gain]
