"""The section on the 2025 leaderboard, and how much of the ranking is coverage."""

from collections.abc import Sequence

import numpy as np

from demosmith.benchmark.comparison import ResultComparison, compare_results
from demosmith.benchmark.composition.inputs import StudyInputs
from demosmith.benchmark.composition.sections import Cell, SectionBuilder
from demosmith.benchmark.results import Result
from demosmith.benchmark.scoring import Score


def describe_leaderboard(section: SectionBuilder, inputs: StudyInputs) -> None:
    section.cite("results")
    _coverage(section, inputs)
    ranked = sorted(inputs.submissions, key=lambda submission: -submission[1].q_official)
    official = float(np.mean([score.q_official for _, score in inputs.submissions]))
    run = float(np.mean(list(inputs.mean_q.values())))
    section.add_finding(
        f"The field's mean Q is {official:.3f} if all that is missing counts as zero, as it does officially. "
        f"Over the rollouts that were run, task by task, it is {run:.3f}."
    )
    entries = [
        (f"{result.team} ({result.testset})", score.q_official, score.q_reported, score.tasks_reported)
        for result, score in ranked
    ]
    section.add_figures(field_official=official, field_run=run, entries=entries)
    section.add_cells("Submissions", (_submission_row(result, score) for result, score in ranked))
    _public_against_hidden(section, ranked)


def _coverage(section: SectionBuilder, inputs: StudyInputs) -> None:
    tasks = len(inputs.carried_tasks)
    reported = [len(result.by_task) for result in inputs.results]
    complete = reported.count(tasks)
    median = float(np.median(reported))
    incomplete = sum(len(score.incomplete_tasks) for _, score in inputs.submissions)
    section.add_finding(
        f"{complete} of the {len(reported)} submissions report all {tasks} tasks, and the median one reports "
        f"{median:g}. Of the {sum(reported)} tasks that they report, {incomplete} lack some rollouts."
    )
    section.add_figures(submissions=len(reported), complete=complete, median_tasks=median)
    section.add_figures(reported=sum(reported), incomplete=incomplete)


def _submission_row(result: Result, score: Score) -> list[Cell]:
    return [
        ("Team", "text", result.team),
        ("Affiliation", "text", result.affiliation),
        ("Track", "text", result.track),
        ("Set", "text", result.testset),
        ("Official Q", ".4f", score.q_official),
        ("Official success", ".1%", score.success_rate),
        ("Tasks", "d", score.tasks_reported),
        ("Rollouts", "d", score.rollouts),
        ("Q of what was run", ".4f", score.q_reported),
        ("Success of what was run", ".1%", score.success_rate_reported),
    ]


def _public_against_hidden(section: SectionBuilder, ranked: Sequence[tuple[Result, Score]]) -> None:
    by_entry = {(result.team, result.track, result.testset): (result, score) for result, score in ranked}
    pairs = {}
    for public, public_score in ranked:
        if public.testset == "public" and (entry := by_entry.get((public.team, public.track, "hidden"))):
            hidden, hidden_score = entry
            if public.by_task.keys() & hidden.by_task.keys():
                pairs[public.team] = compare_results(public, hidden, public_score, hidden_score)
    section.add_figures(public_against_hidden={team: pair.to_dict() for team, pair in pairs.items()})
    for team, pair in pairs.items():
        if pair.only_coverage and pair.official_a and pair.q_a and (pair.only_in_a or pair.only_in_b):
            section.add_finding(
                f"{team} went from {pair.official_a:.4f} in public to {pair.official_b:.4f} on the hidden set "
                f"({pair.official_b / pair.official_a - 1:+.0%}), which is only coverage. "
                f"On the {pair.shared_tasks} tasks in both files, the Q of what was run went from {pair.q_a:.4f} to "
                f"{pair.q_b:.4f} ({pair.q_b / pair.q_a - 1:+.1%})."
            )
    title = "Public against hidden: as published, and over the rollouts run on shared tasks"
    section.add_cells(title, (_pair_row(team, pair) for team, pair in pairs.items()))


def _pair_row(team: str, pair: ResultComparison) -> list[Cell]:
    return [
        ("Team", "text", team),
        ("Public, official", ".4f", pair.official_a),
        ("Hidden, official", ".4f", pair.official_b),
        ("Shared tasks", "d", pair.shared_tasks),
        ("Public, run", ".4f", pair.q_a),
        ("Hidden, run", ".4f", pair.q_b),
        ("Change, run", "+.1%", pair.q_b / pair.q_a - 1 if pair.q_a else None),
        ("95% interval of the difference", "text", "{:+.3f} to {:+.3f}".format(*pair.interval)),
        ("Rose / fell / same", "text", f"{len(pair.rose)} / {len(pair.fell)} / {len(pair.matched)}"),
    ]
