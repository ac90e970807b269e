"""The protocol of an experiment, as the user writes it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from demosmith.compat import Self
from demosmith.errors import UsageError
from demosmith.files.yaml_files import UserModel, read_yaml

MAX_TRIALS = 50_000
MAX_STEPS = 30


def _distinct(names: Sequence[str]) -> Sequence[str]:
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise ValueError("each needs a name of its own")
    return names


def _split_commas(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _tasks(value: Any) -> Any:
    """`name: [steps]` is short for `{name: ..., steps: [...]}`."""
    if not isinstance(value, dict):
        return value
    return [{"name": name, **(task if isinstance(task, dict) else {"steps": task})} for name, task in value.items()]


Names = Annotated[list[str], BeforeValidator(_split_commas), AfterValidator(_distinct), Field(min_length=1)]


class Task(UserModel):
    name: str
    steps: Annotated[list[str], BeforeValidator(_split_commas), Field(min_length=1, max_length=MAX_STEPS)]


class TrialProtocol(UserModel):
    """`trials` is per policy, task and condition."""

    policies: Names
    tasks: Annotated[list[Task], BeforeValidator(_tasks), Field(min_length=1)]
    conditions: Names = Field(default_factory=lambda: ["in domain"])
    trials: Annotated[int, Field(ge=1)] = 10

    @model_validator(mode="after")
    def _check(self) -> Self:
        _distinct([task.name for task in self.tasks])
        if len(self.policies) * len(self.tasks) * len(self.conditions) * self.trials > MAX_TRIALS:
            raise ValueError(f"it makes more than {MAX_TRIALS:,} trials, which is the limit")
        return self


def read_protocol(path: Path) -> TrialProtocol:
    return read_yaml(path, TrialProtocol, UsageError)
