"""The contents of a LeRobot dataset's `meta/` folder, alike for every version."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.statistics import Statistics
from demosmith.errors import DatasetError

VERSIONS = ("v2.0", "v2.1", "v3.0")


@contextmanager
def reading(path: Path, subject: str = "", remedy: str = "") -> Iterator[None]:
    """Turn whatever a missing or damaged file raises into one message."""
    remedy = f"Restore or download it again{remedy}."
    try:
        yield
    except FileNotFoundError as error:
        raise DatasetError(f"{subject}{path} is missing.\n{remedy}") from error
    except KeyError as error:
        raise DatasetError(f"{subject}{path} has no entry {error}.\n{remedy}") from error
    except (OSError, ValueError, TypeError, AttributeError, IndexError, pa.ArrowException) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DatasetError(
            f"{subject}{path} cannot be read ({cause}).\nIt may be cut short, or a Git LFS pointer. {remedy}"
        ) from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_json_lines(path: Path) -> list[Any]:
    with reading(path):
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


@dataclass(frozen=True)
class EpisodeRecord:
    """An episode's line in the metadata. `fields` is the whole line, less its statistics."""

    index: int
    length: int
    tasks: tuple[str, ...]
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Metadata:
    root: Path
    info: Mapping[str, Any]
    version: str
    fps: float
    features: Mapping[str, Mapping[str, Any]]
    episodes: Mapping[int, EpisodeRecord]
    tasks: Mapping[int, str]

    @property
    def joined(self) -> bool:
        """Whether files hold several episodes each."""
        return self.version == "v3.0"

    def keys_of(self, *dtypes: str) -> list[str]:
        return [key for key, feature in self.features.items() if feature["dtype"] in dtypes]

    def data_file(self, episode: int) -> Path:
        return self._fill("data_path", episode, "data")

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
            relative = PurePath(self.info[template].format(episode_index=episode, **numbers, **names))
        # Judged by spelling, since files in a Hub cache are links that lead elsewhere.
        if relative.is_absolute() or ".." in relative.parts:
            raise DatasetError(
                f"{template} in meta/info.json leads outside the dataset, to {relative}.\n"
                "Make it relative to the dataset's folder."
            )
        return self.root / relative


def read_metadata(root: Path) -> Metadata:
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
    episodes = _read_episodes(root / "meta" / ("episodes" if joined else "episodes.jsonl"))
    tasks = _read_tasks(root / "meta" / ("tasks.parquet" if joined else "tasks.jsonl"))
    return Metadata(root, info, version, fps, features, episodes, tasks)


def stored_statistics(meta: Metadata, keys: Sequence[str]) -> dict[str, Statistics]:
    """The source's own statistics of these features, as far as it has them."""
    path = meta.root / "meta" / "stats.json"
    stored = read_json(path) if keys and path.is_file() else {}
    with reading(path):
        return {key: {name: np.array(value) for name, value in stored[key].items()} for key in keys if stored.get(key)}


def _read_episodes(path: Path) -> dict[int, EpisodeRecord]:
    lines = read_json_lines(path) if path.suffix else _read_episode_tables(path)
    records: dict[int, EpisodeRecord] = {}
    with reading(path):
        for line in lines:
            index, tasks = int(line["episode_index"]), line.get("tasks") or ()
            if index in records:
                raise DatasetError(f"{path} lists episode {index} twice.\nRemove one of the two entries.")
            texts = (tasks,) if isinstance(tasks, str) else tuple(map(str, tasks))
            records[index] = EpisodeRecord(index, int(line["length"]), texts, line)
    if not records:
        raise DatasetError(f"{path} lists no episode.\nThe recording or the download did not finish.")
    return dict(sorted(records.items()))


def _read_episode_tables(folder: Path) -> list[dict[str, Any]]:
    lines = []
    for path in sorted(folder.glob("*/*.parquet")):
        with reading(path), pq.ParquetFile(path) as file:
            columns = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
            lines += file.read(columns).to_pylist()
    return lines


def _read_tasks(path: Path) -> dict[int, str]:
    with reading(path):
        lines = read_json_lines(path) if path.suffix == ".jsonl" else pq.ParquetFile(path).read().to_pylist()
        # pandas stores the text as the table's index, which may have no name.
        return {
            int(line["task_index"]): str(line["task"] if "task" in line else line["__index_level_0__"])
            for line in lines
        }
