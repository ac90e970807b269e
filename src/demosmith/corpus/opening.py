"""Recognise a dataset's format and open it."""

import math
import threading
import uuid
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demosmith.corpus.base import Corpus
from demosmith.corpus.combined import CombinedCorpus
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.places import Places, is_hidden, listed, locate
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, UsageError, missing_extra, some_of

if TYPE_CHECKING:
    from demosmith.corpus.formats.arrays import ArrayCorpus

FORMATS = "LeRobot, robomimic, LIBERO and ALOHA HDF5, AgiBot World, RLDS, and Diffusion Policy and UMI Zarr"
_HDF5 = (".hdf5", ".h5")


def open_corpus(
    dataset: Places, columns: Columns | None = None, fps: float | None = None, lenient: bool = False
) -> Corpus:
    """Open a dataset, or several as one. `fps` counts only where the format stores no frame rate.

    If `lenient`, what a crash has cut is rebuilt from the rows, or named in the corpus's `lost`.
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
        return _open_lerobot(given, columns, lenient)
    if found := _recognise(given):
        return _open_other(*found, columns, fps, lenient)
    if given.suffix == ".lance" or (given.is_dir() and any(given.glob("*.lance"))):
        raise _lance_refusal(given)
    children = sorted(given.iterdir())[:1000] if given.is_dir() else []
    inside = [child for child in children if _is_dataset(child)]
    held = f" It holds {some_of(child.name for child in children)}." if children and not inside else ""
    remedy = (
        f"Did you mean {some_of(inside, 3)}?"
        if inside
        else f"demosmith reads {FORMATS}. A LeRobot folder has meta/info.json."
    )
    raise DatasetError(f"{given} is not a dataset in a known format.{held}\n{remedy}")


def _open_lerobot(root: Path, columns: Columns, lenient: bool) -> Corpus:
    if any(root.glob("*.lance")) and not any(root.glob("data/*/*.parquet")):
        raise _lance_refusal(root)
    corpus = LeRobotCorpus(root, columns, lenient)
    if corpus.meta.info.get("storage_format") == "lance":
        raise _lance_refusal(root)
    return corpus


def _lance_refusal(path: Path) -> DatasetError:
    tables = sorted(table.name for table in path.glob("*.lance")) if path.is_dir() else []
    held = f" It holds {some_of(tables)}." if tables else ""
    return DatasetError(
        f"{path} is stored in the Lance format, which demosmith does not read.{held}\n"
        "Give the dataset in LeRobot's usual form, with Parquet tables and MP4 videos."
    )


def hdf5_files(folder: Path) -> list[Path]:
    return sorted(path for suffix in _HDF5 for path in folder.glob(f"*{suffix}") if not is_hidden(path.name))


def _is_dataset(path: Path) -> bool:
    return (path / "meta" / "info.json").is_file() or _recognise(path) is not None


def _recognise(path: Path) -> tuple[str, Path] | None:
    """The reader, and the file or folder that it opens. A folder may wrap a single file, store or version."""
    if path.is_file():
        if path.suffix in _HDF5:
            return "hdf5", path
        return ("replay_zarr", path) if path.suffix == ".zip" and ".zarr" in path.suffixes else None
    if (path / "proprio_stats").is_dir():
        return "agibot", path
    if (path / "features.json").is_file():
        return "rlds", path
    if (path / "meta" / "episode_ends").is_dir() or path.suffix == ".zarr":
        return "replay_zarr", path
    files = hdf5_files(path)
    if len(files) > 1 or any(file.name.startswith("episode_") for file in files):
        return "hdf5", path
    zipped = [] if files else [store for store in path.glob("*.zarr.zip") if not is_hidden(store.name)]
    stores = [*path.glob("*.zarr")] or zipped
    wrapped = [*files, *stores, *(file.parent for file in path.glob("[0-9]*.*.*/features.json"))]
    return _recognise(wrapped[0]) if len(wrapped) == 1 else None


def _open_other(reader: str, path: Path, columns: Columns, fps: float | None, lenient: bool) -> Corpus:
    try:
        module = import_module(f"demosmith.corpus.formats.{reader}")
    except ImportError as error:
        raise missing_extra(f"reading {path}", "formats", error.name) from error
    corpus: ArrayCorpus = module.open_dataset(path, columns, fps)
    corpus.lenient = lenient
    return corpus
