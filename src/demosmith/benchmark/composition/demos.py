"""Read what the study needs of the demonstration dataset: its `meta/` and `annotations/`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from demosmith.benchmark.files import expecting, read_json, read_json_lines
from demosmith.corpus.features import is_depth
from demosmith.corpus.reading import reading
from demosmith.corpus.skills import behavior_segments
from demosmith.errors import BenchmarkError, nearest

# In 2025 an episode's number is its task's index times this, plus its own.
NUMBERS_PER_TASK = 10_000


@dataclass(frozen=True)
class Skills:
    files: int
    segments: Counter[str]
    frames: Counter[str]
    broken: int


def read_lengths(folder: Path, tasks: Sequence[str]) -> dict[str, list[int]]:
    """Task → the length of each of its episodes."""
    lengths = defaultdict(list)
    for place, line, chunk in _episode_lines(folder / "meta"):
        with expecting(place, "a list of episodes, each with episode_index and length"):
            named = [name for name in line.get("tasks") or () if name in tasks]
            index = line.get("task_index", int(line["episode_index"]) // NUMBERS_PER_TASK if chunk is None else chunk)
            lengths[named[0] if named else tasks[index]].append(int(line["length"]))
    return dict(lengths)


def _episode_lines(meta: Path) -> Iterator[tuple[object, Mapping[str, Any], int | None]]:
    if (meta / "episodes.jsonl").is_file():
        yield from (
            (f"{meta / 'episodes.jsonl'}, line {n}", line, None) for n, line in read_json_lines(meta / "episodes.jsonl")
        )
        return
    for path in sorted(meta.glob("episodes/chunk-*/*.parquet")):
        with reading(path), pq.ParquetFile(path) as file:
            wanted = [
                name for name in ("episode_index", "length", "tasks", "task_index") if name in file.schema_arrow.names
            ]
            lines = file.read(wanted).to_pylist()
            chunk = int(re.sub(r"\D", "", path.parent.name))
        yield from ((path, line, chunk) for line in lines)


def read_instructions(path: Path, tasks: Sequence[str]) -> dict[str, str]:
    instructions = {}
    for number, line in read_json_lines(path):
        with expecting(f"{path}, line {number}", "an object with task_index, task_name and task"):
            name = line.get("task_name") or tasks[line["task_index"]]
            instructions[known_task(name, tasks, f"{path}, line {number}")] = str(line["task"])
    return instructions


def read_skills(folder: Path) -> Skills | None:
    files = sorted(folder.glob("annotations/*/[!.]*.json"))
    segments: Counter[str] = Counter()
    frames: Counter[str] = Counter()
    broken = 0
    for path in files:
        with expecting(path, "an annotation with a skill_annotation list"):
            for segment in behavior_segments(read_json(path)):
                if 0 <= segment.start < segment.stop:
                    segments[segment.skill] += 1
                    frames[segment.skill] += segment.stop - segment.start
                else:
                    broken += 1
    return Skills(len(files), segments, frames, broken) if segments else None


def read_layout(folder: Path) -> dict[str, Any] | None:
    """The frame rate, the width of the action, and each colour camera's longest side."""
    path = folder / "meta" / "info.json"
    if not path.is_file():
        return None
    with expecting(path, "a LeRobot info.json"):
        info = read_json(path)
        cameras = {
            key: f for key, f in info["features"].items() if f["dtype"] in ("video", "image") and not is_depth(key, f)
        }
        return {
            "fps": float(info["fps"]),
            "action_values": int(info["features"]["action"]["shape"][0]),
            "cameras": {key: int(max(f["shape"])) for key, f in cameras.items()},
        }


def known_task(name: str, tasks: Sequence[str], place: object) -> str:
    if name not in tasks:
        raise BenchmarkError(
            f"{place}: {name} is not one of the checkout's tasks.\nDid you mean: {nearest(str(name), tasks)}?"
        )
    return name
