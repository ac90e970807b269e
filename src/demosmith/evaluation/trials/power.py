"""What a planned experiment can detect."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from demosmith.evaluation.significance import detectable_difference
from demosmith.evaluation.trials.analysis import family_size, scopes_of
from demosmith.evaluation.trials.protocol import TrialProtocol
from demosmith.files.display import Shown


@dataclass(frozen=True)
class TrialsPlan(Shown):
    """The least differences detected with 80% power, overall and in one task and condition. None if none is."""

    shown_by = "trials_plan"

    folder: Path
    key: Path
    trials: int
    trials_a_policy: int
    detectable: float | None
    detectable_in_one_setting: float | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"folder": str(self.folder), "key": str(self.key)}


def plan_of(protocol: TrialProtocol, folder: Path, key: Path) -> TrialsPlan:
    scopes = scopes_of([task.name for task in protocol.tasks], protocol.conditions)
    each = protocol.trials * len(protocol.tasks) * len(protocol.conditions)
    pairs = max(math.comb(len(protocol.policies), 2), 1)
    overall = detectable_difference(each, family_size(scopes[0], len(scopes), pairs))
    finest = detectable_difference(protocol.trials, family_size(scopes[-1], len(scopes), pairs))
    return TrialsPlan(folder, key, each * len(protocol.policies), each, overall, finest)
