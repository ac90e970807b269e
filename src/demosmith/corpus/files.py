"""Which files hold which episodes, and how large they are."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from demosmith.arrays import Ints
from demosmith.corpus.base import Corpus
from demosmith.corpus.lerobot.paths import pointer_columns
from demosmith.corpus.places import as_remote
from demosmith.corpus.reading import is_hidden


@dataclass(frozen=True)
class EpisodeFiles:
    """The tables, or one camera's videos. `codes` numbers each episode's file, and `path(code)` locates it."""

    codes: Ints
    path: Callable[[int], Path | None]

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def size(self, code: int) -> int | None:
        """The file's bytes, or None if it is missing."""
        path = self.path(code)
        if path is None:
            return 0
        if path.is_dir():
            return sum(part.stat().st_size for part in path.rglob("*") if part.is_file() and not is_hidden(part.name))
        return path.stat().st_size if path.exists() else None


def episode_files(corpus: Corpus, cameras: Sequence[str]) -> list[EpisodeFiles]:
    """The files of the rows, and then those of each camera."""
    return [_files(corpus, camera) for camera in (None, *cameras)]


def bytes_needed(
    corpus: Corpus, episodes: Sequence[int], cameras: Sequence[str], whole_files: bool = True
) -> list[float]:
    """The bytes of the episodes' rows, and of each camera: `whole_files`, or their share by frames."""
    lengths = corpus.meta.episodes.lengths
    chosen = np.isin(corpus.meta.episodes.indices, episodes)
    totals = []
    for files in episode_files(corpus, cameras):
        shares = np.bincount(files.codes, lengths * chosen) / np.maximum(np.bincount(files.codes, lengths), 1)
        used = np.flatnonzero(shares).tolist()
        totals.append(float(sum((1 if whole_files else shares[code]) * (files.size(code) or 0) for code in used)))
    return totals


def column_share(corpus: Corpus, episode: int) -> float:
    """The share of a remote table's bytes that is fetched to read its action and state."""
    path = as_remote(corpus.file(episode))
    if not path or path.suffix != ".parquet":
        return 1
    spans = path.open_parquet().byte_ranges(corpus.usual_columns)
    return sum(stop - start for start, stop in spans) / path.stat().st_size


def file_name(corpus: Corpus, path: Path) -> str:
    """The file's name in a `listing` of the corpus."""
    return _relative_name(path, corpus.root)


def listing(root: Path) -> dict[str, tuple[int, object]]:
    """Each file in or at `root` that is not hidden → its size, and a stamp that changes when it does."""
    files: dict[str, tuple[int, object]] = {}
    for path in [root] if root.is_file() else _walk(root):
        with suppress(OSError):  # a broken link
            status = path.stat()
            files[_relative_name(path, root)] = (status.st_size, (status.st_mtime_ns, status.st_ctime_ns))
    return files


def _relative_name(path: Path, root: Path) -> str:
    return path.name if path == root else path.relative_to(root).as_posix()


def _walk(root: Path) -> Iterator[Path]:
    if as_remote(root):  # a store lists no hidden file
        yield from (path for path in root.rglob("*") if path.is_file())
        return
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = [name for name in folders if not is_hidden(name)]
        yield from (Path(folder, name) for name in names if not is_hidden(name))


def _files(corpus: Corpus, camera: str | None) -> EpisodeFiles:
    def path_of(index: int) -> Path | None:
        return corpus.video_file(index, camera) if camera else corpus.file(index)

    episodes = corpus.meta.episodes
    columns = pointer_columns(camera)
    if episodes.names.issuperset(columns):
        numbers = [episodes.column(name).to_numpy().astype(float) for name in columns]
        chunks, files = np.nan_to_num(numbers, nan=-1).astype(np.int64)
        keys = chunks << 32 | files
    elif corpus.meta.version.startswith("v2"):
        keys = episodes.indices
    else:
        seen: dict[Path | None, int] = {}
        keys = np.array([seen.setdefault(path_of(index), len(seen)) for index in episodes])
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return EpisodeFiles(codes, lambda code: path_of(int(episodes.indices[firsts[code]])))
