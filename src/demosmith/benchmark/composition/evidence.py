"""All that the study reads, and the name of the file that each part came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from demosmith.benchmark.checkout import DEFINITIONS, ROBOT, SUBMISSIONS, TASK_LIST, Checkout, goals_in, goals_of_2025
from demosmith.benchmark.composition.demos import Skills, read_instructions, read_layout, read_lengths, read_skills
from demosmith.benchmark.composition.measures import Measures, read_study_table, read_task_lines
from demosmith.benchmark.composition.parts import Need
from demosmith.benchmark.files import expecting
from demosmith.benchmark.goals import Goal
from demosmith.benchmark.protocols import PROTOCOLS
from demosmith.benchmark.results import Result, read_result
from demosmith.benchmark.scoring import Score, check_denominators, score
from demosmith.errors import BenchmarkError
from demosmith.files.yaml_files import load_yaml

TASK_LINES = "2026-challenge-task-instances/metadata/task.jsonl"
STUDY_TABLE = "composition-study/tasks.json"
DEMOS = ("2026-challenge-demos", "2025-challenge-demos")
_CLONE = "It is in a clone of StanfordVL/BEHAVIOR-1K."
_HUB = "Download it from the challenge's demonstration dataset, and give its folder with --demos."
NEEDS = {
    "measures": Need(
        TASK_LINES,
        "lengths and distances",
        "Download the challenge's task instances, and give the file with --task-metadata. The published study's "
        "tasks.json will also do.",
    ),
    "counts": Need(
        TASK_LINES,
        "the number of demonstrations, frames and hours",
        "Download the challenge's task instances, and give the file with --task-metadata.",
    ),
    "scenes": Need(
        STUDY_TABLE, "each task's scene", "It is tasks.json of the published study; give it with --task-metadata."
    ),
    "lengths": Need("meta/episodes/", "the spread of episode lengths, and very short episodes", _HUB),
    "skills": Need("annotations/", "skill counts", _HUB),
    "instructions": Need("meta/tasks.jsonl", "the instructions that the website lacks", _HUB),
    "results": Need(f"{SUBMISSIONS}/", "everything about the 2025 results", _CLONE),
    "robot": Need(ROBOT, "the controllers and the grasping mode", _CLONE),
    "goals_2025": Need(
        "the 2025 goals",
        "the tasks whose goal has changed since",
        "Run `pip install bddl==3.6.0`, or give their folder with --goals-2025.",
    ),
}


@dataclass(frozen=True)
class Evidence:
    """`sources` names the file behind each field. `goals_2025` fall back on the checkout's, if there are no others."""

    entries: Mapping[str, Mapping[str, Any]]
    goals: Mapping[str, Goal]
    goals_2025: Mapping[str, Goal]
    has_goals_2025: bool
    results: Sequence[Result]
    measures: Mapping[str, Measures]
    scenes: Mapping[str, str]
    lengths: Mapping[str, Sequence[int]]
    instructions: Mapping[str, str]
    skills: Skills | None
    layout: Mapping[str, Any] | None
    robot: Mapping[str, Any] | None
    sources: Mapping[str, str]

    @property
    def tasks(self) -> list[str]:
        return list(self.entries)

    @property
    def carried(self) -> list[str]:
        return self.tasks[: PROTOCOLS[2025].tasks]

    @property
    def new(self) -> list[str]:
        return self.tasks[PROTOCOLS[2025].tasks :]

    @cached_property
    def official(self) -> list[Score]:
        return [score(result, tasks=self.carried) for result in self.results]

    @cached_property
    def scores(self) -> dict[str, list[float]]:
        """Task → the Q of every rollout that anyone ran."""
        pooled = {task: [q for result in self.results for q in result.scores(task)] for task in self.carried}
        return {task: scores for task, scores in pooled.items() if scores}

    @cached_property
    def task_q(self) -> dict[str, list[float]]:
        """Task → its official Q in each submission that ran it."""
        count = PROTOCOLS[2025].instances
        return {
            task: [sum(result.scores(task)) / count for result in self.results if task in result.by_task]
            for task in self.scores
        }

    @cached_property
    def mean_q(self) -> dict[str, float]:
        return {task: float(np.mean(scores)) for task, scores in self.scores.items()}

    @cached_property
    def denominators_2025(self) -> dict[str, int]:
        """Of the tasks whose scores fit their goal."""
        found = {task: self.goals_2025[task].denominator_for(scores) for task, scores in self.scores.items()}
        return {task: denominator for task, denominator in found.items() if denominator}

    @cached_property
    def denominators(self) -> dict[str, int]:
        """Of the current goals. Where the scene decides, the value that rollouts imply, or else the least."""
        return {
            task: goal.denominator or goal.denominator_for(self.scores.get(task, ())) or min(goal.sizes, default=0)
            for task, goal in self.goals.items()
        }

    @cached_property
    def demos(self) -> dict[str, int]:
        """Task → its number of demonstrations, if that is known for every task."""
        counts = {
            task: len(self.lengths.get(task, ())) or (task in self.measures and self.measures[task].demos) or 0
            for task in self.tasks
        }
        return counts if all(counts.values()) else {}

    @property
    def frames(self) -> float | None:
        if not self.demos:
            return None
        return sum(
            sum(self.lengths[t]) if t in self.lengths else self.measures[t].length * n for t, n in self.demos.items()
        )

    def source(self, *parts: str) -> list[str]:
        return [self.sources[part] for part in parts if part in self.sources]


def gather(root: Path, task_metadata: Sequence[Path], demos: Path | None, folder_2025: Path | None) -> Evidence:
    checkout = Checkout(root)
    tasks = checkout.tasks
    sources = {"entries": TASK_LIST, "goals": DEFINITIONS, "results": SUBMISSIONS, "robot": ROBOT}

    def note(part: str, path: Path) -> None:
        """By its place in the checkout, or its name alone: the page may be published."""
        name = (
            path.relative_to(root).as_posix()
            if path.is_relative_to(root) and ".." not in path.relative_to(root).parts
            else "/".join(path.parts[-2:] if "meta" in path.parts[-2:] else path.parts[-1:])
        )
        sources[part] = f"{sources[part]}, {name}" if part in sources else name

    measures: dict[str, Measures] = {}
    scenes: dict[str, str] = {}
    files = [*task_metadata, *(root / name for name in (TASK_LINES, STUDY_TABLE) if (root / name).is_file())]
    # The evaluator's own figures come first, and the study's rounded ones only fill gaps.
    for path in sorted(files, key=lambda path: path.suffix != ".jsonl"):
        own, places = (read_task_lines(path, tasks), {}) if path.suffix == ".jsonl" else read_study_table(path, tasks)
        for part, new, known in (("measures", own, measures), ("scenes", places, scenes)):
            if new.keys() - known.keys():
                note(part, path)
        measures = own | measures
        scenes = places | scenes

    if demos and not demos.is_dir():
        raise BenchmarkError(
            f"{demos} is not a folder.\nGive the one that holds the demonstrations' meta/ and annotations/."
        )
    found: dict[str, Any] = {}
    for folder in [demos] if demos else [root / name for name in DEMOS]:
        texts = folder / "meta" / "tasks.jsonl"
        readers = {
            "lengths": ("meta/episodes", lambda f=folder: read_lengths(f, tasks)),
            "instructions": ("meta/tasks.jsonl", lambda t=texts: t.is_file() and read_instructions(t, tasks)),
            "skills": ("annotations", lambda f=folder: read_skills(f)),
            "layout": ("meta/info.json", lambda f=folder: read_layout(f)),
        }
        for part, (name, read) in readers.items():
            if part not in found and (content := read()):  # type: ignore[no-untyped-call]
                found[part] = content
                note(part, folder / name)

    goals = goals_in(root, tasks)
    older = goals_of_2025(folder_2025)
    sources["goals_2025"] = older[1] if older else DEFINITIONS
    goals_2025 = goals_in(older[0], tasks[: PROTOCOLS[2025].tasks]) if older else goals
    results = [
        r
        for r in map(read_result, sorted((root / SUBMISSIONS).glob("[!.]*.json")))
        if r.protocol.year == 2025 and r.by_task
    ]
    for result in results if older else ():
        check_denominators(result, goals_2025)
    return Evidence(
        checkout.entries,
        goals,
        goals_2025,
        bool(older),
        results,
        measures,
        scenes,
        found.get("lengths", {}),
        found.get("instructions", {}),
        found.get("skills"),
        found.get("layout"),
        _read_robot(root / ROBOT),
        sources,
    )


def _read_robot(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    config = load_yaml(path, BenchmarkError)
    with expecting(path, "the evaluator's robot configuration"):
        return {
            "model": str(config["model"]),
            "grasping": str(config["grasping_mode"]),
            "cameras": list(config.get("eval", {}).get("camera_sensor_names", ())),
            "modes": {
                part: str(c.get("motor_type") or c.get("mode"))
                for part, c in config["controller_config"].items()
                if c.keys() & {"motor_type", "mode"}
            },
        }
