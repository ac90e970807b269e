"""The order of the trials, which names no policy; and the key, which does."""

import hashlib
import itertools
import secrets
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import Field

from demosmith.errors import UsageError
from demosmith.evaluation.trials.protocol import TrialProtocol
from demosmith.evaluation.trials.stored import StoredModel

SCHEDULE_FILE = "schedule.json"
# No vowels or digits, so that no code is a word, or becomes a number or a date in a spreadsheet.
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 4
SEED_BITS = 128
Stored = TypeVar("Stored", bound=StoredModel)


class Trial(StoredModel):
    """Every policy meets each `start` position once. No two trials share a code, so a code reveals nothing."""

    number: int = Field(alias="number")
    code: str = Field(alias="code")
    task: str = Field(alias="task")
    condition: str = Field(alias="condition")
    start: int = Field(alias="start")


class Schedule(StoredModel, extra="ignore"):
    steps: dict[str, list[str]] = Field(alias="steps")
    trials: list[Trial] = Field(alias="trials")

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:16]


class UnblindingKey(StoredModel):
    """The `seed` is kept here because, with the protocol, it would unblind the schedule."""

    schedule_digest: str = Field(alias="schedule")
    seed: int | float = Field(alias="seed")  # a JSON tool may have rounded it
    policies: list[str] = Field(alias="policies")
    policy_by_code: dict[str, str] = Field(alias="codes")


def draw_schedule(protocol: TrialProtocol, seed: int | None = None) -> tuple[Schedule, UnblindingKey]:
    """The policies take turns at each start, and go first equally often. With no `seed`, a secret one is drawn."""
    if seed is None:
        seed = secrets.randbits(SEED_BITS)
    # Another protocol gets other codes, so that the sheet of one experiment cannot pass for another's.
    rng = np.random.default_rng([seed, *hashlib.sha256(protocol.model_dump_json().encode()).digest()])
    codes = map(_code, rng.permutation(len(_LETTERS) ** _CODE_LENGTH).tolist())
    trials = []
    policies = {}
    for task, condition in itertools.product(protocol.tasks, protocol.conditions):
        for start, order in enumerate(_latin_square_rows(rng, len(protocol.policies), protocol.trials), 1):
            for policy in order:
                code = next(codes)
                policies[code] = protocol.policies[policy]
                trials.append(Trial(number=len(policies), code=code, task=task.name, condition=condition, start=start))
    schedule = Schedule(steps={task.name: task.steps for task in protocol.tasks}, trials=trials)
    return schedule, UnblindingKey(schedule=schedule.digest, seed=seed, policies=protocol.policies, codes=policies)


def _latin_square_rows(rng: np.random.Generator, size: int, count: int) -> list[list[int]]:
    """`count` rows of random cyclic Latin squares, shuffled."""
    first_rows = [rng.permutation(size) for _ in range(0, count, size)]
    return [np.roll(first_rows[row // size], row % size).tolist() for row in rng.permutation(count)]


def _code(number: int) -> str:
    return "".join(_LETTERS[digit] for digit in np.unravel_index(number, [len(_LETTERS)] * _CODE_LENGTH))


def is_code(text: str) -> bool:
    return len(text) == _CODE_LENGTH and set(text) <= set(_LETTERS)


def read_schedule(folder: Path) -> Schedule:
    return _read(folder / SCHEDULE_FILE, Schedule, "Give the folder that `demosmith trials plan` wrote.")


def read_key(path: Path, schedule: Schedule) -> UnblindingKey:
    key = _read(path, UnblindingKey, "Give the key that `demosmith trials plan` wrote, with --key.")
    if key.schedule_digest != schedule.digest:
        raise UsageError(f"{path} is the key of another schedule.\nGive this one's, with --key.")
    if any(key.policy_by_code.get(trial.code) not in key.policies for trial in schedule.trials):
        raise UsageError(f"{path} does not give every trial one of its `policies`.\nRestore it as it was written.")
    return key


def _read(path: Path, schema: type[Stored], remedy: str) -> Stored:
    try:
        return schema.from_json(path.read_bytes(), path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.\n{remedy}") from error
    except ValueError as error:
        raise UsageError(f"{path} is damaged, or is another kind of file.\n{remedy}") from error
