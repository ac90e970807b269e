"""The published study's figures, computed by its own definitions, beside ours."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from demosmith.benchmark.composition.difficulty import MEASURES, MIN_TASKS, task_measures
from demosmith.benchmark.composition.evidence import Evidence
from demosmith.benchmark.composition.outcomes import depths, payouts
from demosmith.benchmark.composition.parts import Section
from demosmith.benchmark.goals import fits
from demosmith.evaluation.intervals import correlation_estimate

# What is measured, their definition and value, and ours.
Row = tuple[str, str, float | None, str, float | None]
WRITTEN = "conditions as written"
GROUND = "ground literals"


def definitions(evidence: Evidence) -> Section:
    section = Section("Beside the published study")
    e = evidence
    written = {task: goal.written for task, goal in e.goals.items()}
    differing = sum(goal.written != min(goal.sizes, default=0) for goal in e.goals.values())
    section.find(
        "The published study counts a goal's conditions as they are written. That is not the denominator in "
        f"{differing} tasks.",
        *e.source("goals"),
        differing=differing,
    )
    rows = [*_of_goals(e, written), *(_of_results(e, written, section) if e.scores else ())]
    section.figures["values"] = {name: [theirs, ours] for name, _, theirs, _, ours in rows}
    columns = {
        "Figure": "text",
        "The study's definition": "text",
        "By that": ".4g",
        "Our definition": "text",
        "By ours": ".4g",
    }
    section.tabulate(
        "Both computed from the same files", columns, rows, *e.source("goals", "goals_2025", "results", "measures")
    )
    return section


def _of_goals(e: Evidence, written: Mapping[str, int]) -> Iterator[Row]:
    theirs = np.array(list(written.values()))
    ours = np.array(list(e.denominators.values()))
    yield "All-or-nothing tasks", WRITTEN, int(np.sum(theirs == 1)), GROUND, int(np.sum(ours == 1))
    yield "Median goal size", WRITTEN, float(np.median(theirs)), GROUND, float(np.median(ours))
    yield "Largest goal", WRITTEN, int(theirs.max()), GROUND, int(ours.max())
    as_written = Counter(predicate for goal in e.goals.values() for predicate in goal.written_predicates)
    as_scored = Counter(predicate for goal in e.goals.values() for predicate in goal.predicates)
    for predicate, count in as_written.most_common():
        if count != as_scored[predicate]:
            yield (
                f"Tasks that use {predicate}",
                "anywhere after :goal",
                count,
                "in the goal that is scored",
                as_scored[predicate],
            )


def _of_results(e: Evidence, written: Mapping[str, int], section: Section) -> Iterator[Row]:
    rounded = Counter(task for task, scores in e.scores.items() for q in scores if not fits(q, written[task]))
    theirs = depths({task: written[task] for task in e.scores}, e.scores)
    ours = depths(e.denominators_2025, e.scores)
    section.find(
        f"It also decodes 2025 scores with those counts, which takes rounding for {rounded.total():,} rollouts on "
        f"{len(rounded)} tasks.",
        *e.source("goals", "results"),
        rounded=[rounded.total(), len(rounded)],
        depths=theirs,
        payouts=payouts({task: goal.written_predicates for task, goal in e.goals.items()}, e.scores),
    )
    inexact = sum(not fits(q, size) for task, size in e.denominators_2025.items() for q in e.scores[task])
    yield (
        "Rollouts that need rounding",
        "Q × written conditions",
        rounded.total(),
        "Q × that year's denominator",
        inexact,
    )
    if 1 in theirs:
        scored_one = float(np.mean([q == 1 for task, scores in e.scores.items() if written[task] == 1 for q in scores]))
        yield (
            "Completed, of goals with one written condition",
            "Q rounds to 1",
            theirs[1][1] / sum(theirs[1]),
            "Q is 1",
            scored_one,
        )
    yield "Largest goal that was run", WRITTEN, max(theirs), GROUND, max(ours, default=None)

    field = {task: float(np.mean(own)) for task, own in e.task_q.items()}
    by_file = [
        score.q_official * len(e.carried) / len(result.by_task)
        for result, score in zip(e.results, e.official, strict=True)
    ]
    zeros = "missing rollouts of a reported task count as zero"
    run = "only rollouts that were run"
    yield (
        "Field mean Q, task by task",
        zeros,
        float(np.mean(list(field.values()))),
        run,
        float(np.mean(list(e.mean_q.values()))),
    )
    yield (
        "Field mean Q, file by file",
        zeros,
        float(np.mean(by_file)),
        run,
        float(np.mean([score.q_reported or 0 for score in e.official])),
    )
    pooled = np.mean([q for own in e.task_q.values() for q in own])
    yield "Field mean Q, pooled", zeros, float(pooled), run, float(np.mean(np.concatenate(list(e.scores.values()))))
    yield from _correlations(e, written)


def _correlations(e: Evidence, written: Mapping[str, int]) -> Iterator[Row]:
    field = {task: sum(own) / len(e.results) for task, own in e.task_q.items()}
    zeros = "Q over all submissions, with zeros for what was not run"
    run = "Q over the rollouts that were run"
    coverage = {task: len(own) for task, own in e.task_q.items()}
    yield "Spearman of coverage with Q", zeros, _spearman(coverage, field), run, _spearman(coverage, e.mean_q)
    rounded = {task: round(q, 3) for task, q in field.items()}
    as_published = task_measures(e, written)
    as_ours = task_measures(e, e.denominators_2025)
    for place, name in enumerate(MEASURES):
        published = {task: round(own[place], 1) for task, own in as_published.items()}
        exact = {task: own[place] for task, own in as_ours.items()}
        yield (
            f"Spearman of {name} with Q",
            f"{zeros}; rounded",
            _spearman(published, rounded),
            run,
            _spearman(exact, e.mean_q),
        )
    sizes = {task: written[task] for task in field}
    yield (
        "Spearman of goal size with their Q",
        WRITTEN,
        _spearman(sizes, field),
        GROUND,
        _spearman(e.denominators_2025, field),
    )


def _spearman(measure: Mapping[str, float], q: Mapping[str, float]) -> float | None:
    tasks: Sequence[str] = [task for task in measure if task in q]
    estimate = (
        correlation_estimate([measure[task] for task in tasks], [q[task] for task in tasks])
        if len(tasks) >= MIN_TASKS
        else None
    )
    return estimate.value if estimate else None
