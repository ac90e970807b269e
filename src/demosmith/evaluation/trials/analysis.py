"""Unblind the records: each policy's scores, and paired comparisons between policies."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from demosmith.errors import UsageError, some_of
from demosmith.evaluation.intervals import Interval, difference_estimate, score_estimate
from demosmith.evaluation.significance import LEVEL, holm, paired_p_value, trials_needed
from demosmith.evaluation.trials.records import Record
from demosmith.evaluation.trials.schedule import Key, Schedule

# A task and a condition; None stands for all of them.
Scope = tuple[str | None, str | None]
# By policy, then by task and condition, then by start.
_Scores = Mapping[str, Mapping[tuple[str, str], Mapping[int, float]]]


@dataclass(frozen=True)
class PolicyScore:
    """Over several tasks or conditions, each counts alike."""

    policy: str
    task: str | None
    condition: str | None
    trials: int
    score: float
    interval: Interval


@dataclass(frozen=True)
class Comparison:
    """b − a, over the starts that both have met. `p_corrected` allows for all comparisons of the report.

    Where nothing is shown, `trials_needed` of each policy would find this difference, if it is real.
    """

    a: str
    b: str
    task: str | None
    condition: str | None
    pairs: int
    difference: float
    interval: Interval
    p: float
    p_corrected: float = 1.0
    shown: bool = False
    trials_needed: int | None = None


@dataclass(frozen=True)
class StepOutcome:
    """`first_failures` counts the trials in which this was the first step to score below 1."""

    policy: str
    task: str
    step: str
    score: float
    first_failures: int
    trials: int


@dataclass(frozen=True)
class TrialsReport:
    planned: int
    recorded: int
    scores: Sequence[PolicyScore]
    comparisons: Sequence[Comparison]
    steps: Sequence[StepOutcome]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def scopes_of(tasks: Sequence[str], conditions: Sequence[str]) -> list[Scope]:
    """All together first. With one task or one condition, nothing is listed twice."""
    by_task, by_condition = ([None, *names] if len(names) > 1 else [None] for names in (tasks, conditions))
    return list(itertools.product(by_task, by_condition))


def family_size(scope: Scope, scopes: int, pairs: int) -> int:
    """The overall comparisons have half of the 5% to themselves, and all finer ones share the other half."""
    return pairs if scopes == 1 else 2 * pairs * (1 if scope == (None, None) else scopes - 1)


def unblind(schedule: Schedule, key: Key, records: Mapping[str, Record]) -> TrialsReport:
    if not records:
        raise UsageError("no trial has been recorded.\nScore some with `demosmith trials record`.")
    scores: dict[str, dict[tuple[str, str], dict[int, float]]] = {policy: defaultdict(dict) for policy in key.policies}
    for trial in schedule.trials:
        if record := records.get(trial.code):
            scores[key.codes[trial.code]][trial.task, trial.condition][trial.start] = record.score
    scopes = scopes_of(list(schedule.steps), list(dict.fromkeys(trial.condition for trial in schedule.trials)))
    own = [
        PolicyScore(policy, *scope, sum(map(len, groups)), *vars(score_estimate(groups)).values())
        for scope in scopes
        for policy in key.policies
        if (groups := [list(by_start.values()) for cell, by_start in scores[policy].items() if _within(cell, scope)])
    ]
    return TrialsReport(
        len(schedule.trials),
        len(records),
        own,
        _comparisons(scores, scopes),
        list(_steps(schedule, key, records)),
        list(_notes(schedule, records)),
    )


def _within(cell: tuple[str, str], scope: Scope) -> bool:
    return all(wanted in (None, own) for own, wanted in zip(cell, scope, strict=True))


def _comparisons(scores: _Scores, scopes: Sequence[Scope]) -> list[Comparison]:
    pairs = list(itertools.combinations(scores, 2))
    families = [
        [
            own
            for scope in family
            for a, b in pairs
            if (own := _compared(scores, a, b, scope, family_size(scope, len(scopes), len(pairs))))
        ]
        for family in (scopes[:1], scopes[1:])
    ]
    comparisons = []
    for family in filter(None, families):
        for own, p in zip(family, holm([own.p for own in family]), strict=True):
            corrected = min(p * min(len(scopes), 2), 1)
            shown = corrected < LEVEL
            comparisons.append(
                replace(own, p_corrected=corrected, shown=shown, trials_needed=None if shown else own.trials_needed)
            )
    return comparisons


def _compared(scores: _Scores, a: str, b: str, scope: Scope, tests: int) -> Comparison | None:
    groups = [
        np.array([(own[start], scores[b][cell][start]) for start in starts])
        for cell, own in scores[a].items()
        if _within(cell, scope) and (starts := sorted(own.keys() & scores[b].get(cell, {}).keys()))
    ]
    if not groups:
        return None
    both = np.vstack(groups)
    differences = both[:, 1] - both[:, 0]
    # Each pair counts alike, as in the test.
    estimate = difference_estimate([differences])
    # A few pairs say little of how alike the policies fare at a start, so no gain from pairing is counted on.
    variance = float(max(both.var(axis=0).sum(), differences.var()))
    needed = max(trials_needed(estimate.value, variance, tests), len(both) + 1) if abs(estimate.value) > 1e-9 else None
    return Comparison(
        a, b, *scope, len(both), estimate.value, estimate.interval, paired_p_value(differences), trials_needed=needed
    )


def _steps(schedule: Schedule, key: Key, records: Mapping[str, Record]) -> Iterator[StepOutcome]:
    scored = defaultdict(list)
    for trial in (trial for trial in schedule.trials if trial.code in records):
        scored[trial.task, key.codes[trial.code]].append(records[trial.code].scores)
    for task, policy in itertools.product(schedule.steps, key.policies):
        if len(own := np.array(scored[task, policy])):
            firsts = Counter((own < 1).argmax(axis=1)[(own < 1).any(axis=1)].tolist())
            for place, step in enumerate(schedule.steps[task]):
                yield StepOutcome(policy, task, step, float(own[:, place].mean()), firsts[place], len(own))


def _notes(schedule: Schedule, records: Mapping[str, Record]) -> Iterator[str]:
    if missing := len(schedule.trials) - len(records):
        yield (
            f"{missing} of {len(schedule.trials)} trials are not recorded. Comparisons use the starts that both "
            f"policies "
            "have met. Looking now and going on later makes a false finding likelier."
        )
    for task in schedule.steps:
        scorers = {
            (name := records[t.code].scorer).casefold(): name
            for t in schedule.trials
            if t.task == task and t.code in records
        }
        if len(scorers) > 1:
            yield f"{task} had {len(scorers)} scorers ({some_of(scorers.values())}), who may not judge alike."
