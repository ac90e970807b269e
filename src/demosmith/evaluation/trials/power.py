"""What a planned experiment can detect."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from demosmith.evaluation.significance import detectable_difference
from demosmith.evaluation.trials.analysis import family_size, scopes_of
from demosmith.evaluation.trials.protocol import Protocol


@dataclass(frozen=True)
class TrialsPlan:
    """The least differences in score that are found four times in five: overall, and on one task in one condition.

    None means that not even the largest would be.
    """

    folder: Path
    key: Path
    trials: int
    trials_a_policy: int
    detectable: float | None
    detectable_in_one_setting: float | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"folder": str(self.folder), "key": str(self.key)}


def plan_of(protocol: Protocol, folder: Path, key: Path) -> TrialsPlan:
    scopes = scopes_of([task.name for task in protocol.tasks], protocol.conditions)
    each = protocol.trials * len(protocol.tasks) * len(protocol.conditions)
    pairs = max(math.comb(len(protocol.policies), 2), 1)
    overall, finest = (
        detectable_difference(trials, family_size(scope, len(scopes), pairs))
        for trials, scope in ((each, scopes[0]), (protocol.trials, scopes[-1]))
    )
    return TrialsPlan(folder, key, each * len(protocol.policies), each, overall, finest)
