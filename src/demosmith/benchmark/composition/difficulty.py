"""The section on what goes with a low score, and how well that predicts the tasks that nobody has run."""

from collections.abc import Mapping

import numpy as np

from demosmith.arrays import Floats
from demosmith.benchmark.composition.inputs import StudyInputs
from demosmith.benchmark.composition.sections import SectionBuilder
from demosmith.evaluation.intervals import Estimate, correlation_estimate, with_interval

MEASURES = ("hand travel", "base travel", "length", "goal size")
MIN_TASKS = 8
# The measures are collinear and the tasks are few. The penalty is not tuned, so leave-one-out is a fair test.
RIDGE_PENALTY = 10.0
Correlations = Mapping[str, Estimate | None]


def task_measures(inputs: StudyInputs, sizes: Mapping[str, int]) -> dict[str, tuple[float, ...]]:
    """Task → its value of each of `MEASURES`."""
    return {
        task: (measures.hands, measures.base, measures.length, sizes[task])
        for task, measures in inputs.measures.items()
        if sizes.get(task)
    }


def describe_difficulty(section: SectionBuilder, inputs: StudyInputs) -> None:
    known = task_measures(inputs, inputs.denominators_2025)
    section.cite("results", "measures", "goals_2025")
    if len(known) < MIN_TASKS:
        section.add_finding(f"Only {len(known)} tasks have both results and measures, which is too few to correlate.")
        return
    points = [(task, hands, inputs.mean_q[task], inputs.coverage[task]) for task, (hands, *_) in known.items()]
    measured = np.array(list(known.values()))
    q = np.array([inputs.mean_q[task] for task in known])
    coverage = np.array([inputs.coverage[task] for task in known])
    plain = {name: correlation_estimate(column, q) for name, column in zip(MEASURES, measured.T, strict=True)}
    related = ", ".join(_significant(plain)) or "none of the four measures"
    section.add_finding(f"Over {len(known)} tasks, the mean Q of the rollouts run is clearly related to {related}.")
    section.add_figures(correlations=plain, points=points)
    controlled = _control_for_coverage(section, measured, q, coverage)
    columns = {"Measure": "text", "Alone": "text", "At equal coverage": "text"}
    rows = [(name, _as_text(plain[name]), _as_text(controlled[name])) for name in MEASURES]
    section.add_table("Spearman's correlation with mean Q, and its 95% interval", columns, rows)
    _rank_unrun(section, inputs, measured, q)


def _control_for_coverage(section: SectionBuilder, measured: Floats, q: Floats, coverage: Floats) -> Correlations:
    partial = {name: correlation_estimate(x, q, coverage) for name, x in zip(MEASURES, measured.T, strict=True)}
    with_q = correlation_estimate(coverage, q)
    clear = _significant(partial)
    remaining = f"{len(clear)} of the four remain clear: {', '.join(clear)}" if clear else "no measure remains clear"
    section.add_finding(
        f"Teams chose their tasks: the number of submissions that ran a task correlates {_as_text(with_q)} with its Q. "
        f"With that held fixed, {remaining}."
    )
    section.add_figures(coverage=with_q, controlled=partial)
    return partial


def _significant(correlations: Correlations) -> list[str]:
    """The measures whose interval excludes 0."""
    return [name for name, rho in correlations.items() if rho and rho.interval and np.prod(rho.interval) > 0]


def _as_text(rho: Estimate | None) -> str:
    return with_interval(rho.value, rho.interval, ".2f") if rho else "undefined"


def predict_q(measured: Floats, q: Floats, queries: Floats) -> Floats:
    """Ridge regression, w = (XᵀX + λI)⁻¹ Xᵀ (q − mean q), where X (tasks, 4) is the standardised log of `measured`."""
    logs = np.log(measured)
    mean = logs.mean(axis=0)
    scale = np.maximum(logs.std(axis=0), 1e-9)
    x = (logs - mean) / scale
    weights = np.linalg.solve(x.T @ x + RIDGE_PENALTY * np.eye(x.shape[1]), x.T @ (q - q.mean()))
    return np.clip(q.mean() + (np.log(queries) - mean) / scale @ weights, 0, 1)


def _rank_unrun(section: SectionBuilder, inputs: StudyInputs, measured: Floats, q: Floats) -> None:
    unrun = {task: row for task, row in task_measures(inputs, inputs.denominators).items() if task not in inputs.scores}
    if not unrun:
        return
    folds = ~np.eye(len(q), dtype=bool)
    held_out = np.concatenate([predict_q(measured[train], q[train], measured[~train]) for train in folds])
    error = float(np.abs(held_out - q).mean())
    constant = float(np.mean([abs(q[train].mean() - q[~train][0]) for train in folds]))
    verdict = "is a weak guide" if error > 0.8 * constant else "carries real information"
    section.cite("results", "measures", "goals")
    section.add_finding(
        f"The four measures rank the {len(unrun)} tasks that nobody has run. Leaving each known task out in turn, they "
        f"miss its Q by {error:.3f} on average, against {constant:.3f} for guessing the mean, so the ranking {verdict}."
    )
    section.add_figures(leave_one_out_error=error, constant_error=constant)
    predicted = predict_q(measured, q, np.array(list(unrun.values()))).tolist()
    ranked = sorted(zip(predicted, unrun, strict=True), reverse=True)
    section.add_table(
        "Unrun tasks, likely easiest first",
        {"Task": "text", "Predicted Q": ".2f", "Hands, m": ".1f", "Base, m": ".1f", "Steps": ",.0f", "Out of": "d"},
        [(task, prediction, *unrun[task]) for prediction, task in ranked],
    )
