"""Which files hold which episodes, without asking for each episode's path."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from demosmith.arrays import Ints
from demosmith.corpus.base import Corpus
from demosmith.corpus.places import as_remote, is_hidden


@dataclass(frozen=True)
class Files:
    """The files of the rows, or of one camera. `codes` has a number for each episode's, and `path` gives its path."""

    codes: Ints
    path: Callable[[int], Path | None]

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def size(self, code: int) -> int | None:
        """None if the file is not there."""
        path = self.path(code)
        if path is None or not path.exists():
            return None if path else 0
        return (
            sum(part.stat().st_size for part in path.rglob("*") if part.is_file() and not is_hidden(part.name))
            if path.is_dir()
            else path.stat().st_size
        )


def episode_files(corpus: Corpus, cameras: Sequence[str]) -> list[Files]:
    return [_files(corpus, camera) for camera in (None, *cameras)]


def bytes_needed(
    corpus: Corpus, episodes: Sequence[int], cameras: Sequence[str], whole_files: bool = True
) -> list[float]:
    """Of the episodes' rows, and of each camera: their `whole_files`, or about their own share of them."""
    lengths = corpus.meta.episodes.lengths
    chosen = np.isin(corpus.meta.episodes.indices, episodes)
    totals = []
    for files in episode_files(corpus, cameras):
        shares = np.bincount(files.codes, lengths * chosen) / np.maximum(np.bincount(files.codes, lengths), 1)
        used = np.flatnonzero(shares).tolist()
        totals.append(float(sum((1 if whole_files else shares[code]) * (files.size(code) or 0) for code in used)))
    return totals


def column_share(corpus: Corpus, episode: int) -> float:
    """Of a remote table's bytes, the share that is fetched for its action and state."""
    path = as_remote(corpus.file(episode))
    if not path or path.suffix != ".parquet":
        return 1
    from demosmith.corpus.remote.parquet import read_footer, spans_of

    return sum(stop - start for start, stop in spans_of(read_footer(path), corpus.usual_columns)) / path.stat().st_size


def file_name(corpus: Corpus, path: Path) -> str:
    """As it is called in a `listing`."""
    return path.name if path == corpus.root else path.relative_to(corpus.root).as_posix()


def listing(root: Path) -> dict[str, tuple[int, object]]:
    """Each file in or at `root` that is not hidden → its size, and a stamp that changes when it does."""
    found: dict[str, tuple[int, object]] = {}
    paths = [path for path in (root, *(_remote_files(root) if as_remote(root) else ())) if path.is_file()]
    for folder, folders, names in () if as_remote(root) else os.walk(root, followlinks=True):
        folders[:] = [name for name in folders if not is_hidden(name)]
        paths += [Path(folder, name) for name in names if not is_hidden(name)]
    for path in paths:
        with suppress(OSError):  # a broken link
            status = path.stat()
            found[path.name if path == root else path.relative_to(root).as_posix()] = (
                status.st_size,
                (status.st_mtime_ns, status.st_ctime_ns),
            )
    return found


def _remote_files(root: Path) -> list[Path]:
    return [path for path in root.rglob("*") if not any(map(is_hidden, path.relative_to(root).parts))]


def _files(corpus: Corpus, camera: str | None) -> Files:
    def path_of(index: int) -> Path | None:
        return corpus.video_file(index, camera) if camera else corpus.file(index)

    episodes = corpus.meta.episodes
    columns = [f"{f'videos/{camera}' if camera else 'data'}/{part}_index" for part in ("chunk", "file")]
    if episodes.names.issuperset(columns):
        chunks, files = (
            np.nan_to_num(episodes.column(name).to_numpy().astype(float), nan=-1).astype(np.int64) for name in columns
        )
        keys = chunks << 32 | files
    elif corpus.meta.version.startswith("v2"):
        keys = episodes.indices
    else:
        seen: dict[Path | None, int] = {}
        keys = np.array([seen.setdefault(path_of(index), len(seen)) for index in episodes])
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    return Files(codes, lambda code: path_of(int(episodes.indices[firsts[code]])))
