"""The order of the trials, which names no policy; and the key, which does."""

import hashlib
import itertools
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from demosmith.errors import UsageError
from demosmith.evaluation.trials.protocol import Protocol
from demosmith.files.versions import check_version

FORMAT_VERSION = 1
SCHEDULE_FILE = "schedule.json"
# No vowels or digits, so that no code is a word, or becomes a number or a date in a spreadsheet.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 4
SEED_BITS = 128
Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Trial:
    """Every policy meets each `start` position once. The code is this trial's alone, so it gives nothing away."""

    number: int
    code: str
    task: str
    condition: str
    start: int


@dataclass(frozen=True)
class Schedule:
    steps: Mapping[str, Sequence[str]]
    trials: Sequence[Trial]

    @property
    def digest(self) -> str:
        return hashlib.sha256(to_json(self).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Key:
    """`codes` gives each trial's policy. The `seed` is here, since with the protocol it would unblind."""

    schedule: str
    seed: int
    policies: Sequence[str]
    codes: Mapping[str, str]


def draw_schedule(protocol: Protocol, seed: int | None = None) -> tuple[Schedule, Key]:
    """The policies take turns at each start, and go first equally often. With no `seed`, a secret one is drawn."""
    if seed is None:
        seed = secrets.randbits(SEED_BITS)
    # Another protocol gets other codes, so that the sheet of one experiment cannot pass for another's.
    rng = np.random.default_rng([seed, *hashlib.sha256(protocol.model_dump_json().encode()).digest()])
    count = len(protocol.policies)
    trials = []
    policies = {}
    numbers = iter(rng.permutation(len(_LETTERS) ** _CODE_LENGTH).tolist())
    for task, condition in itertools.product(protocol.tasks, protocol.conditions):
        squares = [
            (order, shift)
            for _ in range(0, protocol.trials, count)
            for order in [rng.permutation(count)]
            for shift in range(count)
        ]
        for start, row in enumerate(rng.permutation(protocol.trials).tolist(), 1):
            for policy in np.roll(*squares[row]).tolist():
                code = "".join(
                    _LETTERS[digit] for digit in np.unravel_index(next(numbers), [len(_LETTERS)] * _CODE_LENGTH)
                )
                policies[code] = protocol.policies[policy]
                trials.append(Trial(len(policies), code, task.name, condition, start))
    schedule = Schedule({task.name: task.steps for task in protocol.tasks}, trials)
    return schedule, Key(schedule.digest, seed, protocol.policies, policies)


def is_code(text: str) -> bool:
    return len(text) == _CODE_LENGTH and set(text) <= set(_LETTERS)


def to_json(stored: Schedule | Key) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **asdict(stored)}, indent=1, ensure_ascii=False) + "\n"


def read_schedule(folder: Path) -> Schedule:
    return _read(
        folder / SCHEDULE_FILE,
        lambda stored: Schedule(stored["steps"], [Trial(**trial) for trial in stored["trials"]]),
        "Give the folder that `demosmith trials plan` wrote.",
    )


def read_key(path: Path, schedule: Schedule) -> Key:
    key = _read(path, lambda stored: Key(**stored), "Give the key that `demosmith trials plan` wrote, with --key.")
    if key.schedule != schedule.digest:
        raise UsageError(f"{path} is the key of another schedule.\nGive this one's, with --key.")
    if not isinstance(key.codes, dict) or any(key.codes.get(t.code) not in key.policies for t in schedule.trials):
        raise UsageError(f"{path} does not give every trial one of its `policies`.\nRestore it as it was written.")
    return key


def _read(path: Path, make: Callable[[dict[str, Any]], Stored], remedy: str) -> Stored:
    try:
        stored = json.loads(path.read_bytes())
        check_version(path, stored.pop("format_version"), FORMAT_VERSION)
        return make(stored)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.\n{remedy}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is damaged, or is another kind of file.\n{remedy}") from error
