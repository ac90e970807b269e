"""The sections on what the 2025 rollouts achieved."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from demosmith.benchmark.composition.inputs import StudyInputs
from demosmith.benchmark.composition.sections import Cell, SectionBuilder
from demosmith.errors import some_of

# A task is within reach if some submission scored this Q on it.
WITHIN_REACH = 0.5
ScoresByTask = Mapping[str, Sequence[float]]


class PredicateOutcome(NamedTuple):
    """The rollouts on the tasks that use only this predicate. `any_credit` and `completed` are shares of them."""

    predicate: str
    tasks: int
    rollouts: int
    any_credit: float
    completed: float
    mean_q: float


def predicate_outcomes(predicates: Mapping[str, Sequence[str]], scores: ScoresByTask) -> list[PredicateOutcome]:
    by_predicate = defaultdict(list)
    for task in scores:
        if len(predicates[task]) == 1:
            by_predicate[predicates[task][0]].append(scores[task])
    outcomes = []
    for predicate, tasks in by_predicate.items():
        q = np.concatenate(tasks)
        means = np.mean([q > 0, q == 1, q], axis=1).tolist()
        outcomes.append(PredicateOutcome(predicate, len(tasks), len(q), *means))
    return sorted(outcomes, key=lambda outcome: -outcome.any_credit)


def literals_earned(denominators: Mapping[str, int], scores: ScoresByTask) -> dict[int, list[int]]:
    """Goal size N → how many rollouts earned 0, 1, … N literals."""
    counts: dict[int, Counter[int]] = defaultdict(Counter)
    for task, size in denominators.items():
        counts[size].update(round(q * size) for q in scores[task])
    return {size: [counts[size][earned] for earned in range(size + 1)] for size in sorted(counts)}


def earned_shares(histograms: Mapping[int, list[int]]) -> Iterator[tuple[int, int, float, float]]:
    """Each goal size and number of literals earned, with the shares of rollouts that earned as many, and fewer."""
    for size, counts in histograms.items():
        for earned in np.flatnonzero(counts).tolist():
            yield size, earned, counts[earned] / sum(counts), sum(counts[:earned]) / sum(counts)


def describe_predicates(section: SectionBuilder, inputs: StudyInputs) -> None:
    predicates = {task: goal.predicates for task, goal in inputs.goals_2025.items()}
    rows = predicate_outcomes(predicates, {task: inputs.scores[task] for task in inputs.denominators_2025})
    if not rows:
        return
    best = rows[0]
    worst = rows[-1]
    section.cite("results", "goals_2025")
    section.add_finding(
        f"On tasks with one kind of predicate, {best.any_credit:.1%} of the rollouts earned some credit on "
        f"{best.predicate}, and {worst.any_credit:.1%} on {worst.predicate}, where {worst.completed:.1%} finished. "
        f"{sum(row.tasks == 1 for row in rows)} of the {len(rows)} rows rest on a single task."
    )
    section.add_figures(payouts=rows)
    section.add_table(
        "Tasks with one kind of predicate",
        {"Predicate": "text", "Tasks": "d", "Rollouts": ",", "Any credit": ".1%", "Completed": ".1%", "Mean Q": ".3f"},
        rows,
    )


def describe_literals_earned(section: SectionBuilder, inputs: StudyInputs) -> None:
    histograms = literals_earned(inputs.denominators_2025, inputs.scores)
    decoded = sum(map(sum, histograms.values()))
    left_out = [task for task in inputs.scores if task not in inputs.denominators_2025]
    section.cite("results", "goals_2025")
    section.add_finding(f"{decoded:,} rollouts decode into a whole number of literals, with no rounding.")
    section.add_figures(decoded=decoded, left_out=left_out, depths=histograms)
    if left_out:
        section.add_missing("has_goals_2025")
        section.add_finding(f"Left out, because their scores do not fit today's goal: {some_of(left_out, 50)}.")
    if decoded:
        nothing = sum(counts[0] for counts in histograms.values()) / decoded
        succeeded = sum(counts[-1] for counts in histograms.values()) / decoded
        section.add_finding(f"{nothing:.1%} of them earned nothing, and {succeeded:.1%} succeeded.")
    tasks = Counter(inputs.denominators_2025.values())
    section.add_cells("By goal size", (_size_row(size, tasks[size], counts) for size, counts in histograms.items()))


def _size_row(size: int, tasks: int, counts: list[int]) -> list[Cell]:
    return [
        ("Literals", "d", size),
        ("Tasks", "d", tasks),
        ("Rollouts", ",", sum(counts)),
        ("Earned nothing", ".1%", counts[0] / sum(counts)),
        ("Succeeded", ".1%", counts[-1] / sum(counts)),
        ("Mean literals", ".2f", float(np.average(range(size + 1), weights=counts))),
    ]


def describe_never_scored(section: SectionBuilder, inputs: StudyInputs) -> None:
    rollouts = {task: len(scores) for task, scores in inputs.scores.items() if not any(scores)}
    tasks = list(rollouts)
    section.cite("results")
    section.add_finding(f"{len(tasks)} tasks never scored, in {sum(rollouts.values())} rollouts.")
    section.add_figures(tasks=tasks, rollouts=sum(rollouts.values()))
    section.cite("results", "goals_2025")
    reached = [task for task, scores in inputs.official_q.items() if max(scores) >= WITHIN_REACH]
    if tasks and reached:
        _typical_predicate(section, inputs, tasks, reached)
    sizes = inputs.denominators_2025
    columns = {"Task": "text", "Predicates": "text", "Out of": "d", "Submissions": "d", "Rollouts": "d"}
    rows = [
        (task, ", ".join(inputs.goals_2025[task].predicates), sizes.get(task), inputs.coverage[task], rollouts[task])
        for task in tasks
    ]
    section.add_table("Never scored", columns, rows)


def _typical_predicate(section: SectionBuilder, inputs: StudyInputs, never: list[str], reached: list[str]) -> None:
    """Name the predicate that most sets the tasks that `never` scored apart from those within reach."""
    goals = inputs.goals_2025
    in_never = Counter(predicate for task in never for predicate in goals[task].predicates)
    in_reached = Counter(predicate for task in reached for predicate in goals[task].predicates)
    predicate = max(in_never, key=lambda name: in_never[name] / len(never) - in_reached[name] / len(reached))
    others = sum(task not in never and predicate in goals[task].predicates for task in inputs.scores)
    section.add_finding(
        f"{in_never[predicate]} of them use {predicate}, against {in_reached[predicate]} of the {len(reached)} tasks "
        f"on which someone reached Q {WITHIN_REACH}. {others} other tasks with {predicate} did score."
    )
    section.add_figures(shared=[predicate, in_never[predicate], in_reached[predicate], len(reached)])
