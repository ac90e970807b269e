"""The section on the 2025 leaderboard, and how much of it is coverage."""

import numpy as np

from demosmith.benchmark.comparison import compare
from demosmith.benchmark.composition.evidence import NEEDS, Evidence
from demosmith.benchmark.composition.parts import Section


def leaderboard(evidence: Evidence) -> Section:
    section = Section("The leaderboard")
    e = evidence
    if section.lacks((e.scores, NEEDS["results"])):
        return section
    sources = e.source("results")
    entries = sorted(zip(e.results, e.official, strict=True), key=lambda entry: -entry[1].q_official)
    covered = [len(result.by_task) for result in e.results]
    incomplete = sum(len(score.incomplete_tasks) for score in e.official)
    section.find(
        f"{covered.count(len(e.carried))} of the {len(covered)} submissions report all {len(e.carried)} tasks, and the "
        f"median one reports {np.median(covered):g}. "
        f"Of the {sum(covered)} tasks that they report, {incomplete} lack some rollouts.",
        *sources,
        submissions=len(covered),
        complete=covered.count(len(e.carried)),
        median_tasks=float(np.median(covered)),
        reported=sum(covered),
        incomplete=incomplete,
    )
    official = float(np.mean([score.q_official for score in e.official]))
    run = float(np.mean(list(e.mean_q.values())))
    section.find(
        f"The field's mean Q is {official:.3f} if all that is missing counts as zero, as it does officially. Over the "
        f"rollouts that were run, task by task, it is {run:.3f}.",
        *sources,
        field_official=official,
        field_run=run,
    )
    rows = [
        (
            r.team,
            r.affiliation,
            r.track,
            r.testset,
            s.q_official,
            s.q_reported,
            s.tasks_reported,
            s.rollouts,
            s.success_rate,
        )
        for r, s in entries
    ]
    columns = {
        "Team": "text",
        "Affiliation": "text",
        "Track": "text",
        "Set": "text",
        "Official Q": ".4f",
        "Q of what was run": ".4f",
        "Tasks": "d",
        "Rollouts": "d",
        "Success": ".1%",
    }
    section.tabulate("Submissions", columns, rows, *sources)
    section.figures["entries"] = [
        (f"{r.team} ({r.testset})", s.q_official, s.q_reported, s.tasks_reported) for r, s in entries
    ]

    hidden = {(result.team, result.track): (result, score) for result, score in entries if result.testset == "hidden"}
    pairs = {
        public.team: compare(public, hidden[public.team, public.track][0], score, hidden[public.team, public.track][1])
        for public, score in entries
        if public.testset == "public"
        and (public.team, public.track) in hidden
        and public.by_task.keys() & hidden[public.team, public.track][0].by_task.keys()
    }
    section.figures["public_against_hidden"] = {team: pair.to_dict() for team, pair in pairs.items()}
    for team, pair in pairs.items():
        if pair.only_coverage and pair.official_a and pair.shared_official_a and (pair.only_in_a or pair.only_in_b):
            section.find(
                f"{team} went from {pair.official_a:.4f} in public to {pair.official_b:.4f} on the hidden set "
                f"({pair.official_b / pair.official_a - 1:+.0%}), which is only coverage. "
                f"On the {pair.shared_tasks} tasks in both files, it went from {pair.shared_official_a:.4f} to "
                f"{pair.shared_official_b:.4f} ({pair.shared_official_b / pair.shared_official_a - 1:+.1%}).",
                *sources,
            )
    rows_of_pairs = [
        (
            team,
            p.official_a,
            p.official_b,
            p.shared_tasks,
            p.q_a,
            p.q_b,
            "{:+.3f} to {:+.3f}".format(*p.interval or (0, 0)),
            f"{len(p.rose)} / {len(p.fell)} / {len(p.matched)}",
        )
        for team, p in pairs.items()
    ]
    columns = {
        "Team": "text",
        "Public": ".4f",
        "Hidden": ".4f",
        "Shared tasks": "d",
        "Public, run": ".4f",
        "Hidden, run": ".4f",
        "95% interval of the change": "text",
        "Rose / fell / same": "text",
    }
    section.tabulate(
        "Public against hidden: as published, and over the rollouts run on shared tasks",
        columns,
        rows_of_pairs,
        *sources,
    )
    return section
