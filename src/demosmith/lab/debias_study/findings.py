"""Turn the study's experiments into paired comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.evaluation.intervals import Interval, mean_estimate
from demosmith.lab.cells import Cell, Results
from demosmith.lab.debias_study.design import (
    CHECKS,
    CONDITIONS,
    DEFAULT,
    DEMO_COUNTS,
    PUSHT_COUNTS,
    RATE_INPUTS,
    Design,
)
from demosmith.lab.manipulation import LOOSE_LIMIT, TIGHT_LIMIT, Actions, Trial
from demosmith.lab.pusht import PushReplay

ALL = "all three"


@dataclass(frozen=True)
class Comparison:
    """In points: of success at the tight time limit or, on Push-T, of coverage. `gain` is paired against `raw`.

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
class Findings:
    """`raw_demos_matched` maps a number of debiased demonstrations to the raw ones that do as well, if any did."""

    default_method: str
    tasks: Sequence[str]
    seeds: Sequence[int]
    results: Sequence[Comparison]
    overall: Sequence[Comparison]
    by_task: Sequence[Comparison]
    over_paper: Comparison | None
    gap_closed: float | None
    checks: Sequence[Comparison]
    efficiency: Sequence[Comparison]
    raw_demos_matched: Mapping[int, float | None]
    replays: Sequence[Comparison]
    pusht: Sequence[Comparison]
    rollouts: Mapping[str, Mapping[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "rollouts"}


def findings_of(design: Design, results: Results) -> Findings:
    def compared(
        name: str, method: str, variants: Sequence[Mapping[str, Any]], task: str | None = None, against: str = "raw"
    ) -> Comparison:
        trials = [[t for t in design.trials(method, changes) if task in (None, t.task)] for changes in variants]
        return _compare_trials(name, trials, against, results)

    conditions = list(CONDITIONS.values())
    full = design.full
    overall = {method: compared(ALL, method, conditions) for method in design.methods}
    efficiency = [compared(str(count), DEFAULT, [{"demos": count}]) for count in DEMO_COUNTS if full]
    versus_paper = [[replace(t, method=DEFAULT) for t in design.trials("paper", changes)] for changes in conditions]
    shown = {method: design.trials(method, {})[0] for method in ("raw", DEFAULT)}
    return Findings(
        default_method=DEFAULT,
        tasks=list(design.tasks),
        seeds=list(design.seeds),
        results=[
            compared(name, method, [changes]) for name, changes in CONDITIONS.items() for method in design.methods
        ],
        overall=list(overall.values()),
        by_task=[compared(task, DEFAULT, conditions, task) for task in design.tasks],
        over_paper=_compare_trials(ALL, versus_paper, "paper", results) if full else None,
        gap_closed=overall[DEFAULT].gain / overall["ceiling"].gain if full and overall["ceiling"].gain > 0 else None,
        checks=[compared(name, DEFAULT, [changes]) for name, changes in CHECKS.items() if full],
        efficiency=efficiency,
        raw_demos_matched={
            int(row.condition): raw_demos_for(row.success, [other.raw for other in efficiency]) for row in efficiency
        },
        replays=[
            _compare_replays(f"{actions} actions", design.replays(actions), results) for actions in Actions if full
        ],
        pusht=_pushing(design, results),
        rollouts={method: {"task": trial.task, **results[trial]} for method, trial in shown.items()},
    )


def raw_demos_for(success: float, raw: Sequence[float]) -> float | None:
    """Where the raw curve first reaches `success`, read off a logarithmic axis. None outside what was measured."""
    reached = next((place for place, value in enumerate(raw) if value >= success), 0)
    if not reached:
        return None
    span = slice(reached - 1, reached + 1)
    return float(np.exp(np.interp(success, raw[span], np.log(DEMO_COUNTS[span]))))


def _paired(condition: str, method: str, ours: Floats, raw: Floats) -> Comparison:
    gain = mean_estimate(100 * (ours - raw))
    return Comparison(
        condition, method, 100 * float(ours.mean()), 100 * float(raw.mean()), gain.value, gain.interval, len(ours)
    )


def _compare_trials(condition: str, trials: Sequence[Sequence[Trial]], against: str, results: Results) -> Comparison:
    """`trials` has a row for each variant. These share demonstrations, so they are averaged before pairing."""

    def times(method: str) -> Floats:
        found = [[results[replace(trial, method=method)] for trial in row] for row in trials]
        return np.array(
            [[[(steps or np.inf) / one["mean_demo"] for steps in one["steps"]] for one in row] for row in found]
        )

    method = trials[0][0].method
    ours = times(method)
    theirs = times(against)
    tight, loose = (
        _paired(condition, method, *((own <= limit).mean(axis=(0, 2)) for own in (ours, theirs)))
        for limit in (TIGHT_LIMIT, LOOSE_LIMIT)
    )
    finished = ours[ours <= LOOSE_LIMIT]
    return replace(
        tight,
        success_3x=loose.success,
        gain_3x=loose.gain,
        interval_3x=loose.interval,
        time=float(finished.mean()) if len(finished) else None,
    )


def _compare_replays(condition: str, replays: Sequence[Cell], results: Results) -> Comparison:
    retimed, recorded = (
        np.concatenate([results[replay][name] for replay in replays]).astype(float) for name in ("retimed", "recorded")
    )
    return _paired(condition, DEFAULT, retimed, recorded)


def _pushing(design: Design, results: Results) -> list[Comparison]:
    if not design.pusht:
        return []

    def compared(condition: str, method: str, ours: Sequence[Cell], raw: Sequence[Cell]) -> Comparison:
        coverages = (np.array([np.mean(results[cell]["coverages"]) for cell in cells]) for cells in (ours, raw))
        fits = [results[cell]["r2"] for cell in ours if results[cell].get("r2") is not None]
        return replace(_paired(condition, method, *coverages), r2=float(np.mean(fits)) if fits else None)

    most = PUSHT_COUNTS[-1]
    return [
        *(
            compared(f"{n} demos", DEFAULT, design.push_trials(DEFAULT, n), design.push_trials("raw", n))
            for n in PUSHT_COUNTS
        ),
        *(
            compared(
                f"{most} demos, rate model on {i}",
                "paper",
                design.push_trials("paper", most, i),
                design.push_trials("raw", most),
            )
            for i in RATE_INPUTS
        ),
        *(
            [compared("lerobot's ACT, 100 demos", DEFAULT, design.act_trials(DEFAULT), design.act_trials("raw"))]
            if design.with_act
            else []
        ),
        _compare_replays("open-loop replay", [PushReplay(design.pusht)], results),
    ]
