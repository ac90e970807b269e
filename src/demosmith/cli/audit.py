"""`demosmith audit`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

import demosmith
from demosmith.api.arguments import refuse_unused
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json


def audit(
    context: Context,
    dataset: options.Datasets,
    html: options.Html = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a line for each episode.")] = None,
    exclusions: Annotated[
        Path | None, Option(metavar="FILE", help="Write the spoilt episodes, for --exclude in export and debias.")
    ] = None,
    trainer: options.For = None,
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
    keywords = options.keywords(context, "dataset", "profile")
    result = demosmith.audit(dataset, profiles=profile or (), progress=progress_bar, **keywords)
    if json:
        say_json(result.to_dict())
    else:
        say("\n".join([*audit_lines(result, exclusions), *([f"Report: {html}"] if html else [])]))
    raise Exit(int(result.has_errors))
