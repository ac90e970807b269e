"""`demosmith export` and `demosmith stats`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_notes, say_table
from demosmith.errors import UsageError
from demosmith.report.dataset_wording import export_lines, statistics_tables

_merging = partial(Option, rich_help_panel="To make sources alike")
Public = Annotated[bool, Option("--public", help="Let everyone see what is pushed.")]


def export(
    context: Context,
    datasets: Annotated[
        list[str], Argument(metavar="DATASET...", help="One dataset, or several to merge.", show_default=False)
    ],
    out: Annotated[Path, Option(metavar="NEW", help="The new dataset's folder.")],
    plan: Annotated[
        list[Path] | None, Option("--plan", metavar="PLAN", help="Retime by this plan; one for each dataset.")
    ] = None,
    trainer: options.For = None,
    format: Annotated[str | None, Option(metavar="v3.0|v2.1", show_default="v3.0, or what the trainer reads")] = None,
    fps: Annotated[
        float | None, Option(help="Resample to this frame rate. For a format that stores none, its rate.")
    ] = None,
    cameras: Annotated[list[str] | None, Option(metavar="NAMES|none", help="Keep only these cameras.")] = None,
    codec: Annotated[str | None, Option(metavar="av1|h264", show_default="the source's")] = None,
    resize: Annotated[str | None, Option(metavar="HEIGHTxWIDTH", help="Scale the colour cameras.")] = None,
    rename: Annotated[
        list[str] | None, _merging(metavar="OLD=NEW", help="A column, a camera or a value's name.")
    ] = None,
    drop: Annotated[list[str] | None, _merging(metavar="COLUMN", help="Leave this column or camera out.")] = None,
    robot: Annotated[str | None, _merging(metavar="NAME", help="The robot's type, whatever the sources say.")] = None,
    relative: options.Relative = None,
    push: Annotated[str | None, Option(metavar="REPO_ID", help="Upload it to this new dataset on the Hub.")] = None,
    public: Public = False,
    include: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Also carry these files or folders of the dataset.")
    ] = None,
    channels: options.Channels = None,
    subset: options.Subset = None,
    episodes: options.Episodes = None,
    exclude: options.Exclude = None,
    edits: options.Edits = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Write a new LeRobot dataset: retimed, cut down, merged, converted or repaired."""
    if cameras and not options.names(cameras):
        raise UsageError("--cameras is empty.\nName the cameras to keep, or give `none`.")
    keywords = options.keywords(context, "datasets", "format")
    version = format and "v" + format.lower().removeprefix("v")
    result = demosmith.export(datasets, format=version, progress=progress_bar, **keywords)
    say_notes(result.notes)
    if json:
        return say_json(result.to_dict())
    return say("\n".join(export_lines(result)))


def push(
    folder: Annotated[Path, Argument(metavar="EXPORT", show_default=False)],
    repo_id: Annotated[str, Argument(metavar="REPO_ID", show_default=False)],
    public: Public = False,
) -> None:
    """Upload an export to the Hub as it is, or finish an upload that failed."""
    say(demosmith.push(folder, repo_id, public=public))


def stats(
    context: Context,
    dataset: options.Sources,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save them in the form of meta/stats.json.")] = None,
    plan: Annotated[Path | None, Option("--plan", metavar="PLAN", help="Of the samples that this plan serves.")] = None,
    relative: options.Relative = None,
    fps: options.Fps = None,
    subset: options.Subset = None,
    episodes: options.Episodes = None,
    exclude: options.Exclude = None,
    edits: options.Edits = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Compute normalisation statistics, with true quantiles. Opens no video."""
    statistics = demosmith.stats(dataset, progress=progress_bar, **options.keywords(context, "dataset"))
    say_notes(statistics.notes)
    if json:
        return say_json(statistics.to_dict())
    for place, table in enumerate(statistics_tables(statistics)):
        if place:
            say("")
        say_table(*table)
    return None
