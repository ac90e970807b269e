"""What `benchmark budget`, `score` and `compare` say. The page's comparison has the same words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from demosmith.errors import counted, some_of

if TYPE_CHECKING:
    from demosmith.benchmark.budget import Budget
    from demosmith.benchmark.comparison import ResultComparison
    from demosmith.benchmark.scoring import Score

Table = tuple[list[str], list[list[str]]]


def figure(value: float | None, form: str) -> str:
    return "unknown" if value is None else format(value, form)


def budget_lines(budget: "Budget") -> Iterator[str]:
    done = f" Done already: {budget.done:,}." if budget.done else ""
    yield (
        f"{counted(budget.rollouts, 'rollout')} of {counted(budget.tasks, 'task')}: at most {budget.steps:,} steps and "
        f"{budget.hours:,.1f} hours.{done}"
    )
    if len(budget.shards) > 1:
        yield f"On {len(budget.shards)} workers, that is {budget.wall_hours:,.1f} hours."
    if budget.rollouts and budget.interval:
        left = sum(row.wanted - row.planned for row in budget.ranking)
        unknown = sum(not row.own_rollouts for row in budget.ranking if row.planned)
        yield (
            f"Rollouts left out: {left:,}. The plan may add {budget.expected_q:.4f} to the official Q "
            f"({budget.interval[0]:.4f} to {budget.interval[1]:.4f}). You have no rollout of {unknown} of its tasks. "
            "Where two tasks' intervals overlap, their order is a guess."
        )


def shard_table(budget: "Budget") -> Table:
    return ["shard", "rollouts", "steps", "hours"], [
        [str(number), f"{len(shard.rollouts):,}", f"{shard.steps:,}", f"{shard.hours:,.1f}"]
        for number, shard in enumerate(budget.shards)
    ]


def ranking_table(budget: "Budget") -> Table:
    return ["task", "expected Q", "95%", "Q an hour", "yours", "field's", "planned"], [
        [
            *(row.task, f"{row.q:.2f}", "{:.2f} to {:.2f}".format(*row.interval), f"{row.q_per_hour:.2f}"),
            *(str(row.own_rollouts), str(row.field_rollouts), f"{row.planned} of {row.wanted}"),
        ]
        for row in budget.ranking
        if row.planned
    ]


def score_table(score: "Score") -> Table:
    return ["task", "rollouts", "successes", "Q of what was run", "official", "official Q"], [
        [
            row.task,
            str(row.rollouts),
            str(row.successes),
            figure(row.q, ".3f"),
            f"{row.official_rollouts} of {score.instances}",
            f"{row.q_official:.3f}",
        ]
        for row in score.by_task
        if row.rollouts
    ]


def score_lines(score: "Score") -> Iterator[str]:
    yield (
        f"Official Q {score.q_official:.4f}, success {figure(score.success_rate, '.1%')}: over {score.tasks} tasks × "
        f"{score.instances} instances ({score.protocol}), with what is missing as 0."
    )
    if score.interval:
        yield (
            f"Q of what was run {score.q_reported:.4f} (95%: {score.interval[0]:.3f} to {score.interval[1]:.3f}), "
            f"success {score.success_rate_reported:.1%}: "
            f"over {score.tasks_reported} tasks and {score.rollouts} rollouts."
        )
    ties = [f"{name.replace('_', ' ')} {value:.4g}" for name, value in score.tiebreakers.items() if value is not None]
    if ties:
        yield f"Tiebreakers: {', '.join(ties)}."
    if score.tasks_reported is not None and score.tasks_reported < score.tasks:
        unnamed = f"{score.tasks - score.tasks_reported} tasks, which --root would name"
        yield f"Not run: {some_of(score.missing_tasks or ()) or unnamed}."
    if incomplete := [f"{task} ({count} of {score.instances})" for task, count in score.incomplete_tasks.items()]:
        yield f"Incomplete: {some_of(incomplete)}."
    if repeated := [f"{task} {some_of(ids)}" for task, ids in score.duplicated.items()]:
        yield f"Run twice, and counted by the first attempt: {some_of(repeated)}."


def comparison_table(pair: "ResultComparison") -> Table:
    changes = sorted(pair.per_task.items(), key=lambda entry: entry[1][0] - entry[1][1])
    return ["task", "A", "B", "B − A"], [
        [task, f"{q_a:.3f}", f"{q_b:.3f}", f"{q_b - q_a:+.3f}"] for task, (q_a, q_b) in changes
    ]


def comparison_lines(pair: "ResultComparison") -> Iterator[str]:
    low, high = pair.interval
    yield (
        f"A {pair.q_a:.4f}, B {pair.q_b:.4f}: {pair.q_b - pair.q_a:+.4f} (95%: {low:+.3f} to {high:+.3f}). "
        f"{pair.paired_tasks} tasks are paired by instance."
    )
    yield (
        f"{len(pair.rose)} rose, {len(pair.fell)} fell and {len(pair.matched)} matched. {len(pair.only_in_a)} are "
        f"only in A, and {len(pair.only_in_b)} only in B."
    )
    yield pair.verdict
