"""`demosmith sample`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import progress_bar, say, say_json, say_notes, say_table
from demosmith.report.dataset_wording import mixture_table, subset_table

_size = partial(Option, rich_help_panel="Size (give one)")
_behavior = partial(Option, rich_help_panel="For BEHAVIOR-1K")
MAX_PRINTED = 200


def sample(
    context: Context,
    dataset: options.Sources,
    out: Annotated[Path | None, Option(metavar="FILE", help="The new file, for --subset in export and debias.")] = None,
    by: Annotated[str, Option(metavar="episode|task|scenario|diverse", help="The strategy.")] = "episode",
    fraction: Annotated[float | None, _size(metavar="F", help="Of the episodes.")] = None,
    count: Annotated[int | None, _size(metavar="N", help="Exactly this many episodes.")] = None,
    per_task: Annotated[int | None, _size(metavar="N", help="This many episodes of each task.")] = None,
    hours: Annotated[float | None, _size(metavar="H", help="At most this long.")] = None,
    bytes: Annotated[str | None, _size(metavar="SIZE", help="At most this much in whole files, such as 500GB.")] = None,
    skills: Annotated[list[str] | None, Option(metavar="NAMES", help="The target's skills.")] = None,
    tasks: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Only these tasks: texts, names or numbers.")
    ] = None,
    root: Annotated[Path | None, _behavior(metavar="CHECKOUT", help="Its checkout.")] = None,
    predicates: Annotated[list[str] | None, _behavior(metavar="NAMES", help="Only goals with one of these.")] = None,
    scenes: Annotated[list[str] | None, _behavior(metavar="NAMES", help="Only these scenes, or rooms.")] = None,
    cameras: Annotated[
        list[str] | None, Option(metavar="NAMES|none", help="Count and look through only these.")
    ] = None,
    files: Annotated[Path | None, Option(metavar="FILE", help="List the files to download, one a line.")] = None,
    labels: options.Labels = None,
    exclude: options.Exclude = None,
    edits: options.Edits = None,
    encoder: Annotated[str, Option(metavar="siglip|none|MODEL", help="For image clusters.")] = "siglip",
    channels: options.Channels = None,
    fps: options.Fps = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    json: options.Json = False,
) -> None:
    """Choose a subset. With one seed, a smaller one lies inside a larger."""
    keywords = options.keywords(context, "dataset", "by")
    subset = demosmith.sample(dataset, by=by.lower(), progress=progress_bar, **keywords)
    say_notes(subset.notes)
    if json:
        return say_json(subset.to_dict())
    say_table(*subset_table(subset))
    if subset.sources:
        say("")
        say_table(*mixture_table(subset), words=2)
    if subset.files:
        size = f" of {subset.bytes / 1e6:,.1f} MB in all" if subset.bytes else ", which are not all here"
        say(f"It takes {len(subset.files):,} files{size}.")
    if out:
        say(f"For export and debias: --subset {shlex.quote(str(out))}")
    if not subset.sources and len(subset.episodes) <= MAX_PRINTED:
        say(f"For lerobot: --dataset.episodes='[{','.join(map(str, subset.episodes))}]'")
    elif not subset.sources and out:
        say(f'For lerobot: --dataset.episodes="$(jq -c .episodes {shlex.quote(str(out))})"')
    return None
