"""Recognise a dataset's format and open it."""

import math
import sys
import threading
import uuid
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from demosmith.corpus.base import Corpus, ReadOptions
from demosmith.corpus.combined import CombinedCorpus
from demosmith.corpus.lerobot.metadata import lance_error
from demosmith.corpus.places import Places, as_list, hdf5_files, locate, visible_files
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, UsageError, missing_extra, some_of


class Format(NamedTuple):
    """`reader` takes a path and `ReadOptions`. It is given by name, so h5py, zarr and protobuf load only if needed."""

    name: str
    reader: str
    recognises: Callable[[Path], bool]


def _is_zarr(path: Path) -> bool:
    if path.is_file():
        return path.suffix == ".zip" and ".zarr" in path.suffixes
    return path.suffix == ".zarr" or (path / "meta/episode_ends").is_dir()


def _is_hdf5(path: Path) -> bool:
    files = hdf5_files(path)
    return len(files) > 1 or any(file == path or file.name.startswith("episode_") for file in files)


FORMATS = (
    Format("LeRobot", "lerobot.reader:LeRobotCorpus", lambda path: (path / "meta/info.json").is_file()),
    Format("AgiBot World", "formats.agibot:AgiBotCorpus", lambda path: (path / "proprio_stats").is_dir()),
    Format("RLDS", "formats.rlds:RldsCorpus", lambda path: (path / "features.json").is_file()),
    Format("Zarr (Diffusion Policy, UMI)", "formats.replay_zarr:ZarrCorpus", _is_zarr),
    Format("HDF5 (robomimic, LIBERO, ALOHA)", "formats.hdf5:open_dataset", _is_hdf5),
)


def open_corpus(
    dataset: Places, columns: Columns | None = None, fps: float | None = None, lenient: bool = False
) -> Corpus:
    """Open a dataset, or several as one. `ReadOptions` describes the other arguments."""
    if fps is not None and not 0 < fps < math.inf:
        raise UsageError(f"--fps is {fps:g}.\nGive the recording's frame rate.")
    options = ReadOptions(columns or Columns(), fps, lenient)
    parts = [_open(locate(place), options) for place in as_list(dataset)]
    for part in parts:
        part.reopen = rebuilt_by(open_corpus, part.root, columns, fps, lenient)
    return joined(parts)


def joined(parts: Sequence[Corpus], kind: Any = CombinedCorpus) -> Corpus:
    """Datasets as one corpus of that `kind`."""
    if len(parts) == 1:
        return parts[0]
    corpus = kind(parts)
    corpus.reopen = rebuilt_by(joined, parts, kind)
    return corpus


def rebuilt_by(build: Callable[..., Corpus], *arguments: Any) -> tuple[Any, ...]:
    """A corpus's `reopen`."""
    return _reopen, (uuid.uuid4(), build, arguments)


def open_at_rate(dataset: Places, columns: Columns | None, fps: float | None, lenient: bool = False) -> Corpus:
    """Open a dataset, and refuse an `fps` that contradicts the frame rate that it stores."""
    corpus = open_corpus(dataset, columns, fps, lenient)
    check_rate(corpus, fps)
    return corpus


def check_rate(corpus: Corpus, fps: float | None) -> None:
    if fps is not None and fps != corpus.fps:
        raise UsageError(
            f"--fps is {fps:g}, but {corpus.root} stores {corpus.fps:g}.\n"
            "Leave it out; `demosmith export --fps` resamples."
        )


def _reopen(opening: uuid.UUID, build: Callable[..., Corpus], arguments: Sequence[Any]) -> Corpus:
    if not (opened := _opened(threading.get_ident(), opening)):
        opened.append(build(*arguments))
    return opened[0]


@lru_cache(256)
def _opened(thread: int, opening: uuid.UUID) -> list[Corpus]:
    """A reader caches the file that it read last, so a worker's threads are fastest with a reader each."""
    return []


def _open(given: Path, options: ReadOptions) -> Corpus:
    if not given.exists():
        raise DatasetError(f"{given} does not exist.\nGive the dataset's folder or file, its Hub id, or its URL.")
    if not (recognised := recognise(given)):
        raise _unknown_format(given)
    format, path = recognised
    try:
        reader = resolve_name(f"demosmith.corpus.{format.reader}")
    except ImportError as error:
        if error.name == "zarr" and sys.version_info < (3, 11):
            raise UsageError(
                f"{path} is a Zarr store, and zarr 3 needs Python 3.11.\nExport it from there, once."
            ) from error
        raise missing_extra(f"reading {path}", "formats", error.name) from error
    corpus = reader(path, options)
    corpus.place = given
    return corpus


def recognise(path: Path) -> tuple[Format, Path] | None:
    """The format, and the path to open. A folder may wrap one HDF5 file, Zarr store or version of an RLDS dataset."""
    for format in FORMATS:
        if format.recognises(path):
            return format, path
    wrapped = [*hdf5_files(path), *path.glob("*.zarr")] or visible_files(path, "*.zarr.zip")
    wrapped += [file.parent for file in path.glob("[0-9]*.*.*/features.json")]
    return recognise(wrapped[0]) if len(wrapped) == 1 else None


def _unknown_format(path: Path) -> DatasetError:
    if path.suffix == ".lance" or any(path.glob("*.lance")):
        return lance_error(path)
    problem = f"{path} is not a dataset in a known format."
    children = sorted(path.iterdir())[:1000] if path.is_dir() else []
    if datasets := list(filter(recognise, children)):
        return DatasetError(f"{problem}\nDid you mean {some_of(datasets, 3)}?")
    if children:
        problem += f" It holds {some_of(child.name for child in children)}."
    names = ", ".join(format.name for format in FORMATS)
    return DatasetError(f"{problem}\ndemosmith reads {names}. A LeRobot folder has meta/info.json.")
