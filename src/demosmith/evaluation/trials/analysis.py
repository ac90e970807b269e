"""Unblind the records: each policy's scores, and paired comparisons between policies."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import numpy as np

from demosmith.errors import UsageError, some_of
from demosmith.evaluation.intervals import Interval, difference_estimate, score_estimate
from demosmith.evaluation.significance import LEVEL, holm, paired_p_value, trials_needed
from demosmith.evaluation.trials.records import Record
from demosmith.evaluation.trials.schedule import Schedule, UnblindingKey
from demosmith.files.display import Shown

# A task and a condition; None stands for all of them.
Scope = tuple[str | None, str | None]
# By policy, then by task and condition, then by start.
_Scores = Mapping[str, Mapping[tuple[str, str], Mapping[int, float]]]


@dataclass(frozen=True)
class PolicyScore:
    """Tasks and conditions have equal weight."""

    policy: str
    task: str | None
    condition: str | None
    trials: int
    score: float
    interval: Interval


@dataclass(frozen=True)
class PolicyComparison:
    """b − a, over the starts that both have met. `p_corrected` allows for all comparisons of the report.

    `shown` means significant. Otherwise, `trials_needed` of each policy would detect this difference if it is real.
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

    @property
    def is_overall(self) -> bool:
        return self.task is None and self.condition is None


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
class TrialsReport(Shown):
    shown_by = "trials_report"

    planned: int
    recorded: int
    scores: Sequence[PolicyScore]
    comparisons: Sequence[PolicyComparison]
    steps: Sequence[StepOutcome]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def worst_steps(self) -> list[StepOutcome]:
        """For each task and policy with a failure, the step that most often fails first."""
        groups = itertools.groupby(self.steps, lambda step: (step.task, step.policy))
        worst = [max(steps, key=lambda step: step.first_failures) for _, steps in groups]
        return [step for step in worst if step.first_failures]


def scopes_of(tasks: Sequence[str], conditions: Sequence[str]) -> list[Scope]:
    """The overall scope first. A lone task or condition adds no scope."""
    by_task, by_condition = ([None, *names] if len(names) > 1 else [None] for names in (tasks, conditions))
    return list(itertools.product(by_task, by_condition))


def family_size(scope: Scope, scopes: int, pairs: int) -> int:
    """The Bonferroni divisor. The overall comparisons share half of the level, and the finer ones the other half."""
    return pairs if scopes == 1 else 2 * pairs * (1 if scope == (None, None) else scopes - 1)


def unblind(schedule: Schedule, key: UnblindingKey, records: Mapping[str, Record]) -> TrialsReport:
    if not records:
        raise UsageError("no trial has been recorded.\nScore some with `demosmith trials record`.")
    scores: dict[str, dict[tuple[str, str], dict[int, float]]] = {policy: defaultdict(dict) for policy in key.policies}
    for trial in schedule.trials:
        if record := records.get(trial.code):
            scores[key.policy_by_code[trial.code]][trial.task, trial.condition][trial.start] = record.score
    scopes = scopes_of(list(schedule.steps), list(dict.fromkeys(trial.condition for trial in schedule.trials)))
    steps = list(_step_outcomes(schedule, key, records))
    notes = list(_notes(schedule, records))
    policy_scores = list(_policy_scores(scores, scopes))
    return TrialsReport(len(schedule.trials), len(records), policy_scores, _comparisons(scores, scopes), steps, notes)


def _within(cell: tuple[str, str], scope: Scope) -> bool:
    return scope[0] in (None, cell[0]) and scope[1] in (None, cell[1])


def _policy_scores(scores: _Scores, scopes: Sequence[Scope]) -> Iterator[PolicyScore]:
    for scope, policy in itertools.product(scopes, scores):
        if groups := [list(by_start.values()) for cell, by_start in scores[policy].items() if _within(cell, scope)]:
            estimate = score_estimate(groups)
            yield PolicyScore(policy, *scope, sum(map(len, groups)), estimate.value, estimate.interval)


def _comparisons(scores: _Scores, scopes: Sequence[Scope]) -> list[PolicyComparison]:
    pairs = list(itertools.combinations(scores, 2))
    comparisons = []
    for family in filter(None, (scopes[:1], scopes[1:])):
        tests = family_size(family[0], len(scopes), len(pairs))
        compared = list(filter(None, (_compare(scores, a, b, scope, tests) for scope in family for a, b in pairs)))
        for comparison, p in zip(compared, holm([test.p for test in compared]), strict=True):
            corrected = min(p * min(len(scopes), 2), 1)
            shown = corrected < LEVEL
            needed = None if shown else comparison.trials_needed
            comparisons.append(replace(comparison, p_corrected=corrected, shown=shown, trials_needed=needed))
    return comparisons


def _compare(scores: _Scores, a: str, b: str, scope: Scope, tests: int) -> PolicyComparison | None:
    pairs = []
    for cell, first in scores[a].items():
        if _within(cell, scope):
            second = scores[b].get(cell, {})
            pairs += [(first[start], second[start]) for start in sorted(first) if start in second]
    if not pairs:
        return None
    differences = np.diff(pairs).ravel()
    # Pairs have equal weight, as in the test.
    mean, interval = astuple(difference_estimate([differences]))
    # A few pairs estimate their correlation poorly, so no gain from pairing is assumed.
    variance = float(max(np.var(pairs, axis=0).sum(), differences.var()))
    needed = max(trials_needed(mean, variance, tests), len(pairs) + 1) if abs(mean) > 1e-9 else None
    return PolicyComparison(a, b, *scope, len(pairs), mean, interval, paired_p_value(differences), trials_needed=needed)


def _step_outcomes(schedule: Schedule, key: UnblindingKey, records: Mapping[str, Record]) -> Iterator[StepOutcome]:
    scored = defaultdict(list)
    for trial in schedule.trials:
        if record := records.get(trial.code):
            scored[trial.task, key.policy_by_code[trial.code]].append(record.scores)
    for task, policy in itertools.product(schedule.steps, key.policies):
        if len(scores := np.array(scored[task, policy])):
            failed = scores < 1
            first_failures = Counter(failed.argmax(axis=1)[failed.any(axis=1)].tolist())
            for n, step in enumerate(schedule.steps[task]):
                yield StepOutcome(policy, task, step, float(scores[:, n].mean()), first_failures[n], len(scores))


def _notes(schedule: Schedule, records: Mapping[str, Record]) -> Iterator[str]:
    if missing := len(schedule.trials) - len(records):
        yield (
            f"{missing} of {len(schedule.trials)} trials are not recorded. Comparisons use the starts that both "
            "policies have met. Looking now and going on later makes a false finding likelier."
        )
    for task in schedule.steps:
        codes = [trial.code for trial in schedule.trials if trial.task == task and trial.code in records]
        scorers = {records[code].scorer.casefold(): records[code].scorer for code in codes}
        if len(scorers) > 1:
            yield f"{task} had {len(scorers)} scorers ({some_of(scorers.values())}), who may not judge alike."
