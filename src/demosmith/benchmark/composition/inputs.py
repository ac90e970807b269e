"""Everything that the study reads, and the file that each input came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from demosmith.benchmark.checkout import DEFINITIONS, ROBOT, SUBMISSIONS, TASK_LIST, Checkout, goals_in, goals_of_2025
from demosmith.benchmark.composition import demos
from demosmith.benchmark.files import expecting
from demosmith.benchmark.goals import Goal
from demosmith.benchmark.measures import STUDY_TABLE, TASK_LINES, TaskMeasures, read_task_metadata
from demosmith.benchmark.protocols import PROTOCOLS
from demosmith.benchmark.results import Result
from demosmith.benchmark.scoring import Score, check_denominators, score_result
from demosmith.errors import BenchmarkError
from demosmith.files.yaml_files import load_yaml
from demosmith.method_fit.rules import Profile

DEMO_FOLDERS = ("2026-challenge-demos", "2025-challenge-demos")
BUILT_IN = "built in, from the evaluator"


@dataclass(frozen=True)
class MissingInput:
    """An absent `file`, what it `gives`, and `where` to get it."""

    file: str
    gives: str
    where: str


_CLONE = "It is in a clone of StanfordVL/BEHAVIOR-1K."
_HUB = "Download it from the challenge's demonstration dataset, and give its folder with --demos."
_INSTANCES = "Download the challenge's task instances, and give the file with --task-metadata."
_STUDY = "It is tasks.json of the published study; give it with --task-metadata."
_BDDL = "Run `pip install bddl==3.6.0`, or give their folder with --goals-2025."
MISSING_INPUTS = {
    "measures": MissingInput(
        TASK_LINES, "lengths and distances", f"{_INSTANCES} The published study's tasks.json will also do."
    ),
    "demo_counts": MissingInput(TASK_LINES, "the number of demonstrations, frames and hours", _INSTANCES),
    "scenes": MissingInput(STUDY_TABLE, "each task's scene", _STUDY),
    "lengths": MissingInput("meta/episodes/", "the spread of episode lengths, and very short episodes", _HUB),
    "skills": MissingInput("annotations/", "skill counts", _HUB),
    "instructions": MissingInput("meta/tasks.jsonl", "the instructions that the website lacks", _HUB),
    "scores": MissingInput(f"{SUBMISSIONS}/", "everything about the 2025 results", _CLONE),
    "robot": MissingInput(ROBOT, "the controllers and the grasping mode", _CLONE),
    "has_goals_2025": MissingInput("the 2025 goals", "the tasks whose goal has changed since", _BDDL),
}


@dataclass(frozen=True)
class StudyInputs:
    """The mappings are by task, except `sources`, which names the file behind each field.

    Without `has_goals_2025`, `goals_2025` holds the checkout's goals.
    """

    entries: Mapping[str, Mapping[str, Any]]
    goals: Mapping[str, Goal]
    goals_2025: Mapping[str, Goal]
    has_goals_2025: bool
    results: Sequence[Result]
    measures: Mapping[str, TaskMeasures]
    scenes: Mapping[str, str]
    lengths: Mapping[str, Sequence[int]]
    instructions: Mapping[str, str]
    skills: demos.SkillCounts | None
    layout: demos.DemoLayout
    robot: Mapping[str, Any] | None
    profiles: Sequence[Profile]
    sources: Mapping[str, str]

    @cached_property
    def carried_tasks(self) -> list[str]:
        return list(self.entries)[: PROTOCOLS[2025].tasks]

    @cached_property
    def new_tasks(self) -> list[str]:
        return list(self.entries)[PROTOCOLS[2025].tasks :]

    @cached_property
    def submissions(self) -> list[tuple[Result, Score]]:
        return [(result, score_result(result, tasks=self.carried_tasks)) for result in self.results]

    @cached_property
    def scores(self) -> dict[str, list[float]]:
        """Task → the Q of every rollout that anyone ran."""
        pooled = {task: [q for result in self.results for q in result.scores(task)] for task in self.carried_tasks}
        return {task: scores for task, scores in pooled.items() if scores}

    @cached_property
    def official_q(self) -> dict[str, list[float]]:
        """Task → its official Q in each submission that ran it."""
        count = PROTOCOLS[2025].instances
        return {
            task: [sum(result.scores(task)) / count for result in self.results if task in result.by_task]
            for task in self.scores
        }

    @cached_property
    def coverage(self) -> dict[str, int]:
        """Task → the number of submissions that ran it."""
        return {task: len(scores) for task, scores in self.official_q.items()}

    @cached_property
    def mean_q(self) -> dict[str, float]:
        return {task: float(np.mean(scores)) for task, scores in self.scores.items()}

    @cached_property
    def denominators_2025(self) -> dict[str, int]:
        """Task → its denominator in 2025. A task whose scores do not fit its goal is left out."""
        sizes = {task: self.goals_2025[task].denominator_for(scores) for task, scores in self.scores.items()}
        return {task: size for task, size in sizes.items() if size}

    @cached_property
    def denominators(self) -> dict[str, int]:
        """Task → today's denominator. If that depends on the scene, it is the least that fits the rollouts."""
        return {
            task: goal.denominator or goal.denominator_for(self.scores.get(task, ())) or min(goal.sizes, default=0)
            for task, goal in self.goals.items()
        }

    @cached_property
    def demo_counts(self) -> dict[str, int]:
        """Task → its number of demonstrations. Empty unless every task's is known."""
        stated = {task: measures.demos for task, measures in self.measures.items()}
        counts = {task: len(self.lengths.get(task, ())) or stated.get(task) or 0 for task in self.entries}
        return counts if all(counts.values()) else {}

    @property
    def frames(self) -> float:
        """The frames of all demonstrations, or 0 if their number is not known."""
        return sum(
            sum(self.lengths[task]) if task in self.lengths else self.measures[task].length * count
            for task, count in self.demo_counts.items()
        )


def read_inputs(
    root: Path, metadata: Sequence[Path], demo_folder: Path | None, folder_2025: Path | None, profiles: list[Profile]
) -> StudyInputs:
    checkout = Checkout(root)
    tasks = checkout.tasks
    reader = _InputReader(root, demo_folder)
    known = read_task_metadata(checkout, metadata)
    reader.sources |= {name: ", ".join(map(reader.public_name, paths)) for name, paths in known.files.items()}
    goals = goals_in(root, tasks)
    goals_2025 = goals
    results = [result for result in checkout.submissions() if result.protocol.year == 2025]
    if release := goals_of_2025(folder_2025):
        reader.sources["goals_2025"] = release.name
        goals_2025 = goals_in(release.folder, tasks[: PROTOCOLS[2025].tasks])
        for result in results:
            check_denominators(result, goals_2025)
    return StudyInputs(
        entries=checkout.entries,
        goals=goals,
        goals_2025=goals_2025,
        has_goals_2025=bool(release),
        results=results,
        measures=known.measures,
        scenes=known.scenes,
        lengths=reader.from_demos("lengths", "meta/episodes", partial(demos.read_lengths, tasks=tasks)),
        instructions=reader.from_demos(
            "instructions", "meta/tasks.jsonl", partial(demos.read_instructions, tasks=tasks)
        ),
        skills=reader.from_demos("skills", "annotations", demos.read_skills) or None,
        layout=reader.from_demos("layout", "meta/info.json", demos.read_layout) or demos.OFFICIAL_LAYOUT,
        robot=_read_robot(root / ROBOT) if (root / ROBOT).is_file() else None,
        profiles=profiles,
        sources=reader.sources,
    )


def _read_robot(path: Path) -> dict[str, Any]:
    """The robot's `model`, its `grasping` mode, and the control `modes` of its parts."""
    config = load_yaml(path, BenchmarkError)
    with expecting(path, "the evaluator's robot configuration"):
        modes = {
            part: str(controller.get("motor_type") or controller.get("mode"))
            for part, controller in config["controller_config"].items()
            if controller.keys() & {"motor_type", "mode"}
        }
        return {"model": str(config["model"]), "grasping": str(config["grasping_mode"]), "modes": modes}


class _InputReader:
    """Reads the inputs that may come from several files, and records in `sources` which files it used."""

    def __init__(self, root: Path, demo_folder: Path | None) -> None:
        if demo_folder and not demo_folder.is_dir():
            raise BenchmarkError(
                f"{demo_folder} is not a folder.\nGive the one that holds the demonstrations' meta/ and annotations/."
            )
        self._root = root
        self._demo_folders = [demo_folder] if demo_folder else [root / name for name in DEMO_FOLDERS]
        self.sources = {"entries": TASK_LIST, "goals": DEFINITIONS, "results": SUBMISSIONS, "robot": ROBOT}
        self.sources |= {"goals_2025": DEFINITIONS, "layout": BUILT_IN, "profiles": "the method profiles"}

    def from_demos(self, name: str, place: str, read: Callable[[Path], Any]) -> Any:
        """Read `place` in the first folder of demonstrations that has anything there."""
        for folder in self._demo_folders:
            if content := read(folder / place):
                self.sources[name] = self.public_name(folder / place)
                return content
        return {}

    def public_name(self, path: Path) -> str:
        """The page may be published, so it shows no folders outside the checkout."""
        if path.is_relative_to(self._root) and ".." not in path.relative_to(self._root).parts:
            return path.relative_to(self._root).as_posix()
        return f"meta/{path.name}" if path.parent.name == "meta" else path.name
