"""`demosmith audit`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import demosmith
from demosmith.api.arguments import refuse_unused
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json


def audit(
    dataset: options.Datasets,
    html: options.Html = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a line for each episode.")] = None,
    exclusions: Annotated[
        Path | None, Option(metavar="FILE", help="Write the spoilt episodes, for --exclude in export and debias.")
    ] = None,
    meta_only: Annotated[bool, Option("--meta-only", help="Open no table or video.")] = False,
    labels: options.Labels = None,
    channels: options.Channels = None,
    fps: options.Fps = None,
    profile: options.Profiles = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Say what a corpus holds and what is wrong with it. The exit status is 1 if there is an error."""
    from demosmith.report.audit_wording import audit_lines  # keeps NumPy and SciPy out of --help

    refuse_unused({"--profile": profile and not (html or json)}, "without --html or --json, which show the method fit")
    result = demosmith.audit(
        dataset,
        html=html,
        csv=csv,
        exclusions=exclusions,
        meta_only=meta_only,
        labels=labels,
        channels=channels,
        fps=fps,
        profiles=profile or (),
        workers=workers,
        cluster=cluster,
        progress=progress_bar,
    )
    if json:
        say_json(result.to_dict())
    else:
        say("\n".join([*audit_lines(result, exclusions), *([f"Report: {html}"] if html else [])]))
    raise Exit(int(result.has_errors))
