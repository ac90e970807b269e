"""Recognise a dataset's format and open it."""

import math
import threading
import uuid
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from demosmith.corpus.base import Corpus
from demosmith.corpus.combined import CombinedCorpus
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.places import Places, listed, locate
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, UsageError, missing_extra, some_of

FORMATS = "LeRobot, robomimic or robosuite HDF5, ALOHA HDF5, AgiBot World, RLDS and Diffusion Policy Zarr"


def open_corpus(
    dataset: Places, columns: Columns | None = None, fps: float | None = None, lenient: bool = False
) -> Corpus:
    """Open a dataset, or several as one. `fps` counts only where the format stores no frame rate.

    If `lenient`, damaged metadata is read as far as it goes.
    """
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"--fps is {fps:g}.\nGive the recording's frame rate.")
    parts = [_open(locate(place), columns or Columns(), fps, lenient) for place in listed(dataset)]
    corpus = parts[0] if len(parts) == 1 else CombinedCorpus(parts)
    corpus.reopen = _reopened, (uuid.uuid4(), tuple(part.root for part in parts), columns, fps, lenient)
    return corpus


def _reopened(*arguments: Any) -> Corpus:
    return _opened_by(threading.get_ident(), *arguments)


@lru_cache(64)
def _opened_by(thread: int, opening: uuid.UUID, *arguments: Any) -> Corpus:
    """A reader keeps its place, so each thread of a worker has its own, and uses it for all its shards."""
    return open_corpus(*arguments)


def open_at_rate(dataset: Places, columns: Columns | None, fps: float | None, lenient: bool = False) -> Corpus:
    """As `open_corpus`, but an `fps` that contradicts the dataset's own is refused."""
    corpus = open_corpus(dataset, columns, fps, lenient)
    if fps is not None and fps != corpus.fps:
        raise UsageError(
            f"--fps is {fps:g}, but {corpus.root} stores {corpus.fps:g}.\n"
            "Leave it out; `demosmith export --fps` resamples."
        )
    return corpus


def _open(given: Path, columns: Columns, fps: float | None, lenient: bool) -> Corpus:
    if not given.exists():
        raise DatasetError(f"{given} does not exist.\nGive the dataset's folder or file, its Hub id, or its URL.")
    if (given / "meta" / "info.json").is_file():
        return LeRobotCorpus(given, columns, lenient)
    if found := _recognise(given):
        return _open_other(*found, columns, fps)
    inside = [child for child in sorted(given.iterdir())[:1000] if _is_dataset(child)] if given.is_dir() else []
    remedy = (
        f"Did you mean {some_of(inside, 3)}?"
        if inside
        else f"demosmith reads {FORMATS}. A LeRobot folder has meta/info.json."
    )
    raise DatasetError(f"{given} is not a dataset in a known format.\n{remedy}")


def _is_dataset(path: Path) -> bool:
    return (path / "meta" / "info.json").is_file() or _recognise(path) is not None


def _recognise(path: Path) -> tuple[str, Path] | None:
    """The reader, and the file or folder that it opens. A folder may wrap a single file, store or version."""
    if path.is_file():
        return {
            ".hdf5": ("hdf5", path),
            ".h5": ("hdf5", path),
            ".zip": ("replay_zarr", path) if ".zarr" in path.suffixes else None,
        }.get(path.suffix)
    if (path / "proprio_stats").is_dir():
        return "agibot", path
    if (path / "features.json").is_file():
        return "rlds", path
    if (path / "meta" / "episode_ends").is_dir():
        return "replay_zarr", path
    if any(path.glob("episode_*.hdf5")):
        return "hdf5", path
    wrapped = [
        *path.glob("*.hdf5"),
        *path.glob("*.h5"),
        *path.glob("*.zarr"),
        *(file.parent for file in path.glob("[0-9]*.*.*/features.json")),
    ]
    return _recognise(wrapped[0]) if len(wrapped) == 1 else None


def _open_other(reader: str, path: Path, columns: Columns, fps: float | None) -> Corpus:
    try:
        module = import_module(f"demosmith.corpus.formats.{reader}")
    except ImportError as error:
        raise missing_extra(f"reading {path}", "formats", error.name) from error
    corpus: Corpus = module.open_dataset(path, columns, fps)
    return corpus
