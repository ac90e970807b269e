"""Carry over the metadata and files that demosmith does not know, renumbered and retimed where they must be."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.catalog import Catalog
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.lerobot.writing.writer import write_json
from demosmith.corpus.places import copy_file, readable
from demosmith.corpus.reading import read_json, read_json_lines, reading
from demosmith.errors import DatasetError, some_of
from demosmith.exporting.annotations import moved
from demosmith.retiming.clock import Clock

RECORD_FILE = "meta/demosmith.json"
_STANDARD_INFO = re.compile(
    r"codebase_version|robot_type|fps|features|splits|chunks_size|total_\w+|(data|video)_(path|files_size_in_mb)|storage_format"
)
_STANDARD_FIELD = re.compile(r"episode_index|tasks|length|dataset_(from|to)_index|(data|videos|meta|stats)/.*")
_STANDARD_FILE = re.compile(
    r"README\.md|meta/(info\.json|stats\.json|(episodes|episodes_stats|tasks)\.jsonl|tasks\.parquet|episodes/[^/]+/[^/]+\.parquet|demosmith\.json)"
)
_FOLDERS = ("meta", "annotations", "scores")
_OF_AN_EPISODE = re.compile(r"(?<=^episode_)\d+")


class Extras:
    """Of one source. `unchanged` says that the export has this source's rows, numbers and timing, and no others."""

    def __init__(self, meta: Catalog, out: Path, fps: float, unchanged: bool, notes: list[str]) -> None:
        self._meta, self._out, self._fps, self._unchanged, self._notes = meta, out, (meta.fps, fps), unchanged, notes
        unknown = {key: value for key, value in meta.info.items() if not _STANDARD_INFO.fullmatch(key)}
        self.by_episode = {key: value for key, value in unknown.items() if _keyed_by_number(value)}
        self.info: dict[str, Any] = unknown | {key: {} for key in self.by_episode}
        self._episode_files: dict[int, list[Path]] = defaultdict(list)
        self._lines: dict[Path, dict[int, list[Any]]] = {}
        self._whole_files: list[Path] = []
        if isinstance(meta, Metadata):  # other formats have no such files
            self._sort_files()

    def episode(self, old: int, new: int, clock: Clock | None) -> dict[str, Any]:
        """Write what belongs to one episode, and give the further fields of its line."""
        for key, values in self.by_episode.items():
            if str(old) in values:
                self.info[key][str(new)] = moved(values[str(old)], clock, self._fps)
        for path, lines in self._lines.items():
            with self._target(path).open("a", encoding="utf-8") as file:
                file.writelines(
                    json.dumps(moved(line, clock, self._fps) | {"episode_index": new}) + "\n"
                    for line in lines.get(old, ())
                )
        fields = {
            key: value for key, value in self._meta.episodes[old].fields.items() if not _STANDARD_FIELD.fullmatch(key)
        }
        # BEHAVIOR-1K names these files by an id that stays with the episode.
        named_by_id = fields.get("raw_episode_id") is not None
        for path in self._episode_files.get(int(fields["raw_episode_id"]) if named_by_id else old, ()):
            target = self._target(path)
            if not named_by_id:
                target = target.with_name(_OF_AN_EPISODE.sub(lambda digits: str(new).zfill(len(digits[0])), path.name))
            if clock and path.suffix == ".json":
                write_json(target, moved(read_json(path), clock, self._fps))
            else:
                copy_file(path, target)
        return dict(moved(fields, clock, self._fps))

    def copy_whole_files(self, cameras: Sequence[str]) -> None:
        for path in self._whole_files:
            target = self._target(path)
            if target.exists():
                if target.read_bytes() != path.read_bytes() and path.name != "modality.json":
                    self._notes.append(f"{path} differs from the first source's, which is the one kept.")
            elif path == self._meta.root / "meta" / "modality.json":
                write_json(target, _modality(path, cameras))
            else:
                copy_file(path, target)

    def _sort_files(self) -> None:
        stale = []
        for path in self._unknown_files():
            if number := _OF_AN_EPISODE.search(path.name):
                self._episode_files[int(number[0])].append(path)
            elif self._unchanged:
                self._whole_files.append(path)
            elif "stats" in path.stem or (path.suffix == ".parquet" and _has_episodes(path)):
                stale.append(path.relative_to(self._meta.root))
            elif path.suffix == ".jsonl" and (lines := _lines_by_episode(path)):
                self._lines[path] = lines
            else:
                self._whole_files.append(path)
        if stale:
            self._notes.append(
                f"Left out, because they describe the source's rows and must be computed again: {some_of(stale)}."
            )

    def _unknown_files(self) -> Iterator[Path]:
        root = self._meta.root
        known = {*_FOLDERS, *(str(self._meta.info.get(key)).split("/")[0] for key in ("data_path", "video_path"))}
        visible = sorted(path for path in root.iterdir() if not path.name.startswith("."))
        if others := [
            path.name for path in visible if path.is_dir() and path.name not in known and any(path.iterdir())
        ]:
            self._notes.append(f"Folders that are no part of the format were not copied: {some_of(others)}.")
        for path in [*visible, *(path for folder in _FOLDERS for path in sorted((root / folder).rglob("[!.]*")))]:
            if path.is_file() and not _STANDARD_FILE.fullmatch(path.relative_to(root).as_posix()):
                yield path

    def _target(self, path: Path) -> Path:
        target = self._out / path.relative_to(self._meta.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target


def own_field_types(sources: Sequence[Catalog]) -> pa.Schema:
    """The types of the fields that episodes carry beyond the standard ones."""
    records = [record.fields for meta in sources for record in meta.episodes.values()]
    keys = dict.fromkeys(key for fields in records for key in fields if not _STANDARD_FIELD.fullmatch(key))
    types = {}
    for key in keys:
        try:
            types[key] = pa.array([fields.get(key) for fields in records]).type
        except pa.ArrowException as error:
            raise DatasetError(
                f"the episodes' field {key} differs in type between them, which v3.0 cannot store.\nUse --format v2.1."
            ) from error
    return pa.schema(types)


def renumbered_splits(meta: Catalog, kept: Sequence[int]) -> dict[str, Any]:
    """Several splits keep their episodes. A single one simply covers the export."""
    splits = meta.info.get("splits")
    ranges = (
        {name: re.fullmatch(r"(\d+):(\d+)", str(span)) for name, span in splits.items()}
        if isinstance(splits, dict)
        else {}
    )
    ends = {name: np.searchsorted(kept, [int(span[1]), int(span[2])]) for name, span in ranges.items() if span}
    return (
        {"splits": {name: f"{start}:{stop}" for name, (start, stop) in ends.items() if stop > start}}
        if len(ends) > 1
        else {}
    )


def _keyed_by_number(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(key.isdecimal() for key in value)


def _has_episodes(path: Path) -> bool:
    with reading(path), readable(path) as source:
        return "episode_index" in pq.read_schema(source).names


def _lines_by_episode(path: Path) -> dict[int, list[Any]]:
    lines = defaultdict(list)
    for line in read_json_lines(path):
        if not isinstance(line, dict) or not isinstance(line.get("episode_index"), int):
            return {}
        lines[line["episode_index"]].append(line)
    return lines


def _modality(path: Path, cameras: Sequence[str]) -> Mapping[str, Any]:
    modality = read_json(path)
    with reading(path):
        if "video" in modality:
            videos = modality["video"].items()
            modality["video"] = {
                name: entry
                for name, entry in videos
                if (entry.get("original_key") or f"observation.images.{name}") in cameras
            }
    return dict(modality)
