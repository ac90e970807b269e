"""Where things are in a BEHAVIOR-1K checkout, and each year's goals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

from demosmith.benchmark.files import expecting, read_json
from demosmith.benchmark.goals import Goal, read_goals
from demosmith.errors import BenchmarkError

TASK_LIST = "docs/challenge/task_data.json"
SUBMISSIONS = "docs/challenge_submissions"
DEFINITIONS = "bddl3/bddl/activity_definitions"
ROBOT = "OmniGibson/omnigibson/eval/r1pro.yaml"
# The release of `bddl` whose goals the 2025 challenge was scored with.
RELEASE_OF_2025 = "3.6.0"


@dataclass(frozen=True)
class Checkout:
    root: Path

    def __post_init__(self) -> None:
        if not (self.root / TASK_LIST).is_file():
            raise BenchmarkError(
                f"{self.root} is not a BEHAVIOR-1K checkout: it has no {TASK_LIST}.\n"
                "Give the top folder of a clone of StanfordVL/BEHAVIOR-1K."
            )

    @cached_property
    def entries(self) -> dict[str, dict[str, Any]]:
        """Task → its entry on the website, in the order of the tasks' indices."""
        with expecting(self.root / TASK_LIST, 'like {"tasks": [{"id": …, "duration": …}]}'):
            tasks = read_json(self.root / TASK_LIST)["tasks"]
            if not tasks:
                raise ValueError("it lists no task")
            return {
                str(entry["id"]): {**entry, "duration": entry.get("duration") and float(entry["duration"])}
                for entry in tasks
            }

    @property
    def tasks(self) -> list[str]:
        return list(self.entries)


def goals_in(folder: Path, tasks: Sequence[str]) -> dict[str, Goal]:
    """`folder` is `activity_definitions`, or a checkout or package that holds it."""
    folder = next(
        (
            folder / inner
            for inner in (DEFINITIONS, "bddl/activity_definitions", "activity_definitions")
            if (folder / inner).is_dir()
        ),
        folder,
    )
    return read_goals([folder / task / "problem0.bddl" for task in tasks])


def goals_of_2025(folder: Path | None) -> tuple[Path, str] | None:
    """The folder that was given, or else the installed package's; and what to call it."""
    if folder:
        return folder, folder.resolve().name
    try:
        package = distribution("bddl")
    except PackageNotFoundError:
        return None
    return (
        (Path(str(package.locate_file("bddl"))), f"the bddl {RELEASE_OF_2025} package")
        if package.version == RELEASE_OF_2025
        else None
    )
