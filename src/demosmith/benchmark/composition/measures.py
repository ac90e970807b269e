"""The mean length and travel of each task's demonstrations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demosmith.benchmark.composition.demos import known_task
from demosmith.benchmark.files import expecting, read_json, read_json_lines
from demosmith.benchmark.protocols import PROTOCOLS


@dataclass(frozen=True)
class Measures:
    """In steps and metres. `hands` is both hands' travel relative to the base."""

    length: float
    base: float
    hands: float
    timeout: int
    demos: int | None = None


def read_task_lines(path: Path, tasks: Sequence[str]) -> dict[str, Measures]:
    """The evaluator's `task.jsonl`."""
    measures = {}
    for number, line in read_json_lines(path):
        place = f"{path}, line {number}"
        with expecting(place, "a line of task.jsonl, with task_name, length and the distances"):
            length = _positive(line["length"])
            hands = _positive(line["left_eef_displacement"] + line["right_eef_displacement"])
            timeout = int(PROTOCOLS[2026].step_cap * length)
            measures[known_task(line["task_name"], tasks, place)] = Measures(
                length, _positive(line["distance_traveled"]), hands, timeout, int(line["num_episodes"])
            )
    return measures


def read_study_table(path: Path, tasks: Sequence[str]) -> tuple[dict[str, Measures], dict[str, str]]:
    """Of the published study's `tasks.json`, only what no file of the checkout gives: measures, and scenes.

    Its lengths are rounded, so its timeouts are taken too: they cannot be worked out from those.
    """
    with expecting(path, "the study's tasks.json: a list with id, steps, dist, eef and timeout"):
        rows = {known_task(row["id"], tasks, path): row for row in read_json(path)}
        measures = {
            task: Measures(_positive(row["steps"]), _positive(row["dist"]), _positive(row["eef"]), int(row["timeout"]))
            for task, row in rows.items()
        }
        return measures, {task: str(row["scene"]) for task, row in rows.items() if row.get("scene")}


def _positive(value: Any) -> float:
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{value} is not a length")
    return float(value)
