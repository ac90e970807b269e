"""`demosmith export` and `demosmith stats`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_notes, say_table
from demosmith.corpus.statistics import as_lists
from demosmith.errors import UsageError


def export(
    context: Context,
    datasets: Annotated[
        list[str], Argument(metavar="DATASET...", help="One dataset, or several to merge.", show_default=False)
    ],
    out: Annotated[Path, Option(metavar="NEW", help="The new dataset's folder.")],
    plan: Annotated[
        list[Path] | None, Option("--plan", metavar="PLAN", help="Retime by this plan; one for each dataset.")
    ] = None,
    format: Annotated[
        str, Option(metavar="v3.0|v2.1", help="lerobot reads v3.0; openpi, GO-1 and GR00T read v2.1.")
    ] = "v3.0",
    fps: Annotated[
        float | None, Option(help="Resample to this frame rate. For a format that stores none, its rate.")
    ] = None,
    cameras: Annotated[list[str] | None, Option(metavar="NAMES|none", help="Keep only these cameras.")] = None,
    include: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Also carry these files or folders of the dataset.")
    ] = None,
    channels: options.Channels = None,
    subset: options.Subset = None,
    episodes: options.Episodes = None,
    exclude: options.Exclude = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Write a new LeRobot dataset: retimed, cut down, merged, converted or repaired."""
    if cameras and not options.names(cameras):
        raise UsageError("--cameras is empty.\nName the cameras to keep, or give `none`.")
    keywords = options.keywords(context, "datasets", "format")
    version = "v" + format.lower().removeprefix("v")
    result = demosmith.export(datasets, format=version, progress=progress_bar, **keywords)
    say_notes(result.notes)
    if json:
        return say_json(result.to_dict())
    size = f"{result.episodes:,} episodes, {result.frames:,} frames"
    summary = f"Wrote {size}, as LeRobot {result.format} to {result.out}."
    if result.videos_copied or result.videos_encoded:
        summary += f" Videos: {result.videos_copied:,} copied, {result.videos_encoded:,} encoded."
    return say(summary)


def stats(
    context: Context,
    dataset: options.Dataset,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save them in the form of meta/stats.json.")] = None,
    subset: options.Subset = None,
    episodes: options.Episodes = None,
    exclude: options.Exclude = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Compute normalisation statistics, with true quantiles. Opens no video."""
    statistics = demosmith.stats(dataset, progress=progress_bar, **options.keywords(context, "dataset"))
    say_notes(statistics.notes)
    if json:
        return say_json(as_lists(statistics))
    shown = ("min", "q01", "q50", "q99", "max", "mean", "std")
    rows = []
    for key, figures in statistics.items():
        width = figures["mean"].size
        for channel in range(min(width, 256)):
            cells = [f"{figures[name].flat[channel]:.4g}" if name in figures else "" for name in shown]
            rows.append([f"{key}[{channel}]" if width > 1 else key, *cells])
    return say_table(["feature", *shown], rows)
