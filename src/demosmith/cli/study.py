"""`demosmith study`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_table


def study(
    name: Annotated[str, Argument(metavar="NAME", help="The study: debias.", show_default=False)],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results. Give it again to continue.")],
    full: Annotated[bool, Option("--full", help="Every method, policy and data size.")] = False,
    quick: Annotated[bool, Option("--quick", help="A one-minute size, which only shows that it runs.")] = False,
    tasks: Annotated[list[str] | None, Option(metavar="NAMES", help="Only these tasks, or `development`.")] = None,
    pusht: Annotated[
        Path | None, Option(metavar="DATASET", help="Also experiment on the human Push-T demonstrations.")
    ] = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Measure in closed loop, in simulation, whether debiasing makes better policies."""
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    findings = demosmith.study(
        name, out, seed=seed, full=full, quick=quick, tasks=options.names(tasks), pusht=pusht, progress=progress_bar
    )
    if json:
        return say_json(findings.to_dict())
    from demosmith.report.study import gain_text

    rows = [*findings.results, *findings.overall, *findings.checks, *findings.pusht]
    lines = [
        [f"{row.condition}: {row.method}", f"{row.raw:.0f}", f"{row.success:.0f}", gain_text(row.gain, row.interval)]
        for row in rows
        if row.method != "raw"
    ]
    say_table(["", "raw", "with it", "gain (95% interval)"], lines)
    return say(f"Report: {out / 'report.html'}")
