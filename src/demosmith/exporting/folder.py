"""The files that lie with a source, apart from those that its reader reads."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from demosmith.corpus.base import Corpus
from demosmith.corpus.files import episode_files
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.places import Place, as_remote, hub_snapshots, locate
from demosmith.exporting.licences import LICENCE_FOLDER, is_licence

_CARD = re.compile(r"README\.md", re.IGNORECASE)
_METADATA = r"meta/(info|stats|demosmith)\.json"
_V3_METADATA = r"meta/(tasks|episodes/[^/]+/[^/]+)\.parquet"
_V2_METADATA = r"meta/(tasks|episodes|episodes_stats)\.jsonl"
_RLDS_VERSION = re.compile(r"\d+\.\d+\.\d+")


class SourceFolder:
    """`files` and `licences` map relative names to paths. `unfollowed` lead elsewhere, or cannot be read.

    Hidden files are no part of a dataset, and are not listed.
    """

    def __init__(self, corpus: Corpus, place: Place) -> None:
        root = corpus.root
        # A folder may wrap a single file or store, which is then the corpus's root.
        self.path = root.parent if as_remote(root) else locate(place)
        self.name = _dataset_name(root)
        self.files: dict[str, Path] = {}
        self.licences: dict[str, Path] = {}
        self.card: Path | None = None
        self.unfollowed: list[str] = []
        self._corpus = corpus
        self._is_read = _read_by_the_reader(corpus, self.path)
        self._homes = [] if as_remote(root) else _homes(root, self.path)
        if self.path.is_dir():
            self._list(self.path, "", frozenset())
        for folder in dict.fromkeys([root, self.path, *_above(root)]):
            if folder.is_dir():
                self._find_terms(folder)

    @property
    def card_is_its_own(self) -> bool:
        """A card above the folder that was given may describe anything. Only its terms are taken to apply."""
        return self.card is not None and self.card.parent in (self.path, self._corpus.root)

    def _list(self, folder: Path, prefix: str, ancestors: frozenset[Path]) -> None:
        ancestors |= {_real(folder)}
        for path in _visible(folder):
            name = prefix + path.name
            if self._is_read(name) or _states_terms(path, name):
                continue
            if not self._belongs(path, name) or _real(path) in ancestors:
                if name not in _bulk_folders(self._corpus):
                    self.unfollowed.append(name)
            elif path.is_dir():
                self._list(path, f"{name}/", ancestors)
            else:
                self.files[name] = path

    def _find_terms(self, folder: Path) -> None:
        paths = _visible(folder)
        for inner in (path for path in tuple(paths) if LICENCE_FOLDER.fullmatch(path.name) and path.is_dir()):
            paths += _visible(inner) if self._belongs(inner, inner.name) else []
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if not _states_terms(path, name):
                continue
            if not self._belongs(path, name):
                self.unfollowed.append(name)
            elif _CARD.fullmatch(name):
                self.card = self.card or path
            else:
                self.licences.setdefault(name, path)

    def _belongs(self, path: Path, name: str) -> bool:
        if as_remote(path):
            return True
        real = _real(path)
        if not (os.access(real, os.R_OK) and (real.is_file() or real.is_dir())):
            return False
        if not path.is_symlink() or any(real.is_relative_to(home) for home in self._homes):
            return True
        # A dataset that is made of links to another has its files where its info.json is.
        return real == _real(self.path / "meta" / "info.json").parents[1] / name


def _read_by_the_reader(corpus: Corpus, folder: Path) -> Callable[[str], object]:
    """Tells by its relative name whether a file or folder is."""
    meta = corpus.meta
    if isinstance(meta, Metadata):
        templates = (_template_pattern(meta, key) for key in ("data_path", "video_path"))
        return re.compile("|".join([_METADATA, _V3_METADATA if meta.joined else _V2_METADATA, *templates])).fullmatch
    paths = [corpus.root]
    if corpus.root == folder:
        groups = episode_files(corpus, [camera.name for camera in corpus.cameras])
        paths = [path for files in groups for code in range(files.count) if (path := files.path(code))]
    tops = {path.relative_to(folder).as_posix().partition("/")[0] for path in paths}
    starts = tuple(start.rstrip("/") for start in corpus.metadata_files) if corpus.root == folder else ()
    return lambda name: "." in tops or name in tops or name.startswith(starts)


def _template_pattern(meta: Metadata, key: str) -> str:
    cameras = "|".join(map(re.escape, meta.keys_of("video")))
    parts = re.split(r"(\{[^}]*\})", str(meta.info.get(key)))
    return "".join(
        f"(?:{cameras})" if "video_key" in part else r"\d++" if part.startswith("{") else re.escape(part)
        for part in parts
    )


def _bulk_folders(corpus: Corpus) -> set[str]:
    """Those of the rows and the videos, which are often links to a larger disk."""
    return {str(corpus.meta.info.get(key)).split("/")[0] for key in ("data_path", "video_path")}


def _above(root: Path) -> list[Path]:
    """Where the licence lies of a dataset that is a single file or store, or a part of a Hub repository."""
    single = root.is_file() or root.suffix == ".zarr" or _RLDS_VERSION.fullmatch(root.name)
    return [*([root.parent] if single else []), *hub_snapshots(root)]


def _homes(root: Path, folder: Path) -> list[Path]:
    """Where a link may lead. The Hub's cache keeps contents in `blobs`, for each repository or for all."""
    blobs = [above / "blobs" for snapshot in hub_snapshots(root) for above in snapshot.parents[1:3]]
    return list(map(_real, [folder, *blobs]))


def _dataset_name(root: Path) -> str:
    if root in hub_snapshots(root):
        return root.parent.parent.name.rpartition("--")[2]
    return root.parent.name if _RLDS_VERSION.fullmatch(root.name) else root.name


def _states_terms(path: Path, name: str) -> bool:
    folder = name.rpartition("/")[0]
    at_the_top = not folder or LICENCE_FOLDER.fullmatch(folder)
    return bool(at_the_top and (_CARD.fullmatch(name) or is_licence(name))) and not path.is_dir()


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _real(path: Path) -> Path:
    """Unlike `resolve`, this survives a link to itself."""
    return path if as_remote(path) else Path(os.path.realpath(path))
