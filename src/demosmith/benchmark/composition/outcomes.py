"""The sections on what the 2025 rollouts achieved."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from demosmith.benchmark.composition.evidence import NEEDS, Evidence
from demosmith.benchmark.composition.parts import Section
from demosmith.errors import some_of

# A task counts as within reach if some submission scored this on it.
WITHIN_REACH = 0.5
Payout = tuple[str, int, int, float, float, float]


def payouts(predicates: Mapping[str, Sequence[str]], scores: Mapping[str, Sequence[float]]) -> list[Payout]:
    """For each predicate that is some task's only one: tasks, rollouts, any credit, completed and mean Q."""
    tasks = defaultdict(list)
    for task in scores:
        if len(predicates[task]) == 1:
            tasks[predicates[task][0]].append(task)
    pooled = {predicate: np.concatenate([scores[task] for task in own]) for predicate, own in tasks.items()}
    rows = [
        (name, len(tasks[name]), len(q), float(np.mean(q > 0)), float(np.mean(q == 1)), float(q.mean()))
        for name, q in pooled.items()
    ]
    return sorted(rows, key=lambda row: -row[3])


def depths(denominators: Mapping[str, int], scores: Mapping[str, Sequence[float]]) -> dict[int, list[int]]:
    """Goal size N → how many rollouts reached each of 0 … N."""
    counts: dict[int, Counter[int]] = defaultdict(Counter)
    for task, size in denominators.items():
        counts[size].update(round(q * size) for q in scores[task])
    return {size: [counts[size][reached] for reached in range(size + 1)] for size in sorted(counts)}


def payout(evidence: Evidence) -> Section:
    section = Section("What each predicate pays")
    e = evidence
    if section.lacks((e.scores, NEEDS["results"])):
        return section
    rows = payouts(
        {task: goal.predicates for task, goal in e.goals_2025.items()},
        {task: e.scores[task] for task in e.denominators_2025},
    )
    sources = e.source("results", "goals_2025")
    if rows:
        (best, *_, most, _, _) = rows[0]
        (worst, *_, least, finished, _) = rows[-1]
        section.find(
            f"On tasks with one kind of predicate, {most:.1%} of the rollouts earned some credit on {best}, and "
            f"{least:.1%} on {worst}, where {finished:.1%} finished. "
            f"{sum(row[1] == 1 for row in rows)} of the {len(rows)} rows rest on a single task.",
            *sources,
            payouts=rows,
        )
    section.tabulate(
        "Tasks with one kind of predicate",
        {"Predicate": "text", "Tasks": "d", "Rollouts": ",", "Any credit": ".1%", "Completed": ".1%", "Mean Q": ".3f"},
        rows,
        *sources,
    )
    return section


def depth(evidence: Evidence) -> Section:
    section = Section("How deep rollouts get")
    e = evidence
    if section.lacks((e.scores, NEEDS["results"])):
        return section
    counts = depths(e.denominators_2025, e.scores)
    sources = e.source("results", "goals_2025")
    decoded = sum(map(sum, counts.values()))
    unfit = [task for task in e.scores if task not in e.denominators_2025]
    section.find(
        f"{decoded:,} rollouts decode into a whole number of literals, with no rounding.",
        *sources,
        decoded=decoded,
        left_out=unfit,
        depths=counts,
    )
    if unfit:
        section.lacks((False, NEEDS["goals_2025"]))
        section.find(f"Left out, because their scores do not fit today's goal: {some_of(unfit, 50)}.", *sources)
    if decoded:
        nothing, everything = (sum(own[end] for own in counts.values()) / decoded for end in (0, -1))
        section.find(f"{nothing:.1%} of them earned nothing, and {everything:.1%} succeeded.", *sources)
    rows = [
        (
            size,
            list(e.denominators_2025.values()).count(size),
            sum(own),
            own[0] / sum(own),
            own[-1] / sum(own),
            float(np.average(range(size + 1), weights=own)),
        )
        for size, own in counts.items()
    ]
    section.tabulate(
        "By goal size",
        {
            "Literals": "d",
            "Tasks": "d",
            "Rollouts": ",",
            "Earned nothing": ".1%",
            "Succeeded": ".1%",
            "Mean literals": ".2f",
        },
        rows,
        *sources,
    )
    return section


def never_scored(evidence: Evidence) -> Section:
    section = Section("Tasks that nobody scored on")
    e = evidence
    if section.lacks((e.scores, NEEDS["results"])):
        return section
    tasks = [task for task, scores in e.scores.items() if not any(scores)]
    sources = e.source("results", "goals_2025")
    rollouts = sum(len(e.scores[task]) for task in tasks)
    section.find(
        f"{len(tasks)} tasks never scored, in {rollouts} rollouts.",
        *e.source("results"),
        tasks=tasks,
        rollouts=rollouts,
    )
    reached = [task for task, own in e.task_q.items() if max(own) >= WITHIN_REACH]
    if tasks and reached:
        among, beside = (Counter(p for task in own for p in e.goals_2025[task].predicates) for own in (tasks, reached))
        predicate = max(among, key=lambda name: among[name] / len(tasks) - beside[name] / len(reached))
        others = [
            task for task, scores in e.scores.items() if any(scores) and predicate in e.goals_2025[task].predicates
        ]
        section.find(
            f"{among[predicate]} of them use {predicate}, against {beside[predicate]} of the {len(reached)} tasks on "
            f"which someone reached Q {WITHIN_REACH}. "
            f"{len(others)} other tasks with {predicate} did score.",
            *sources,
            shared=[predicate, among[predicate], beside[predicate], len(reached)],
        )
    rows = [
        (
            task,
            ", ".join(e.goals_2025[task].predicates),
            e.denominators_2025.get(task),
            len(e.task_q[task]),
            len(e.scores[task]),
        )
        for task in tasks
    ]
    section.tabulate(
        "Never scored",
        {"Task": "text", "Predicates": "text", "Out of": "d", "Submissions": "d", "Rollouts": "d"},
        rows,
        *sources,
    )
    return section
