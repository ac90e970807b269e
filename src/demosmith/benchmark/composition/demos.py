"""Read what the study needs from the demonstration dataset's `meta/` and `annotations/`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from demosmith.benchmark.files import check_task, expecting, read_json, read_json_lines
from demosmith.benchmark.protocols import ACTION_RATE
from demosmith.corpus.reading import reading
from demosmith.corpus.skills import behavior_segments
from demosmith.corpus.targets import colour_cameras

# In 2025, episode_index = 10,000 × task index + the episode's number in its task.
NUMBERS_PER_TASK = 10_000


@dataclass(frozen=True)
class SkillCounts:
    """`segments` and `frames` are by skill. `broken` counts the empty or reversed ranges."""

    files: int
    segments: Counter[str]
    frames: Counter[str]
    broken: int


@dataclass(frozen=True)
class DemoLayout:
    """`cameras` gives each colour camera's longest side."""

    fps: float
    action_values: int
    cameras: Mapping[str, int]


# What the organisers' evaluation wrapper sets.
OFFICIAL_LAYOUT = DemoLayout(ACTION_RATE, 23, {"head": 720, "left wrist": 480, "right wrist": 480})


def read_lengths(episodes: Path, tasks: Sequence[str]) -> dict[str, list[int]]:
    """Task → the length of each of its episodes, from `episodes.jsonl` or the folder `episodes`."""
    lengths = defaultdict(list)
    for place, row, chunk in _episode_rows(episodes):
        with expecting(place, "a list of episodes, each with episode_index and length"):
            named = [name for name in row.get("tasks") or () if name in tasks]
            index = row.get("task_index", int(row["episode_index"]) // NUMBERS_PER_TASK if chunk is None else chunk)
            lengths[named[0] if named else tasks[index]].append(int(row["length"]))
    return dict(lengths)


def _episode_rows(episodes: Path) -> Iterator[tuple[object, Mapping[str, Any], int | None]]:
    """Each episode's place for messages, its metadata, and the number of its chunk if it is in one."""
    if (lines := episodes.with_suffix(".jsonl")).is_file():
        yield from ((place, row, None) for place, row in read_json_lines(lines))
        return
    for path in sorted(episodes.glob("chunk-*/*.parquet")):
        with reading(path), pq.ParquetFile(path) as file:
            wanted = {"episode_index", "length", "tasks", "task_index"} & set(file.schema_arrow.names)
            rows = file.read(list(wanted)).to_pylist()
            chunk = int(re.sub(r"\D", "", path.parent.name))
        yield from ((path, row, chunk) for row in rows)


def read_instructions(path: Path, tasks: Sequence[str]) -> dict[str, str]:
    instructions = {}
    for place, line in read_json_lines(path) if path.is_file() else ():
        with expecting(place, "an object with task_index, task_name and task"):
            name = line.get("task_name") or tasks[line["task_index"]]
            instructions[check_task(name, tasks, place)] = str(line["task"])
    return instructions


def read_skills(annotations: Path) -> SkillCounts | None:
    files = sorted(annotations.glob("*/[!.]*.json"))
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
    return SkillCounts(len(files), segments, frames, broken) if segments else None


def read_layout(path: Path) -> DemoLayout | None:
    if not path.is_file():
        return None
    with expecting(path, "a LeRobot info.json"):
        info = read_json(path)
        cameras = {key: int(max(info["features"][key]["shape"])) for key in colour_cameras(info["features"])}
        return DemoLayout(float(info["fps"]), int(info["features"]["action"]["shape"][0]), cameras)
