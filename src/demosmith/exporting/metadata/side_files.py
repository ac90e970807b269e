"""Carry over the side files that the format or a trainer defines, and those that the user asks for."""

import filecmp
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow.parquet as pq

from demosmith.arrays import group_by
from demosmith.corpus.lerobot.writing import Layout
from demosmith.corpus.lerobot.writing.writer import write_json
from demosmith.corpus.places import copy_file
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.vectors import MODALITY_FILE
from demosmith.errors import DamagedFileError, DatasetError, UsageError, some_of
from demosmith.exporting.metadata.side_tables import Entry, SideTable, parquet_columns, read_side_table
from demosmith.exporting.metadata.tasks import SUBTASKS_FILE, modality_entries
from demosmith.exporting.publishing.local_paths import LocalPaths
from demosmith.exporting.renaming import Renaming
from demosmith.exporting.sources.folder import SourceFolder
from demosmith.exporting.sources.source import Source
from demosmith.files.text import read_text
from demosmith.retiming.annotations import Annotations
from demosmith.retiming.clock import Clock

# GR00T's description of the columns, and BEHAVIOR-1K's files for each episode.
_DEFINED = re.compile(rf"{re.escape(MODALITY_FILE)}|(annotations|meta/episodes)/([^/]+/)*episode_\d+\.json")
# What GR00T, lerobot's reward models and BEHAVIOR-1K compute from all the rows.
_COMPUTED = re.compile(
    r"meta/(relative_stats\w*\.json|initial_actions\.npz|temporal_proportions_\w+\.json)"
    r"|scores/[^/]+\.parquet|(sarm|robometer|topreward)_progress\.parquet|annotations/skill(_type)?_summary\.csv"
)
# Where the export writes, or where a loader would take any file for a part of the dataset.
_RESERVED = re.compile(
    r"(data|videos)(/.*)?|meta(/episodes(/.*\.parquet)?)?"
    r"|meta/((info|stats|demosmith)\.json|(episodes|episodes_stats|tasks)\.jsonl|tasks\.parquet)",
    re.IGNORECASE,
)
_TEXT_SUFFIX = re.compile(r"\.(csv|tsv|txt|md|rst|log|jsonl?|ya?ml|toml|ini|cfg|conf|xml|urdf|xacro|launch|py|sh)")
_EPISODE_NUMBER = re.compile(r"(?<![^/])episode[_-](\d+)")


class SideFileWriter:
    """Writes the side files of all sources, without local paths.

    A method that returns a bool returns False if an earlier source has a different file of that name.
    """

    def __init__(self, folder: Path, layout: Layout, paths: LocalPaths) -> None:
        self.layout = layout
        self._folder = folder
        self._draft = folder / ".side-file"
        self._paths = paths
        self._tables: dict[str, tuple[SideTable, list[Entry]]] = {}

    def write_json(self, name: str, content: Any) -> bool:
        write_json(self._draft, self._paths.removed(content, name))
        return self._publish(name)

    def copy(self, name: str, source: Path) -> bool:
        """A file that holds no local path is copied byte for byte."""
        suffix = source.suffix.lower()
        copy_file(source, self._draft)
        if suffix == ".json" and (content := _json_or_none(source)) is not None:
            if json.dumps(cleaned := self._paths.removed(content, name)) != json.dumps(content):
                write_json(self._draft, cleaned)
        elif suffix == ".parquet":
            with reading(source):
                table = pq.read_table(self._draft)
            if (cleaned := self._paths.removed_from_table(table, name)) is not table:
                pq.write_table(cleaned, self._draft)
        elif _TEXT_SUFFIX.fullmatch(suffix):
            with suppress(DatasetError):  # it is no text after all
                text = read_text(self._draft, failure=DatasetError)
                if (cleaned := self._paths.removed_from_file(text, name)) != text:
                    self._draft.write_text(cleaned, encoding="utf-8")
        return self._publish(name)

    def open_table(self, name: str, table: SideTable) -> bool:
        return self._tables.setdefault(name, (table, []))[0].fits(table)

    def add_entry(self, name: str, entry: Entry) -> None:
        self._tables[name][1].append(self._paths.removed(entry, name))

    def write_tables(self) -> None:
        for name, (table, entries) in self._tables.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            table.write(self._folder / name, entries)

    def _publish(self, name: str) -> bool:
        target = self._folder / name
        if target.exists() or any(folder.is_file() for folder in target.parents):
            same = target.is_file() and filecmp.cmp(self._draft, target, shallow=False)
            self._draft.unlink()
            return same
        target.parent.mkdir(parents=True, exist_ok=True)
        self._draft.replace(target)
        return True


class SideFiles:
    """One source's side files. `renumbered` says that the export has other episodes or numbers than this source."""

    def __init__(
        self, source: Source, annotations: Annotations, out: SideFileWriter, include: Sequence[str], renumbered: bool
    ) -> None:
        self._folder = source.folder
        self._meta = source.corpus.meta
        self._vectors = {*source.corpus.action.columns, *source.corpus.state.columns}
        self._out = out
        self._annotations = annotations
        self._by_episode: dict[int, list[str]] = defaultdict(list)
        self._tables: dict[str, SideTable] = {}
        self._whole: list[str] = []
        self._unchanged = not (renumbered or source.retimer or source.corpus.edits)
        self._unknown: list[str] = []
        self._reserved: list[str] = []
        self._stale: list[str] = []
        self._clashing: list[str] = []
        self._not_retimed: list[str] = []
        for name in source.folder.files:
            if name != SUBTASKS_FILE:
                self._classify(name, any(_matches(name, pattern) for pattern in include))

    @property
    def left_out(self) -> list[str]:
        return sorted([*self._unknown, *self._reserved, *self._stale, *self._clashing, *self._folder.unfollowed])

    def add_episode(self, old: int, new: int, clock: Clock | None) -> None:
        for name, table in self._tables.items():
            for entry in table.by_episode.get(old, ()):
                self._out.add_entry(name, self._annotations.moved(entry, clock, name) | {table.column: new})
        # BEHAVIOR-1K names its files by an id that stays with the episode.
        raw_id = self._meta.episodes[old].fields.get("raw_episode_id")
        has_id = str(raw_id).isdecimal()
        for name in self._by_episode.get(int(str(raw_id)) if has_id else old, ()):
            if not self._add_episode_file(name, name if has_id else _renumbered(name, new), old, new, clock):
                self._clashing.append(name)

    def recompute(self, contents: Mapping[str, Any]) -> None:
        """Write those of the source's stale files for which there are new `contents`."""
        for name in contents.keys() & self._stale:
            if self._out.write_json(name, contents[name]):
                self._stale.remove(name)

    def finish(self, renaming: Renaming) -> None:
        """Write the files that belong to no single episode."""
        for name in self._whole:
            path = self._folder.files[name]
            if name == MODALITY_FILE:
                placed = self._out.write_json(name, _modality(path, self._out.layout, renaming))
            else:
                placed = self._out.copy(name, path)
            if not placed:
                self._clashing.append(name)

    def notes(self) -> Iterator[str]:
        asked_for = [] if self._unchanged else [name for name in self._whole if name != MODALITY_FILE]
        for names, note in (
            (self._stale, "Left out, because they describe the source's rows and must be computed again: {}."),
            (_by_folder(self._unknown), "Left out, as no part of the format: {}. To bring one, give --include NAME."),
            (self._reserved, "Left out, because the export writes its own files there: {}."),
            (self._folder.unfollowed, "Left out, because they lead outside the dataset or cannot be read: {}."),
            (self._clashing, "Left out, because an earlier source has another file of the same name: {}."),
            (asked_for, "Copied as they are, so any episode or frame numbers in them are the source's: {}."),
            (_by_folder(self._not_retimed), "Not retimed, so any frame numbers or times in them are the source's: {}."),
        ):
            if names:
                yield note.format(some_of(names, 20))

    def _classify(self, name: str, included: bool) -> None:
        path = self._folder.files[name]
        # BEHAVIOR-1K keeps the sentence of each task here, beside v3.0's own list.
        has_sentences = name == "meta/tasks.jsonl" and self._meta.version == "v3.0" and self._out.layout.joined
        if _RESERVED.fullmatch(name) and not (has_sentences and self._unchanged):
            self._reserved.append(name)
        elif not (included or has_sentences or _DEFINED.fullmatch(name) or _COMPUTED.fullmatch(name)):
            self._unknown.append(name)
        elif name == MODALITY_FILE and not self._vectors <= self._out.layout.features.keys():
            self._stale.append(name)  # the columns that it describes were renamed
        elif self._unchanged or name == MODALITY_FILE:
            self._whole.append(name)
        elif number := _EPISODE_NUMBER.search(name):
            self._by_episode[int(number[1])].append(name)
        elif _COMPUTED.fullmatch(name) or _describes_rows(path):
            self._stale.append(name)
        elif not (table := read_side_table(path, self._meta)):
            self._whole.append(name)
        elif self._out.open_table(name, table):
            self._tables[name] = table
        else:
            self._clashing.append(name)

    def _add_episode_file(self, name: str, target: str, old: int, new: int, clock: Clock | None) -> bool:
        path = self._folder.files[name]
        if path.suffix != ".json" or (clock is None and _json_or_none(path) is None):
            self._not_retimed += [name] if clock else []
            return self._out.copy(target, path)
        content = self._annotations.moved(read_json(path), clock)
        if isinstance(content, dict) and content.get("episode_index") == old:
            content |= {"episode_index": new}
        return self._out.write_json(target, content)


def check_included(include: Sequence[str], folders: Sequence[SourceFolder]) -> None:
    names = [name for folder in folders for name in folder.files if not _RESERVED.fullmatch(name)]
    stated = [name for folder in folders for name in folder.licences]
    for pattern in include:
        if not any(_matches(name, pattern) for name in (*names, *stated)):
            known = some_of(_by_folder(names), 20) or "none"
            raise UsageError(
                f"--include {pattern} matches no side file. Hidden files, links that lead outside the dataset and "
                f"files under data/ or videos/ are never exported.\nThe side files are: {known}."
            )


def _json_or_none(path: Path) -> Any:
    """None for invalid JSON, which may still be copied as it is."""
    try:
        return read_json(path)
    except DamagedFileError:
        return None


def _matches(name: str, pattern: str) -> bool:
    """A pattern is relative to the dataset's folder. One that matches a folder matches all that is in it."""
    path = PurePosixPath(name)
    pattern = PurePosixPath(pattern).as_posix()
    return any(part == pattern or fnmatchcase(part, pattern) for part in map(str, (path, *path.parents[:-1])))


def _by_folder(names: Sequence[str]) -> list[str]:
    """The names, with a folder in the place of its files where these are many."""
    groups = group_by(names, lambda name: "/".join(name.split("/")[: 2 if name.startswith("meta/") else 1]))
    return [name for top, group in groups.items() for name in (group if len(group) <= 5 else [f"{top}/"])]


def _renumbered(name: str, new: int) -> str:
    return _EPISODE_NUMBER.sub(lambda match: match[0].removesuffix(match[1]) + str(new).zfill(len(match[1])), name)


def _describes_rows(path: Path) -> bool:
    by_frame = path.suffix == ".parquet" and not {"index", "frame_index"}.isdisjoint(parquet_columns(path))
    return by_frame or "stats" in path.stem


def _modality(path: Path, layout: Layout, renaming: Renaming) -> dict[str, Any]:
    """GR00T's file, with its entries led to the columns' new names, and without those that are left out."""
    modality = read_json(path)
    for section, prefix in (
        ("video", "observation.images."),
        ("annotation", "annotation."),
        ("state", ""),
        ("action", ""),
    ):
        for name, entry in modality_entries(path, section).items():
            if old := entry.get("original_key") or (prefix and prefix + name):
                if (new := renaming.name(old)) not in layout.features:
                    del modality[section][name]
                elif new != old:
                    modality[section][name] = entry | {"original_key": new}
    return dict(modality)
