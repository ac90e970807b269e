"""Turn the study's experiments into paired comparisons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.evaluation.intervals import Interval, mean_estimate
from demosmith.files.display import Shown
from demosmith.lab.cells import Cell, CellResults
from demosmith.lab.datasets import DEFAULT, RELEASED
from demosmith.lab.debias_study.grid import CHECKS, COMMON_SEEDS, CONDITIONS, DEMO_COUNTS, ExperimentGrid
from demosmith.lab.manipulation import LOOSE_LIMIT, TIGHT_LIMIT, ActionSpace, MetaWorldTrial
from demosmith.lab.pusht import PushReplay

ALL = "all three"


@dataclass(frozen=True)
class Comparison:
    """A method against `raw`, in points of success at the tight time limit (on Push-T, of coverage).

    `pairs` counts the paired units. `time` is that of successful rollouts, as a multiple of the mean demonstration.
    """

    condition: str
    method: str
    success: float
    raw: float
    gain: float
    interval: Interval
    pairs: int
    success_3x: float | None = None
    gain_3x: float | None = None
    interval_3x: Interval = None
    time: float | None = None
    r2: float | None = None


@dataclass(frozen=True)
class Findings(Shown):
    """`raw_demos_matched` maps a number of debiased demonstrations to the raw ones that do as well, if any did.

    `on_common_seeds` is `overall` on only the seeds that every method ran, so that its rows can be ranked.
    """

    default_method: str
    tasks: Sequence[str]
    seeds: Sequence[int]
    results: Sequence[Comparison]
    overall: Sequence[Comparison]
    on_common_seeds: Sequence[Comparison]
    by_task: Sequence[Comparison]
    over_paper: Comparison | None
    over_released: Comparison | None
    gap_closed: float | None
    checks: Sequence[Comparison]
    efficiency: Sequence[Comparison]
    raw_demos_matched: Mapping[int, float | None]
    replays: Sequence[Comparison]
    pusht: Sequence[Comparison]
    rollouts: Mapping[str, Mapping[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "rollouts"}


def findings_of(grid: ExperimentGrid, results: CellResults) -> Findings:
    def compare(name: str, method: str, *variants: Mapping[str, Any], task: str | None = None) -> Comparison:
        trials = [[t for t in grid.trials(method, changes) if task in (None, t.task)] for changes in variants]
        return _compare_trials(name, trials, method, "raw", results)

    def default_over(baseline: str) -> Comparison | None:
        trials = [grid.trials(baseline, changes) for changes in conditions]
        return _compare_trials(ALL, trials, DEFAULT, baseline, results) if baseline in grid.methods else None

    conditions = CONDITIONS.values()
    full = grid.full
    common = replace(grid, seeds=grid.seeds[:COMMON_SEEDS]) if full else grid
    overall = {method: compare(ALL, method, *conditions) for method in grid.methods}
    efficiency = [compare(str(count), DEFAULT, {"demos": count}) for count in DEMO_COUNTS if full]
    raw_curve = [row.raw for row in efficiency]
    shown = [grid.trials(method, {})[0] for method in ("raw", DEFAULT)]
    return Findings(
        default_method=DEFAULT,
        tasks=list(grid.tasks),
        seeds=list(grid.seeds),
        results=[compare(name, method, changes) for name, changes in CONDITIONS.items() for method in grid.methods],
        overall=list(overall.values()),
        on_common_seeds=[
            _compare_trials(ALL, [common.trials(method, changes) for changes in conditions], method, "raw", results)
            for method in grid.methods
        ],
        by_task=[compare(task, DEFAULT, *conditions, task=task) for task in grid.tasks],
        over_paper=default_over("paper"),
        over_released=default_over(RELEASED),
        gap_closed=overall[DEFAULT].gain / overall["ceiling"].gain if full and overall["ceiling"].gain > 0 else None,
        checks=[compare(name, DEFAULT, changes) for name, changes in CHECKS.items() if full],
        efficiency=efficiency,
        raw_demos_matched={int(row.condition): raw_demos_for(row.success, raw_curve) for row in efficiency},
        replays=[_compare_replays(f"{space} actions", grid.replays(space), results) for space in ActionSpace if full],
        pusht=list(_compare_pusht(grid, results)),
        rollouts={trial.method: {"task": trial.task, **results[trial]} for trial in shown},
    )


def raw_demos_for(success: float, raw: Sequence[float]) -> float | None:
    """The demonstrations at which the `raw` curve reaches `success`, interpolated in log; None outside the curve."""
    reached = next((index for index, value in enumerate(raw) if value >= success), 0)
    if not reached:
        return None
    span = slice(reached - 1, reached + 1)
    return float(np.exp(np.interp(success, raw[span], np.log(DEMO_COUNTS[span]))))


def _paired(condition: str, method: str, scores: Floats, baseline: Floats) -> Comparison:
    gain = mean_estimate(100 * (scores - baseline))
    success = 100 * float(scores.mean())
    return Comparison(condition, method, success, 100 * float(baseline.mean()), gain.value, gain.interval, len(scores))


def _compare_trials(
    condition: str, trials: Sequence[Sequence[MetaWorldTrial]], method: str, baseline: str, results: CellResults
) -> Comparison:
    """`trials` has a row for each variant. These share demonstrations, so they are averaged before pairing."""

    def times_to_success(trial: MetaWorldTrial, method: str) -> list[float]:
        result = results[replace(trial, method=method)]
        return [(steps or np.inf) / result["mean_demo"] for steps in result["steps"]]

    # Both are (variants, pairs, rollouts).
    times = np.array([[times_to_success(trial, method) for trial in row] for row in trials])
    baseline_times = np.array([[times_to_success(trial, baseline) for trial in row] for row in trials])
    tight, loose = (
        _paired(condition, method, (times <= limit).mean(axis=(0, 2)), (baseline_times <= limit).mean(axis=(0, 2)))
        for limit in (TIGHT_LIMIT, LOOSE_LIMIT)
    )
    finished = times[times <= LOOSE_LIMIT]
    time = float(finished.mean()) if len(finished) else None
    return replace(tight, success_3x=loose.success, gain_3x=loose.gain, interval_3x=loose.interval, time=time)


def _compare_replays(condition: str, replays: Sequence[Cell], results: CellResults) -> Comparison:
    retimed = np.concatenate([results[replay]["retimed"] for replay in replays], dtype=float)
    recorded = np.concatenate([results[replay]["recorded"] for replay in replays], dtype=float)
    return _paired(condition, DEFAULT, retimed, recorded)


def _compare_pusht(grid: ExperimentGrid, results: CellResults) -> Iterator[Comparison]:
    for condition, method, trials, raw_trials in grid.pusht_pairs():
        coverages = np.array([np.mean(results[trial]["coverages"]) for trial in trials])
        raw_coverages = np.array([np.mean(results[trial]["coverages"]) for trial in raw_trials])
        r2s = [results[trial]["r2"] for trial in trials if results[trial].get("r2") is not None]
        yield replace(_paired(condition, method, coverages, raw_coverages), r2=float(np.mean(r2s)) if r2s else None)
    if grid.pusht:
        yield _compare_replays("open-loop replay", [PushReplay(grid.pusht)], results)
