"""The contents of a LeRobot dataset's `meta/` folder, alike for every version."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.catalog import MAX_EPISODES, Catalog, EpisodeList, Lines, check_episode_count
from demosmith.corpus.features import is_numeric
from demosmith.corpus.lerobot.paths import Paths, pointer_columns
from demosmith.corpus.lerobot.recovery import Recovery, Repairs
from demosmith.corpus.places import readable
from demosmith.corpus.reading import EXPORT_SAVES, RESTORE, is_lfs_pointer, read_json, read_lines, reading
from demosmith.corpus.statistics import Statistics
from demosmith.errors import DamagedFileError, DatasetError, MalformedError, some_of

VERSIONS = ("v2.0", "v2.1", "v3.0")
_LOCATING = re.compile(r"dataset_(from|to)_index|(data|videos/.+)/((chunk|file)_index|(from|to)_timestamp)")


@dataclass(frozen=True)
class Metadata(Catalog):
    """`damage` says which of its files could not be read, and `repairs` what was rebuilt from the rows."""

    damage: Mapping[Path, str] = field(default_factory=dict)
    repairs: Repairs = field(default_factory=Repairs)

    @property
    def joined(self) -> bool:
        """Whether files hold several episodes each."""
        return self.version == "v3.0"

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.root, self.info)

    @cached_property
    def data_file(self) -> Callable[[int], Path]:
        """Episode → its table. One read asks several times, so the last answer is cached."""
        return lru_cache(1)(lambda episode: self.file(episode, None))

    def locates_video(self, episode: int, camera: str) -> bool:
        listed = not self.joined or self.episodes[episode].fields.get(f"videos/{camera}/file_index") is not None
        return listed and bool(self.info.get("video_path"))

    def stated(self, episode: int, column: str, camera: str | None = None) -> Any:
        """A value of the episode's line that is needed to find its files."""
        value = self.episodes[episode].fields.get(column)
        if value is None:
            problem = f"meta/episodes has no {column} for it, and the files do not prove one"
            raise DamagedFileError(f"{problem}.\n{RESTORE}", episode=episode, camera=camera)
        return value

    def file(self, episode: int, camera: str | None) -> Path:
        if not self.joined:
            return self.paths.of_episode(episode, camera)
        chunk, file = (int(self.stated(episode, column, camera)) for column in pointer_columns(camera))
        return self.paths.numbered(chunk, file, camera)


def read_metadata(root: Path, lenient: bool = False) -> Metadata:
    """Read `meta/`. Metadata that a crash truncated is rebuilt from the rows if `lenient`, and else refused."""
    info = _read_info(root)
    paths = Paths(root, info)
    damage: dict[Path, str] = {}
    lines = _read_episode_tables(paths, damage) if paths.joined else _read_json_lines(paths.episode_list, damage)
    recovery = Recovery(paths, list_is_damaged=bool(damage))
    tasks = _read_tasks(paths.task_list, damage)
    if unlisted := recovery.unlisted(lines):
        damage.setdefault(paths.episode_list, f"{paths.episode_list} {unlisted}.")
    if damage and not lenient:
        raise DamagedFileError(f"{next(iter(damage.values()))}\n{EXPORT_SAVES}")
    lines = recovery.completed(lines)
    if damage and not len(lines):
        raise DamagedFileError(f"{next(iter(damage.values()))[:-1]}, and no table can be read.\n{RESTORE}")
    if paths.task_list in damage:
        tasks = recovery.completed_tasks(tasks, lines)
    if recovery.repairs.lost and not lenient:
        episode, cause = min(recovery.repairs.lost.items())
        raise DamagedFileError(f"episode {episode}: {cause}\n{EXPORT_SAVES}")
    episodes = EpisodeList(recovery.with_tasks(lines, tasks), paths.episode_list)
    robot = str(info.get("robot_type") or "")
    version = info["codebase_version"]
    fps = float(info["fps"])
    return Metadata(root, version, fps, robot, info["features"], episodes, tasks, info, damage, recovery.repairs)


def lance_error(path: Path) -> DatasetError:
    tables = sorted(table.name for table in path.glob("*.lance"))
    held = f" It holds {some_of(tables)}." if tables else ""
    return DatasetError(
        f"{path} is stored in the Lance format, which demosmith does not read.{held}\n"
        "Give the dataset in LeRobot's usual form, with Parquet tables and MP4 videos."
    )


def read_statistics(meta: Catalog, keys: Sequence[str]) -> dict[str, Statistics]:
    """The statistics that `meta/stats.json` has of these features."""
    path = meta.root / "meta" / "stats.json"
    stored = read_json(path) if keys and path.is_file() else {}
    with reading(path):
        if not isinstance(stored, dict) or not all(isinstance(stored.get(key) or {}, dict) for key in keys):
            raise MalformedError("it does not give each feature's figures by name")
        return {key: {name: _figure(value) for name, value in stored[key].items()} for key in keys if stored.get(key)}


def stored_statistics(meta: Catalog, keys: Sequence[str]) -> dict[str, Statistics]:
    """Read the statistics, and treat a damaged file as absent, since they can be computed again."""
    with suppress(DamagedFileError):
        return read_statistics(meta, keys)
    return {}


def _figure(value: Any) -> Any:
    try:
        return np.array(value)
    except ValueError as error:
        raise MalformedError("a figure has rows of unequal length") from error


def _read_info(root: Path) -> dict[str, Any]:
    if any(root.glob("*.lance")) and not any(root.glob("data/*/*.parquet")):
        raise lance_error(root)
    path = root / "meta" / "info.json"
    info = read_json(path)
    for key, kinds in (("codebase_version", str), ("fps", (int, float, str)), ("features", dict), ("data_path", str)):
        if not isinstance(info, dict) or not isinstance(info.get(key), kinds):
            raise DatasetError(f"{path} gives no usable {key}.\nAdd it, as LeRobot's format describes.")
        if info["codebase_version"] not in VERSIONS:
            raise DatasetError(
                f"{root} is LeRobot {info['codebase_version']}, and demosmith reads {', '.join(VERSIONS)}.\n"
                "Convert it with lerobot's own scripts."
            )
    if info.get("storage_format") == "lance":
        raise lance_error(root)
    for key, feature in info["features"].items():
        feature["shape"] = _checked_shape(path, key, feature)
    with suppress(ValueError, OverflowError):
        if 0 < float(info["fps"]) < math.inf:
            return dict(info)
    raise DatasetError(f"{path} gives fps as {info['fps']}.\nSet it to the recording's frame rate.")


def _checked_shape(path: Path, key: str, feature: Any) -> list[Any]:
    if not isinstance(feature, dict) or "dtype" not in feature:
        raise DatasetError(f"{path} gives no dtype for the feature {key}.\nAdd it, or remove the feature.")
    shape = feature.get("shape") or ([1] if is_numeric(feature) else [])
    shape = [shape] if isinstance(shape, int) else shape
    if not isinstance(shape, list) or not all(isinstance(side, int | float | None) for side in shape):
        raise DatasetError(f"{path} gives the shape of {key} as {shape}.\nWrite it as a list of numbers, like [6].")
    return shape


@contextmanager
def _noting_damage(path: Path, damage: dict[Path, str]) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except DamagedFileError as error:
        if is_lfs_pointer(path):  # nothing is lost, so nothing is to be rebuilt
            raise
        damage.setdefault(path, error.cause)


def _read_json_lines(path: Path, damage: dict[Path, str]) -> list[dict[str, Any]]:
    """Skip a truncated line and go on, because a recorder that resumes writes more lines after it."""
    key = "task_index" if path.stem == "tasks" else "episode_index"
    lines = []
    with _noting_damage(path, damage):
        for number, text in enumerate(read_lines(path), 1):
            try:
                line = json.loads(text)
            except (ValueError, RecursionError):
                line = None
            if isinstance(line, dict) and line.get(key) is not None:
                lines.append(line)
            elif is_lfs_pointer(path):
                raise MalformedError("it is no list")
            else:
                damage.setdefault(path, f"{path} cannot be read (line {number} is cut short, or has no {key}).")
    return lines


def _read_episode_tables(paths: Paths, damage: dict[Path, str]) -> Lines:
    folder = paths.episode_list
    stated = paths.info.get("total_episodes")
    tables: list[pa.Table] = []
    for part in sorted(folder.glob("[!.]*/[!.]*.parquet")):
        with _noting_damage(part, damage), readable(part) as source, pq.ParquetFile(source) as file:
            count = file.metadata.num_rows + sum(map(len, tables))
            check_episode_count(count, folder)
            if isinstance(stated, int) and count > 2 * stated + 1_000_000:
                raise DatasetError(
                    f"{folder} has {count:,} rows, far more than the {stated:,} episodes in meta/info.json.\n"
                    "Correct total_episodes there, if these are the right files."
                )
            if "episode_index" not in file.schema_arrow.names:
                raise MalformedError("it has no column episode_index")
            tables.append(file.read([column.name for column in file.schema_arrow if _is_usable(column)]))
    with reading(folder):
        return pa.concat_tables(tables, promote_options="permissive") if tables else []


def _is_usable(column: pa.Field) -> bool:
    """A column that locates files and holds no numbers is as good as missing."""
    if _LOCATING.fullmatch(column.name):
        return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))
    return not column.name.startswith("stats/")


def _read_tasks(path: Path, damage: dict[Path, str]) -> dict[int, str]:
    tasks = {}
    with _noting_damage(path, damage):
        for line in _read_json_lines(path, damage) if path.suffix == ".jsonl" else _read_task_table(path):
            # pandas stores the text as the table's index, which may have no name.
            text = line.get("task", line.get("__index_level_0__", ...))
            number = str(line.get("task_index")).removesuffix(".0")
            if text is ... or not number.removeprefix("-").isdecimal():
                raise MalformedError("an entry lacks its task_index or its text")
            tasks[int(number)] = str(text)
    return tasks


def _read_task_table(path: Path) -> list[dict[str, Any]]:
    with readable(path) as source, pq.ParquetFile(source) as file:
        if file.metadata.num_rows > MAX_EPISODES:
            raise DatasetError(f"{path} lists more than {MAX_EPISODES:,} tasks, the limit.\nIs it the right file?")
        return list(file.read().to_pylist())
