"""Read a submission file, or a folder of rollout results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from demosmith.benchmark.files import expecting, read_json
from demosmith.benchmark.goals import fits
from demosmith.benchmark.protocols import PROTOCOLS, ChallengeProtocol
from demosmith.errors import BenchmarkError, some_of

TIEBREAKERS = ("time_score", "base_distance_score", "left_distance_score", "right_distance_score")
MAX_DENOMINATOR = 200
# Added to a JSON key that is repeated.
_REPEAT = "\0"
_SUBMISSION = "a submission, with overall_scores and per_rollout_scores"
_ROLLOUT = "a rollout's result, with q_score.final"


@dataclass(frozen=True)
class Rollout:
    """`place` says where it is written, for messages."""

    task: str
    instance: int
    attempt: int
    q: float
    tiebreakers: Mapping[str, float]
    place: str


@dataclass(frozen=True)
class Result:
    """A submission or a folder of rollouts. `listed` has the tasks that it names, and `stated` its overall scores.

    `unreadable` names the files that are empty or cut short, as a crash leaves them.
    """

    path: Path
    protocol: ChallengeProtocol
    rollouts: Sequence[Rollout]
    testset: str | None
    team: str = ""
    affiliation: str = ""
    track: str = ""
    listed: Sequence[str] = ()
    stated: Mapping[str, float] = field(default_factory=dict)
    has_rollouts: bool = True
    unreadable: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        names = some_of(self.unreadable, 20)
        return [f"Empty or cut short, and so counted as not run: {names}."] if self.unreadable else []

    @cached_property
    def by_task(self) -> dict[str, dict[int, Rollout]]:
        """The tasks that were run. An instance counts once, by its first attempt and never by its best."""
        tasks: dict[str, dict[int, Rollout]] = defaultdict(dict)
        for rollout in sorted(self.rollouts, key=lambda rollout: rollout.attempt):
            tasks[rollout.task].setdefault(rollout.instance, rollout)
        return dict(tasks)

    def scores(self, task: str, instances: Sequence[int] = ()) -> list[float]:
        """The Q of each of these instances, or of all that were run."""
        rollouts = self.by_task.get(task, {})
        return [rollouts[instance].q for instance in instances or rollouts]


def read_result(path: Path, year: int | None = None) -> Result:
    if year is not None and year not in PROTOCOLS:
        raise BenchmarkError(f"there is no protocol for {year}.\nChoose one of: {', '.join(map(str, PROTOCOLS))}.")
    if path.is_dir():
        return _read_rollouts(path, sorted(path.rglob("[!.]*.json")), year)
    content = read_json(path, object_pairs_hook=_keeping_repeats)
    if isinstance(content, dict) and "q_score" in content and "overall_scores" not in content:
        return _read_rollouts(path, [path], year)
    with expecting(path, _SUBMISSION):
        return _submission(path, content, year)


def _submission(path: Path, content: Mapping[str, Any], year: int | None) -> Result:
    stated = {name: float(value) for name, value in content["overall_scores"].items()}
    _check_range(stated["q_score"], f"{path}, overall_scores")
    per_rollout = content.get("per_rollout_scores") or {}
    keys = per_rollout.get("q_score") or (content.get("per_task_scores") or {}).get("q_score", ())
    listed = list(dict.fromkeys(key.rstrip(_REPEAT) for key in keys))
    rollouts = list(_listed_rollouts(path, per_rollout))
    testset = _testset_of({rollout.instance for rollout in rollouts})
    is_dated_2026 = str(content.get("date")).startswith("2026")
    is_2026 = testset or len(listed) > PROTOCOLS[2025].tasks or (not listed and is_dated_2026)
    protocol = PROTOCOLS[year or (2026 if is_2026 else 2025)]
    testset = content.get("testset") or testset
    team, affiliation, track = (str(content.get(name) or "") for name in ("team", "affiliation", "track"))
    has_rollouts = "q_score" in per_rollout
    return Result(path, protocol, rollouts, testset, team, affiliation, track, listed, stated, has_rollouts)


def _listed_rollouts(path: Path, per_rollout: Mapping[str, Any]) -> Iterator[Rollout]:
    for task, scores in per_rollout.get("q_score", {}).items():
        for key, q in scores.items():
            place = f"{path}, task {task.rstrip(_REPEAT)}, rollout {key.rstrip(_REPEAT)}"
            with expecting(place, 'keyed like "301_0", and a number'):
                instance, attempt = map(int, key.rstrip(_REPEAT).split("_"))
                names = [name for name in TIEBREAKERS if key in per_rollout.get(name, {}).get(task, {})]
                ties = {name: float(per_rollout[name][task][key]) for name in names}
                yield Rollout(task.rstrip(_REPEAT), instance, attempt, _check_q(q, place), ties, place)


def _read_rollouts(path: Path, files: Sequence[Path], year: int | None) -> Result:
    if not files:
        raise BenchmarkError(
            f"{path} holds no .json file.\nGive a submission file, or the folder of the rollouts' results."
        )
    contents = {file: content for file in files if (content := _whole_or_none(file)) not in (None, {})}
    unreadable = [file for file in files if file not in contents]
    ids = {file: _rollout_id(file, content) for file, content in contents.items()}
    first_id = min(PROTOCOLS[2026].first_ids.values())
    is_2026 = any("instance_id" in contents[file] or instance >= first_id for file, (_, instance, _) in ids.items())
    crashed = [int(number) for file in unreadable for number in re.findall(r"_(\d+)_\d+$", file.stem)]
    is_2026 |= any(instance >= first_id for instance in crashed)
    protocol = PROTOCOLS[year or (2026 if is_2026 else 2025)]
    rollouts = []
    for file, content in contents.items():
        with expecting(file, _ROLLOUT):
            distances = content.get("normalized_agent_distance", {})
            ties = {f"{part}_distance_score": float(value) for part, value in distances.items()}
            if time := content.get("time", {}).get("normalized_time"):
                ties["time_score"] = protocol.time_score(time)
            rollouts.append(Rollout(*ids[file], _check_q(content["q_score"]["final"], str(file)), ties, str(file)))
    names = [file.relative_to(path).as_posix() if path.is_dir() else file.name for file in unreadable]
    testset = _testset_of({*crashed, *(rollout.instance for rollout in rollouts)})
    return Result(path, protocol, rollouts, testset, team=path.resolve().name, unreadable=names)


def _whole_or_none(file: Path) -> Any:
    with suppress(BenchmarkError):
        return read_json(file)
    return None


def _rollout_id(file: Path, content: Any) -> tuple[str, int, int]:
    """A rollout's task, instance and attempt: from the file's content, or else from its name."""
    if isinstance(content, dict) and "overall_scores" in content:
        raise BenchmarkError(
            f"{file} is a whole submission, in a folder of rollouts.\nGive that file itself, or move it away."
        )
    with expecting(file, f"{_ROLLOUT}, and named <task>_<instance>_<rollout>.json"):
        if content.keys() >= {"task", "instance_id", "rollout_id"}:
            return str(content["task"]), int(content["instance_id"]), int(content["rollout_id"])
        task, instance, attempt = file.stem.rsplit("_", 2)
        return task, int(instance), int(attempt)


def _testset_of(instances: set[int]) -> str | None:
    """The test sets of 2026 that the instance ids belong to."""
    protocol = PROTOCOLS[2026]
    test_sets = {name: range(first, first + protocol.instances) for name, first in protocol.first_ids.items()}
    return " and ".join(name for name, ids in test_sets.items() if instances.intersection(ids)) or None


def _check_q(q: Any, place: str) -> float:
    _check_range(q, place)
    if not any(fits(q, denominator) for denominator in range(1, MAX_DENOMINATOR + 1)):
        raise BenchmarkError(
            f"{place}: Q is {q}, which fits no denominator up to {MAX_DENOMINATOR}.\n"
            "Q is a share of a goal's literals. Was it rounded, or averaged?"
        )
    return float(q)


def _check_range(q: Any, place: str) -> None:
    if type(q) not in (int, float) or not 0 <= q <= 1:
        raise BenchmarkError(f"{place}: Q is {q!r}.\nIt must be a number from 0 to 1.")


def _keeping_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would silently keep only the last of two rollouts with one key."""
    content: dict[str, Any] = {}
    for key, value in pairs:
        while key in content:
            key += _REPEAT
        content[key] = value
    return content
