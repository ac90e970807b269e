"""The section that computes the published study's figures by its definitions, and by ours."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from demosmith.benchmark.composition.difficulty import MEASURES, MIN_TASKS, task_measures
from demosmith.benchmark.composition.inputs import StudyInputs
from demosmith.benchmark.composition.outcomes import literals_earned, predicate_outcomes
from demosmith.benchmark.composition.sections import SectionBuilder
from demosmith.benchmark.goals import fits
from demosmith.evaluation.intervals import correlation_estimate

COLUMNS = {
    "Figure": "text",
    "The study's definition": "text",
    "By that": ".4g",
    "Our definition": "text",
    "By ours": ".4g",
}
Rows = Iterator[tuple[str, str, float | None, str, float | None]]
WRITTEN = "conditions as written"
GROUND = "ground literals"


def compare_definitions(section: SectionBuilder, inputs: StudyInputs) -> None:
    written = {task: goal.written for task, goal in inputs.goals.items()}
    differing = sum(goal.written != min(goal.sizes, default=0) for goal in inputs.goals.values())
    section.cite("goals")
    section.add_finding(
        "The published study counts a goal's conditions as they are written. "
        f"That is not the denominator in {differing} tasks."
    )
    section.add_figures(differing=differing)
    rows = list(_goal_rows(inputs, written))
    if inputs.scores:
        rows += [*_decoding_rows(section, inputs, written), *_mean_q_rows(inputs), *_correlation_rows(inputs, written)]
    section.add_figures(values={name: [theirs, ours] for name, _, theirs, _, ours in rows})
    section.cite("goals", "goals_2025", "results", "measures")
    section.add_table("Both computed from the same files", COLUMNS, rows)


def _goal_rows(inputs: StudyInputs, written: Mapping[str, int]) -> Rows:
    theirs = list(written.values())
    ours = list(inputs.denominators.values())
    yield "All-or-nothing tasks", WRITTEN, theirs.count(1), GROUND, ours.count(1)
    yield "Median goal size", WRITTEN, float(np.median(theirs)), GROUND, float(np.median(ours))
    yield "Largest goal", WRITTEN, max(theirs), GROUND, max(ours)
    anywhere = Counter(predicate for goal in inputs.goals.values() for predicate in goal.written_predicates)
    scored = Counter(predicate for goal in inputs.goals.values() for predicate in goal.predicates)
    for name, count in anywhere.most_common():
        if count != scored[name]:
            yield f"Tasks that use {name}", "anywhere after :goal", count, "in the goal that is scored", scored[name]


def _decoding_rows(section: SectionBuilder, inputs: StudyInputs, written: Mapping[str, int]) -> Rows:
    """Decoding turns a rollout's Q back into a number of conditions."""
    scores = inputs.scores
    rounded = [task for task in scores for q in scores[task] if not fits(q, written[task])]
    theirs = literals_earned({task: written[task] for task in scores}, scores)
    payouts = predicate_outcomes({task: goal.written_predicates for task, goal in inputs.goals.items()}, scores)
    section.cite("goals", "results")
    section.add_finding(
        "It also decodes 2025 scores with those counts, "
        f"which takes rounding for {len(rounded):,} rollouts on {len(set(rounded))} tasks."
    )
    section.add_figures(rounded=[len(rounded), len(set(rounded))], depths=theirs, payouts=payouts)
    inexact = sum(not fits(q, size) for task, size in inputs.denominators_2025.items() for q in scores[task])
    yield "Rollouts that need rounding", "Q × written conditions", len(rounded), "Q × that year's denominator", inexact
    if 1 in theirs:
        rounds_to_one = theirs[1][1] / sum(theirs[1])
        is_one = _mean([q == 1 for task in scores if written[task] == 1 for q in scores[task]])
        yield "Completed, of goals with one written condition", "Q rounds to 1", rounds_to_one, "Q is 1", is_one
    yield (
        "Largest goal that was run",
        WRITTEN,
        max(theirs),
        GROUND,
        max(inputs.denominators_2025.values(), default=None),
    )


def _mean_q_rows(inputs: StudyInputs) -> Rows:
    zeros = "missing rollouts of a reported task count as zero"
    run = "only rollouts that were run"
    theirs = _mean(map(_mean, inputs.official_q.values()))
    yield "Field mean Q, task by task", zeros, theirs, run, _mean(inputs.mean_q.values())
    tasks = len(inputs.carried_tasks)
    theirs = _mean(score.q_official * tasks / len(result.by_task) for result, score in inputs.submissions)
    ours = _mean(score.q_reported or 0 for _, score in inputs.submissions)
    yield "Field mean Q, file by file", zeros, theirs, run, ours
    theirs = _mean(chain(*inputs.official_q.values()))
    yield "Field mean Q, pooled", zeros, theirs, run, _mean(chain(*inputs.scores.values()))


def _correlation_rows(inputs: StudyInputs, written: Mapping[str, int]) -> Rows:
    zeros = "Q over all submissions, with zeros for what was not run"
    run = "Q over the rollouts that were run"
    their_q = {task: sum(scores) / len(inputs.results) for task, scores in inputs.official_q.items()}
    theirs = _spearman(inputs.coverage, their_q)
    yield "Spearman of coverage with Q", zeros, theirs, run, _spearman(inputs.coverage, inputs.mean_q)
    rounded_q = {task: round(q, 3) for task, q in their_q.items()}
    their_measures = task_measures(inputs, written)
    our_measures = task_measures(inputs, inputs.denominators_2025)
    for column, name in enumerate(MEASURES):
        theirs = _spearman({task: round(row[column], 1) for task, row in their_measures.items()}, rounded_q)
        ours = _spearman({task: row[column] for task, row in our_measures.items()}, inputs.mean_q)
        yield f"Spearman of {name} with Q", f"{zeros}; rounded", theirs, run, ours
    ours = _spearman(inputs.denominators_2025, their_q)
    yield "Spearman of goal size with their Q", WRITTEN, _spearman(written, their_q), GROUND, ours


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def _spearman(measure: Mapping[str, float], q: Mapping[str, float]) -> float | None:
    tasks = [task for task in measure if task in q]
    if len(tasks) < MIN_TASKS:
        return None
    estimate = correlation_estimate([measure[task] for task in tasks], [q[task] for task in tasks])
    return estimate.value if estimate else None
