"""The Q that a team can expect on each task: the field's, updated by the team's own rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from demosmith.benchmark.results import Result
from demosmith.numerics.distributions import beta_quantile

# The field's Q weighs as much as this many of the team's own rollouts. Teams differ that much.
PRIOR_ROLLOUTS = 1.0
# Nothing is taken as impossible, or as certain.
LEAST_Q = 0.02


@dataclass(frozen=True)
class Prospect:
    """The mean of a beta distribution, and its 95% interval. It rests on so many `own` and `field` rollouts."""

    q: float
    interval: tuple[float, float]
    own: int
    field: int


def prospects(tasks: Sequence[str], own: Sequence[Result], field: Sequence[Result]) -> dict[str, Prospect]:
    """A task that nobody has run begins at the mean of the others."""
    theirs, ours = _scores(tasks, field), _scores(tasks, own)
    means = {task: fmean(scores) for task, scores in theirs.items() if scores}
    usual = fmean(list(means.values()) or [fmean(scores) for scores in ours.values() if scores] or [0.5])
    found = {}
    for task, scores in ours.items():
        prior = min(max(means.get(task, usual), LEAST_Q), 1 - LEAST_Q)
        earned = PRIOR_ROLLOUTS * prior + sum(scores)
        weight = PRIOR_ROLLOUTS + len(scores)
        low, high = (beta_quantile(earned, weight - earned, share) for share in (0.025, 0.975))
        found[task] = Prospect(earned / weight, (low, high), len(scores), len(theirs[task]))
    return found


def _scores(tasks: Sequence[str], results: Sequence[Result]) -> dict[str, list[float]]:
    """A rollout that two of the results hold counts once."""
    runs = {task: [own for result in results for own in result.by_task.get(task, {}).values()] for task in tasks}
    return {task: list({Path(own.place).resolve(): own.q for own in run}.values()) for task, run in runs.items()}
