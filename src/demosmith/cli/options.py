"""Options that several commands share."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from demosmith.files.listed import listed_names

_which = partial(Option, rich_help_panel="Which episodes")
_where = partial(Option, rich_help_panel="Where to run")

Dataset = Annotated[str, Argument(metavar="DATASET", help="A folder, file, Hub id or URL.", show_default=False)]
Datasets = Annotated[
    list[str],
    Argument(
        metavar="DATASET...", help="A folder, file, Hub id or URL; or several, as one corpus.", show_default=False
    ),
]
Sources = Annotated[
    list[str],
    Argument(
        metavar="DATASET...",
        help="A folder, file, Hub id or URL; or several of any kind, or the folder that holds them.",
        show_default=False,
    ),
]
Fps = Annotated[float | None, Option(help="The frame rate, for a format that stores none.")]
Labels = Annotated[Path | None, Option(metavar="FILE", help="Each episode's task, scene, operator or skills.")]
Subset = Annotated[Path | None, _which(metavar="FILE", help="Only the episodes that this file lists.")]
Episodes = Annotated[list[str] | None, _which(metavar="LIST", help="Only these, such as 0,3,10-12, or a file of them.")]
Exclude = Annotated[list[str] | None, _which(metavar="LIST", help="Leave these out: numbers, or a file of them.")]
Edits = Annotated[Path | None, _which(metavar="FILE", help="Read the dataset as edited by `review`, or by hand.")]
Channels = Annotated[Path | None, Option(metavar="FILE", help="A YAML file that says what the channels are.")]
For = Annotated[str | None, Option("--for", metavar="lerobot|openpi|groot|go1", help="The trainer that will load it.")]
Relative = Annotated[
    int | None,
    Option(metavar="CHUNK", help="Statistics of chunks of this size, relative to the state; 0 for absolute."),
]
Workers = Annotated[int | None, _where(metavar="N", help="Local processes.", show_default="one a core")]
Cluster = Annotated[str | None, _where(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Device = Annotated[str, _where(metavar="auto|onnx|cpu|cuda|mps", help="Where pictures are encoded.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write the report as one offline page.")]
Profiles = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A method profile of your own, or a folder of them.")
]


def keywords(context: Context, *handled: str) -> dict[str, Any]:
    """The options that the user typed, as keywords of the command's Python function, but for those `handled` apart.

    One that is typed counts even at its default, since a saved model may have another.
    """
    sources = {name: context.get_parameter_source(name) for name in context.params.keys() - {"json", *handled}}
    typed = {name: context.params[name] for name, source in sources.items() if source and source.name != "DEFAULT"}
    parsers = {"episodes": _episode_numbers, "exclude": _episode_numbers, "cameras": _camera_names, "skills": names}
    return typed | {name: parse(typed[name]) for name, parse in parsers.items() if name in typed}


def _episode_numbers(given: list[str]) -> list[Path | list[range]]:
    from demosmith.corpus.episode_lists import parse_episodes  # loads PyArrow

    return [Path(text) if _is_file(text) else parse_episodes(text) for text in given]


def names(given: list[str] | None) -> tuple[str, ...] | None:
    return tuple(listed_names(given)) if given else None


def _camera_names(given: list[str]) -> tuple[str, ...] | None:
    return () if names(given) == ("none",) else names(given)


def _is_file(text: str) -> bool:
    """A name with an extension or a folder is taken for a file even if there is none, so that the error says so."""
    looks_like_path = re.search(r"[/\\]|\.[A-Za-z]\w*$", text)
    return bool(looks_like_path) or (any(map(str.isalpha, text)) and os.path.isfile(text))  # noqa: PTH113 (a long text is no error)
