"""The contents of a LeRobot dataset's `meta/` folder, alike for every version."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path, PurePath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.catalog import Catalog, EpisodeList, check_episode_count
from demosmith.corpus.places import readable
from demosmith.corpus.reading import read_json, read_json_lines, reading
from demosmith.corpus.statistics import Statistics
from demosmith.errors import DamagedFileError, DatasetError

VERSIONS = ("v2.0", "v2.1", "v3.0")
_PLACEHOLDER = re.compile(r"\{\w+(:\d{0,3}d?)?\}")


@dataclass(frozen=True)
class Metadata(Catalog):
    """`damage` says which of its files could not be read, if it was read leniently."""

    damage: Mapping[Path, str] = field(default_factory=dict)

    @property
    def joined(self) -> bool:
        """Whether files hold several episodes each."""
        return self.version == "v3.0"

    def data_file(self, episode: int) -> Path:
        return self._data_file(episode)

    @cached_property
    def _data_file(self) -> Callable[[int], Path]:
        return lru_cache(1)(lambda episode: self._fill("data_path", episode, "data"))

    def locates_video(self, episode: int, camera: str) -> bool:
        listed = not self.joined or self.episodes[episode].fields.get(f"videos/{camera}/file_index") is not None
        return listed and bool(self.info.get("video_path"))

    def video_file(self, episode: int, camera: str) -> Path:
        return self._fill("video_path", episode, f"videos/{camera}", video_key=camera)

    def _fill(self, template: str, episode: int, prefix: str, **names: str) -> Path:
        with reading(self.root / "meta", f"episode {episode}: "):
            if self.joined:
                fields = self.episodes[episode].fields
                chunk, file = int(fields[f"{prefix}/chunk_index"]), int(fields[f"{prefix}/file_index"])
            else:
                chunk, file = episode // int(self.info.get("chunks_size") or 1000), episode
            numbers = {"episode_chunk": chunk, "chunk_index": chunk, "file_index": file}
            return self._inside(template, self.info[template].format(episode_index=episode, **numbers, **names))

    @cached_property
    def _inside(self) -> Callable[[str, str], Path]:
        """Many episodes in a row share a file, and making its path takes longer than slicing its rows."""
        return lru_cache(16)(self._checked_path)

    def _checked_path(self, template: str, name: str) -> Path:
        relative = PurePath(name)
        # Judged by spelling, since files in a Hub cache are links that lead elsewhere.
        if relative.is_absolute() or ".." in relative.parts:
            raise DatasetError(
                f"{template} in meta/info.json leads outside the dataset, to {relative}.\n"
                "Make it relative to the dataset's folder."
            )
        return self.root / relative


def read_metadata(root: Path, lenient: bool = False) -> Metadata:
    damage: dict[Path, str] = {}

    @contextmanager
    def surviving(path: Path) -> Iterator[None]:
        try:
            with reading(path):
                yield
        except DamagedFileError as error:
            if not lenient:
                raise
            damage[path] = str(error).partition("\n")[0]

    info_file = root / "meta" / "info.json"
    info = read_json(info_file)
    with reading(info_file):
        version, fps = str(info["codebase_version"]), float(info["fps"])
        features = {key: {**feature, "dtype": feature["dtype"]} for key, feature in info["features"].items()}
    if version not in VERSIONS:
        raise DatasetError(
            f"{root} is LeRobot {version}, and demosmith reads {', '.join(VERSIONS)}.\n"
            "Convert it with lerobot's own scripts."
        )
    if not 0 < fps < math.inf:
        raise DatasetError(f"{info_file} gives fps as {fps:g}.\nSet it to the recording's frame rate.")
    joined = version == "v3.0"
    episodes = _read_episodes(root / "meta" / ("episodes" if joined else "episodes.jsonl"), surviving)
    tasks, tasks_file = {}, root / "meta" / ("tasks.parquet" if joined else "tasks.jsonl")
    with surviving(tasks_file):
        tasks = _read_tasks(tasks_file)
    for template in ("data_path", "video_path"):
        if re.search(r"[{}]", _PLACEHOLDER.sub("", str(info.get(template)))):
            raise DatasetError(
                f"{template} in {info_file} is not a plain path template.\nUse placeholders like {{file_index:03d}}."
            )
    return Metadata(root, version, fps, str(info.get("robot_type") or ""), features, episodes, tasks, info, damage)


def stored_statistics(meta: Catalog, keys: Sequence[str]) -> dict[str, Statistics]:
    """The source's own statistics of these features, as far as it has them."""
    path = meta.root / "meta" / "stats.json"
    stored = read_json(path) if keys and path.is_file() else {}
    with reading(path):
        return {key: {name: np.array(value) for name, value in stored[key].items()} for key in keys if stored.get(key)}


def _read_episodes(path: Path, surviving: Callable[[Path], AbstractContextManager[None]]) -> EpisodeList:
    if path.suffix:
        lines = []
        with surviving(path):
            for line in read_json_lines(path):
                lines.append(line)  # noqa: PERF402 (those before the damage are kept)
        with reading(path):
            return EpisodeList(lines, path)
    tables: list[pa.Table] = []
    for part in sorted(path.glob("*/*.parquet")):
        with surviving(part), readable(part) as source, pq.ParquetFile(source) as file:
            check_episode_count(file.metadata.num_rows + sum(map(len, tables)), path)
            tables.append(file.read([name for name in file.schema_arrow.names if not name.startswith("stats/")]))
    with reading(path):
        return EpisodeList(pa.concat_tables(tables, promote_options="permissive") if tables else [], path)


def _read_tasks(path: Path) -> dict[int, str]:
    with reading(path), readable(path) as source:
        lines = read_json_lines(path) if path.suffix == ".jsonl" else pq.ParquetFile(source).read().to_pylist()
        # pandas stores the text as the table's index, which may have no name.
        return {
            int(line["task_index"]): str(line["task"] if "task" in line else line["__index_level_0__"])
            for line in lines
        }
