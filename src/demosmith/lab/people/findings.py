"""Turn the experiments on people's demonstrations into paired comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.evaluation.intervals import Estimate, mean_estimate
from demosmith.files.display import Shown
from demosmith.lab.cells import CellResults
from demosmith.lab.datasets import DEFAULT, FASTER, FILTER, RAW, RELEASED
from demosmith.lab.manipulation import LOOSE_LIMIT, TIGHT_LIMIT
from demosmith.lab.people.experiments import NUDGED, THINNED, UNWATCHED
from demosmith.lab.people.grid import OBJECTIVES, PeopleGrid, Setting
from demosmith.running.checkpoints import code_hash

# Besides every method against raw: a method, and its baseline.
HEAD_TO_HEAD = ((DEFAULT, FILTER), (DEFAULT, RELEASED), (FASTER, DEFAULT), (UNWATCHED, THINNED))


@dataclass(frozen=True)
class Paired:
    """A method's mean, and its `gain` over the baseline on the same seeds."""

    value: float
    gain: Estimate


@dataclass(frozen=True)
class Comparison:
    """Success is in per cent, within 1.5 mean demonstrations unless it says 3. `by_policy` is the former.

    `seconds` is the time to succeed. `speed_up` is the baseline's ÷ this, over the `timed_pairs` of seeds at which both
    succeeded. In `per_minute`, a failure takes 3 mean demonstrations. `coverage` is there if a task can be
    done in part.
    """

    setting: str
    method: str
    baseline: str
    pairs: int
    success: Paired
    by_policy: Mapping[str, float]
    success_3x: Paired
    seconds: float | None
    speed_up: Estimate | None
    timed_pairs: int
    per_minute: Paired
    coverage: Paired | None


@dataclass(frozen=True)
class Replay:
    """Success, or final coverage, in per cent. The gain is paired by episode."""

    setting: str
    method: str
    baseline: str
    episodes: int
    score: Paired


@dataclass(frozen=True)
class PeopleFindings(Shown):
    """`code` is a hash of the source that ran the experiments."""

    default_method: str
    first_seed: int
    code: str
    results: Sequence[Comparison]
    head_to_head: Sequence[Comparison]
    replays: Sequence[Replay]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def findings_of(grid: PeopleGrid, results: CellResults) -> PeopleFindings:
    replays = []
    for name, cells in grid.replays.items():
        scores = {method: 100 * np.array(results[cell]["scores"]) for method, cell in cells.items()}
        baseline = NUDGED if NUDGED in cells else RAW
        replays += [Replay(name, m, baseline, len(own), _paired(own, scores[baseline])) for m, own in scores.items()]
    return PeopleFindings(
        default_method=DEFAULT,
        first_seed=grid.first_seed,
        code=code_hash(),
        results=[_compare(setting, method, RAW, results) for setting in grid.settings for method in setting.trials],
        head_to_head=[
            _compare(setting, method, baseline, results)
            for setting in grid.settings
            for method, baseline in HEAD_TO_HEAD
            if {method, baseline} <= setting.trials.keys()
        ],
        replays=replays,
        notes=grid.notes,
    )


@dataclass(frozen=True)
class _Rollouts:
    """`steps` (seeds, rollouts) is infinite for a failure, and `mean_demo` is (seeds, 1)."""

    steps: Floats
    mean_demo: Floats
    scores: Floats
    fps: float

    def success(self, limit: float) -> Floats:
        return 100 * np.mean(self.steps <= limit * self.mean_demo, axis=1)

    @property
    def seconds(self) -> Floats:
        """NaN for a seed with no success."""
        return np.ma.masked_invalid(self.steps).mean(axis=1).filled(np.nan) / self.fps

    @property
    def per_minute(self) -> Floats:
        minutes = np.minimum(self.steps, LOOSE_LIMIT * self.mean_demo).sum(axis=1) / self.fps / 60
        return np.isfinite(self.steps).sum(axis=1) / minutes


def _rollouts(setting: Setting, method: str, results: CellResults) -> _Rollouts:
    found = [results[trial] for trial in setting.trials[method]]
    return _Rollouts(
        np.array([[steps or np.inf for steps in result["steps"]] for result in found], float),
        np.array([[result["mean_demo"]] for result in found]),
        np.array([result.get("scores", [0]) for result in found]),
        setting.fps,
    )


def _compare(setting: Setting, method: str, baseline: str, results: CellResults) -> Comparison:
    own = _rollouts(setting, method, results)
    other = _rollouts(setting, baseline, results)
    success = own.success(TIGHT_LIMIT)
    in_part = (own.scores % 1).any()
    speed_ups = other.seconds / own.seconds
    speed_ups = speed_ups[~np.isnan(speed_ups)]
    return Comparison(
        setting=setting.name,
        method=method,
        baseline=baseline,
        pairs=len(success),
        success=_paired(success, other.success(TIGHT_LIMIT)),
        by_policy={
            policy.value: float(success[turn :: len(OBJECTIVES)].mean()) for turn, policy in enumerate(OBJECTIVES)
        },
        success_3x=_paired(own.success(LOOSE_LIMIT), other.success(LOOSE_LIMIT)),
        seconds=float(np.nanmean(own.seconds)) if np.isfinite(own.steps).any() else None,
        speed_up=_geometric_mean(speed_ups) if len(speed_ups) else None,
        timed_pairs=len(speed_ups),
        per_minute=_paired(own.per_minute, other.per_minute),
        coverage=_paired(100 * own.scores.mean(axis=1), 100 * other.scores.mean(axis=1)) if in_part else None,
    )


def _paired(values: Floats, baseline: Floats) -> Paired:
    return Paired(float(values.mean()), mean_estimate(values - baseline))


def _geometric_mean(ratios: Floats) -> Estimate:
    log = mean_estimate(np.log(ratios))
    return Estimate(float(np.exp(log.value)), log.interval and (np.exp(log.interval[0]), np.exp(log.interval[1])))
