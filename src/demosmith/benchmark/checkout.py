"""Where things are in a BEHAVIOR-1K checkout, and each year's goals."""

from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from demosmith.benchmark.files import expecting, read_json
from demosmith.benchmark.goals import Goal, read_goals
from demosmith.benchmark.results import Result, read_result
from demosmith.errors import BenchmarkError

TASK_LIST = "docs/challenge/task_data.json"
SUBMISSIONS = "docs/challenge_submissions"
DEFINITIONS = "bddl3/bddl/activity_definitions"
ROBOT = "OmniGibson/omnigibson/eval/r1pro.yaml"
# The release of `bddl` whose goals the 2025 challenge was scored with.
RELEASE_OF_2025 = "3.6.0"


class GoalRelease(NamedTuple):
    folder: Path
    name: str


class Checkout:
    """`entries` maps each task to its entry on the website, in the order of the task indices."""

    def __init__(self, root: Path) -> None:
        if not (root / TASK_LIST).is_file():
            raise BenchmarkError(
                f"{root} is not a BEHAVIOR-1K checkout: it has no {TASK_LIST}.\n"
                "Give the top folder of a clone of StanfordVL/BEHAVIOR-1K."
            )
        self.root = root
        self.entries: dict[str, dict[str, Any]] = {}
        with expecting(root / TASK_LIST, 'like {"tasks": [{"id": …, "duration": …}]}'):
            for entry in read_json(root / TASK_LIST)["tasks"]:
                seconds = entry.get("duration")
                self.entries[str(entry["id"])] = entry | {"duration": seconds and float(seconds)}
            if not self.entries:
                raise ValueError("it lists no task")
        self.tasks = list(self.entries)

    def spellings(self) -> dict[int, list[str]]:
        """Each task's number → its name, its title and its sentence."""
        return {
            number: [str(entry[key]) for key in ("id", "name", "instruction") if entry.get(key)]
            for number, entry in enumerate(self.entries.values())
        }

    def submissions(self) -> list[Result]:
        """The published ones that list rollouts."""
        results = map(read_result, sorted((self.root / SUBMISSIONS).glob("[!.]*.json")))
        return [result for result in results if result.by_task]


def goals_in(folder: Path, tasks: Sequence[str]) -> dict[str, Goal]:
    """`folder` is `activity_definitions`, or a checkout or package that holds it."""
    candidates = [folder / inner for inner in (DEFINITIONS, "bddl/activity_definitions", "activity_definitions")]
    folder = next(filter(Path.is_dir, candidates), folder)
    return read_goals([folder / task / "problem0.bddl" for task in tasks])


def goals_of_2025(folder: Path | None) -> GoalRelease | None:
    """The given folder, or else the installed `bddl` package if it is the release of 2025."""
    if folder:
        return GoalRelease(folder, folder.resolve().name)
    package = next(iter(distributions(name="bddl")), None)
    if package is None or package.version != RELEASE_OF_2025:
        return None
    return GoalRelease(Path(str(package.locate_file("bddl"))), f"the bddl {RELEASE_OF_2025} package")
