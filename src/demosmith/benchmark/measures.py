"""Read the mean length and travel of each task's demonstrations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demosmith.benchmark.checkout import Checkout
from demosmith.benchmark.files import check_task, expecting, read_json, read_json_lines
from demosmith.benchmark.protocols import PROTOCOLS

TASK_LINES = "2026-challenge-task-instances/metadata/task.jsonl"
STUDY_TABLE = "composition-study/tasks.json"


@dataclass(frozen=True)
class TaskMeasures:
    """`length` and `timeout` are in steps. `base` is travel in metres, and `hands` is both hands' relative to it."""

    length: float
    base: float
    hands: float
    timeout: int
    demos: int | None = None


@dataclass(frozen=True)
class TaskMetadata:
    """By task. `files` has those that gave the `measures`, and the `scenes`."""

    measures: Mapping[str, TaskMeasures]
    scenes: Mapping[str, str]
    files: Mapping[str, Sequence[Path]]


def read_task_metadata(checkout: Checkout, given: Sequence[Path] = ()) -> TaskMetadata:
    """The evaluator's figures win, and the study's rounded ones fill gaps."""
    usual = [checkout.root / name for name in (TASK_LINES, STUDY_TABLE)]
    merged: dict[str, dict[str, Any]] = {"measures": {}, "scenes": {}}
    files: dict[str, list[Path]] = {}
    for path in sorted([*given, *filter(Path.is_file, usual)], key=lambda path: path.suffix != ".jsonl"):
        read = _read_task_lines if path.suffix == ".jsonl" else _read_study_table
        for name, by_task in read(path, checkout.tasks).items():
            if by_task.keys() - merged[name].keys():
                files.setdefault(name, []).append(path)
            merged[name] = by_task | merged[name]
    return TaskMetadata(merged["measures"], merged["scenes"], files)


def _read_task_lines(path: Path, tasks: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The `measures` of each task in the evaluator's `task.jsonl`."""
    measures = {}
    for place, line in read_json_lines(path):
        with expecting(place, "a line of task.jsonl, with task_name, length and the distances"):
            task = check_task(line["task_name"], tasks, place)
            length = _positive(line["length"])
            base = _positive(line["distance_traveled"])
            hands = _positive(line["left_eef_displacement"] + line["right_eef_displacement"])
            timeout = int(PROTOCOLS[2026].step_cap * length)
            measures[task] = TaskMeasures(length, base, hands, timeout, int(line["num_episodes"]))
    return {"measures": measures}


def _read_study_table(path: Path, tasks: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The `measures` and `scenes` in the published study's `tasks.json`."""
    with expecting(path, "the study's tasks.json: a list with id, steps, dist, eef and timeout"):
        rows = {check_task(row["id"], tasks, path): row for row in read_json(path)}
        measures = {}
        for task, row in rows.items():
            length, base, hands = (_positive(row[key]) for key in ("steps", "dist", "eef"))
            # The lengths are rounded, so the timeout cannot be worked out from them.
            measures[task] = TaskMeasures(length, base, hands, int(row["timeout"]))
        scenes = {task: str(row["scene"]) for task, row in rows.items() if row.get("scene")}
        return {"measures": measures, "scenes": scenes}


def _positive(value: Any) -> float:
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{value} is not a length")
    return float(value)
