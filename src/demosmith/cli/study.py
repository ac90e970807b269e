"""`demosmith study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_notes, say_table

if TYPE_CHECKING:
    from demosmith.lab.debias_study.findings import Findings
    from demosmith.lab.diversity_studies.reporting import StudyReport
    from demosmith.lab.people.findings import PeopleFindings


def study(
    name: Annotated[
        str,
        Argument(
            metavar="NAME", help="people, debias, diversity, scaling, embodiment or resolution.", show_default=False
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results. Give it again to continue.")],
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="people: the folder of the recordings.", show_default=False)
    ] = None,
    robosuite: Annotated[
        Path | None, Option(metavar="PYTHON", help="people: a Python with robosuite 1.4.1, to replay Square.")
    ] = None,
    full: Annotated[bool, Option("--full", help="debias: every method, policy and data size.")] = False,
    quick: Annotated[bool, Option("--quick", help="A one-minute size, which only shows that it runs.")] = False,
    tasks: Annotated[
        list[str] | None, Option(metavar="NAMES", help="debias: only these tasks, or `development`.")
    ] = None,
    pusht: Annotated[
        Path | None, Option(metavar="DATASET", help="debias: also experiment on the human Push-T demonstrations.")
    ] = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Run a closed-loop experiment in simulation."""
    findings = demosmith.study(
        name,
        out,
        data=data,
        robosuite=robosuite,
        seed=seed,
        full=full,
        quick=quick,
        tasks=options.names(tasks),
        pusht=pusht,
        progress=progress_bar,
    )
    if json:
        say_json(findings.to_dict())
        return
    if name == "people":
        _say_people(cast("PeopleFindings", findings))
    elif name == "debias":
        _say_gains(cast("Findings", findings))
    else:
        _say_panels(cast("StudyReport", findings))
    say(f"Report: {out / 'report.html'}")


def _say_people(findings: "PeopleFindings") -> None:
    from demosmith.report.people import replay_table, setting_tables  # loads Jinja2

    say_notes(findings.notes)
    for setting, (header, rows) in setting_tables(findings).items():
        say_table([setting, *header[1:]], [[cell.replace("\n", ", ") for cell in row] for row in rows])
    if findings.replays:
        say_table(*replay_table(findings.replays))


def _say_panels(report: "StudyReport") -> None:
    from demosmith.report.diversity_studies import panel_rows  # loads Jinja2
    from demosmith.report.evaluation_wording import FIT_COLUMNS, fit_rows

    for panel in report.panels:
        header, *rows = panel_rows(panel)
        say_table([panel.title, *header[1:]], rows)
        if panel.title in report.fits:
            say_table(FIT_COLUMNS, fit_rows(report.fits[panel.title]))
        say(f"Published: {panel.paper}\n")


def _say_gains(findings: "Findings") -> None:
    from demosmith.report.study import gain_text  # loads Jinja2

    rows = [*findings.results, *findings.overall, *findings.checks, *findings.pusht]
    lines = [
        [f"{row.condition}: {row.method}", f"{row.raw:.0f}", f"{row.success:.0f}", gain_text(row.gain, row.interval)]
        for row in rows
        if row.method != "raw"
    ]
    say_table(["", "raw", "with it", "gain (95% interval)"], lines)
