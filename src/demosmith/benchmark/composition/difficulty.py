"""What goes with a low score, and how far that predicts the tasks that nobody has run."""

from collections.abc import Mapping

import numpy as np

from demosmith.arrays import Floats
from demosmith.benchmark.composition.evidence import NEEDS, Evidence
from demosmith.benchmark.composition.parts import Section, with_interval
from demosmith.evaluation.intervals import correlation_estimate

MEASURES = ("hand travel", "base travel", "length", "goal size")
MIN_TASKS = 8
# The measures move together, and there are few tasks. Fixed, so that leaving one out is a fair test.
RIDGE = 10.0


def task_measures(evidence: Evidence, sizes: Mapping[str, int]) -> dict[str, tuple[float, ...]]:
    """In the order of `MEASURES`."""
    return {
        task: (own.hands, own.base, own.length, sizes[task])
        for task, own in evidence.measures.items()
        if sizes.get(task)
    }


def difficulty(evidence: Evidence) -> Section:
    section = Section("What makes a task hard")
    e = evidence
    if section.lacks((e.scores, NEEDS["results"]), (e.measures, NEEDS["measures"])):
        return section
    known = task_measures(e, e.denominators_2025)
    sources = e.source("results", "measures", "goals_2025")
    if len(known) < MIN_TASKS:
        section.find(
            f"Only {len(known)} tasks have both results and measures, which is too few to correlate.", *sources
        )
        return section
    measured = np.array(list(known.values()))
    q, coverage = np.array([(e.mean_q[task], len(e.task_q[task])) for task in known]).T
    plain, controlled = (
        [correlation_estimate(column, q, control) for column in measured.T] for control in (None, coverage)
    )
    clear, still = (
        [name for name, r in zip(MEASURES, own, strict=True) if r and r.interval and r.interval[0] * r.interval[1] > 0]
        for own in (plain, controlled)
    )
    section.find(
        f"Over {len(known)} tasks, the mean Q of the rollouts run is clearly related to "
        f"{', '.join(clear) or 'none of the four measures'}.",
        *sources,
        correlations=dict(zip(MEASURES, plain, strict=True)),
        points=[(task, own[0], e.mean_q[task], len(e.task_q[task])) for task, own in known.items()],
    )
    chosen = correlation_estimate(coverage, q)
    section.find(
        f"Teams chose their tasks: the number of submissions that ran a task correlates {with_interval(chosen)} with "
        "its Q. "
        "With that held fixed, "
        f"{f'{len(still)} of the four remain clear: ' + ', '.join(still) if still else 'no measure remains clear'}.",
        *sources,
        coverage=chosen,
        controlled=dict(zip(MEASURES, controlled, strict=True)),
    )
    rows = zip(MEASURES, map(with_interval, plain), map(with_interval, controlled), strict=True)
    section.tabulate(
        "Spearman's correlation with mean Q, and its 95% interval",
        {"Measure": "text", "Alone": "text", "At equal coverage": "text"},
        rows,
        *sources,
    )
    _rank_unrun(section, e, measured, q)
    return section


def predict_q(measured: Floats, q: Floats, others: Floats) -> Floats:
    """Ridge regression on the standardised logarithms of the measures."""
    logs = np.log(measured)
    seen, unseen = ((own - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 1e-9) for own in (logs, np.log(others)))
    weights = np.linalg.solve(seen.T @ seen + RIDGE * np.eye(seen.shape[1]), seen.T @ (q - q.mean()))
    return np.clip(q.mean() + unseen @ weights, 0, 1)


def _rank_unrun(section: Section, evidence: Evidence, measured: Floats, q: Floats) -> None:
    unrun = {
        task: own for task, own in task_measures(evidence, evidence.denominators).items() if task not in evidence.scores
    }
    if not unrun:
        return
    kept = ~np.eye(len(q), dtype=bool)
    held_out = np.concatenate([predict_q(measured[others], q[others], measured[~others]) for others in kept])
    error = float(np.abs(held_out - q).mean())
    constant = float(np.mean([abs(q[others].mean() - q[~others][0]) for others in kept]))
    sources = evidence.source("results", "measures", "goals")
    worth = "so the ranking is a weak guide" if error > 0.8 * constant else "so the ranking carries real information"
    section.find(
        f"The four measures rank the {len(unrun)} tasks that nobody has run. Leaving each known task out in turn, they "
        f"miss its Q by {error:.3f} on average, "
        f"against {constant:.3f} for guessing the mean, {worth}.",
        *sources,
        leave_one_out_error=error,
        constant_error=constant,
    )
    predicted = predict_q(measured, q, np.array(list(unrun.values()))).tolist()
    order = sorted(zip(predicted, unrun, strict=True), reverse=True)
    rows = [(task, guess, *unrun[task]) for guess, task in order]
    section.tabulate(
        "Unrun tasks, likely easiest first",
        {"Task": "text", "Predicted Q": ".2f", "Hands, m": ".1f", "Base, m": ".1f", "Steps": ",.0f", "Out of": "d"},
        rows,
        *sources,
    )
