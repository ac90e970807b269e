"""List a source's card, licences and side files: all that its reader does not read."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from demosmith.corpus import Corpus
from demosmith.corpus.files import episode_files
from demosmith.corpus.places import Place, as_remote, hub_snapshots, locate
from demosmith.exporting.sources.lerobot import standard_files

_CARD = re.compile(r"README\.md", re.IGNORECASE)
_RLDS_VERSION = re.compile(r"\d+\.\d+\.\d+")
# The REUSE specification keeps one file for each licence in this folder.
_LICENCE_FOLDER = re.compile(r"licen[cs]es", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(txt|md|rst|html?|pdf|cff|bib)$", re.IGNORECASE)
_TERMS = re.compile(r"(un)?licen[cs]es?|copying|copyright|notices?|citations?|terms|eula", re.IGNORECASE)
_PRIVATE = re.compile(r"key|token|secret|serial|server|driv(er|ing)|plate", re.IGNORECASE)
_QUALIFIER = re.compile(
    r"data(sets?)?|code|models?|weights|assets|images|videos|docs|third|party|thirdparty|of|use|and|en|zh|cn"
    r"|mit|apache|cc0?|by|nc|nd|sa|bsd|clause|[al]?gpl|mpl|odbl|odc|cdla|permissive|sharing|v?\d+",
    re.IGNORECASE,
)
_OTHER_SUFFIX = re.compile(r"\.[a-z][a-z\d]*$")


class SourceFolder:
    """`files` and `licences` map relative names to paths. Hidden files are not listed.

    `unfollowed` names the links that lead outside the dataset, and the files that cannot be read.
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
        # The folders of the rows and the videos are often links to a larger disk.
        self._bulk_folders = {str(corpus.meta.info.get(key)).split("/")[0] for key in ("data_path", "video_path")}
        self._is_read = _reader_files(corpus, self.path)
        self._link_targets = [] if as_remote(root) else _link_targets(root, self.path)
        if self.path.is_dir():
            self._list(self.path, "", frozenset())
        for folder in dict.fromkeys([root, self.path, *_licence_folders_above(root)]):
            if folder.is_dir():
                self._find_terms(folder)
        # A card above the given folder may describe anything, so only its terms are taken to apply.
        self.card_describes_it = self.card is not None and self.card.parent in (self.path, root)

    def _list(self, folder: Path, prefix: str, ancestors: frozenset[Path]) -> None:
        ancestors |= {_real(folder)}
        for path in _visible(folder):
            name = prefix + path.name
            if self._is_read(name) or _is_card_or_licence(path, name):
                continue
            if not self._may_follow(path, name) or _real(path) in ancestors:
                if name not in self._bulk_folders:
                    self.unfollowed.append(name)
            elif path.is_dir():
                self._list(path, f"{name}/", ancestors)
            else:
                self.files[name] = path

    def _find_terms(self, folder: Path) -> None:
        paths = _visible(folder)
        for inner in (path for path in tuple(paths) if _LICENCE_FOLDER.fullmatch(path.name) and path.is_dir()):
            paths += _visible(inner) if self._may_follow(inner, inner.name) else []
        for path in paths:
            name = path.relative_to(folder).as_posix()
            if not _is_card_or_licence(path, name):
                continue
            if not self._may_follow(path, name):
                self.unfollowed.append(name)
            elif _CARD.fullmatch(name):
                self.card = self.card or path
            else:
                self.licences.setdefault(name, path)

    def _may_follow(self, path: Path, name: str) -> bool:
        if as_remote(path):
            return True
        real = _real(path)
        if not (os.access(real, os.R_OK) and (real.is_file() or real.is_dir())):
            return False
        if not path.is_symlink() or any(real.is_relative_to(target) for target in self._link_targets):
            return True
        # A dataset that is made of links to another has its files where its info.json is.
        return real == _real(self.path / "meta" / "info.json").parents[1] / name


def _reader_files(corpus: Corpus, folder: Path) -> Callable[[str], object]:
    """A test of a relative name: whether the corpus's reader reads that file or folder."""
    if pattern := standard_files(corpus):
        return pattern.fullmatch
    paths = [corpus.root]
    if corpus.root == folder:
        groups = episode_files(corpus, [camera.name for camera in corpus.cameras])
        paths = [path for files in groups for code in range(files.count) if (path := files.path(code))]
    tops = {path.relative_to(folder).as_posix().partition("/")[0] for path in paths}
    starts = tuple(start.rstrip("/") for start in corpus.metadata_files) if corpus.root == folder else ()
    return lambda name: "." in tops or name in tops or name.startswith(starts)


def _licence_folders_above(root: Path) -> list[Path]:
    """A single file or store has its licence beside it. A part of a Hub repository has it at the top."""
    single = root.is_file() or root.suffix == ".zarr" or _RLDS_VERSION.fullmatch(root.name)
    return [*([root.parent] if single else []), *hub_snapshots(root)]


def _link_targets(root: Path, folder: Path) -> list[Path]:
    """The folders that a link may lead into. The Hub's cache keeps contents in `blobs`, per repository or shared."""
    blobs = [above / "blobs" for snapshot in hub_snapshots(root) for above in snapshot.parents[1:3]]
    return list(map(_real, [folder, *blobs]))


def _dataset_name(root: Path) -> str:
    if root in hub_snapshots(root):
        return root.parent.parent.name.rpartition("--")[2]
    return root.parent.name if _RLDS_VERSION.fullmatch(root.name) else root.name


def _is_card_or_licence(path: Path, name: str) -> bool:
    folder = name.rpartition("/")[0]
    at_the_top = not folder or _LICENCE_FOLDER.fullmatch(folder)
    return bool(at_the_top and (_CARD.fullmatch(name) or _is_licence(name))) and not path.is_dir()


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _real(path: Path) -> Path:
    """The resolved path. Unlike `Path.resolve`, this does not fail on a link to itself."""
    return path if as_remote(path) else Path(os.path.realpath(path))


def _is_licence(name: str) -> bool:
    """Whether the name is that of terms of use, like `LICENSE-lab.txt` or `license-mit.txt`.

    A software key such as `mosek_license.txt`, or a person's licence, must stay private.
    """
    path = PurePosixPath(name)
    stem = _DOCUMENT.sub("", path.name)
    words = re.split(r"[-_. ]+", stem)
    if _PRIVATE.search(stem) or (_OTHER_SUFFIX.search(stem) and not _QUALIFIER.fullmatch(words[-1])):
        return False
    terms = list(filter(_TERMS.fullmatch, words))
    if _LICENCE_FOLDER.fullmatch(path.parent.name) or any(word.isupper() for word in terms):
        return True
    others = [word for word in words if word not in terms and not _QUALIFIER.fullmatch(word)]
    return bool(terms) and all(words[0] in terms and word[:1].isupper() for word in others)
