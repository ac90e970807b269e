"""`demosmith benchmark …`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import say, say_json, say_notes, say_table
from demosmith.errors import some_of

app = Typer(no_args_is_help=True, help="BEHAVIOR-1K: exact goals, honest scores, and what the benchmark contains.")

Result = Annotated[Path, Argument(help="A submission file, or a folder of rollout results.", show_default=False)]
Protocol = Annotated[
    int | None, Option(metavar="2025|2026", help="The challenge's year.", show_default="as the files show")
]
Instances = Annotated[
    int | None, Option(help="How many instances a task's Q is over.", show_default="10 in 2025, 20 in 2026")
]
Root = Annotated[Path | None, Option(metavar="CHECKOUT", help="Check task names and scores against this checkout.")]
Goals2025 = Annotated[
    Path | None,
    Option("--goals-2025", metavar="FOLDER", help="The goals of 2025.", show_default="the installed bddl 3.6.0"),
]


@app.command()
def report(
    root: Annotated[Path, Argument(help="A BEHAVIOR-1K checkout.", show_default=False)],
    html: options.Html = None,
    task_metadata: Annotated[
        list[Path] | None, Option(metavar="FILE", help="task.jsonl, or the published study's tasks.json.")
    ] = None,
    demos: Annotated[
        Path | None, Option(metavar="FOLDER", help="Holds the demonstrations' meta/ and annotations/.")
    ] = None,
    goals_2025: Goals2025 = None,
    profile: options.Profiles = None,
    json: options.Json = False,
) -> None:
    """What the benchmark really contains, and what its leaderboard shows, computed from its files."""
    study = demosmith.benchmark_report(
        root, html, task_metadata=task_metadata or (), demos=demos, goals_2025=goals_2025, profiles=profile or ()
    )
    if json:
        return say_json(study.to_dict())
    for section in study.sections.values():
        say(section.title)
        for finding in section.findings:
            say(f"  {finding.text}")
        for need in section.needs:
            say(f"  Needs {need.file} for {need.gives}.")
    return say(f"Report: {html}" if html else "Add --html FILE for the page, with its charts and tables.")


@app.command()
def goals(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="BDDL files, or folders of them.", show_default=False)
    ],
    rollouts: Annotated[
        list[Path] | None,
        Option(metavar="RESULT", help="Results that settle a denominator which depends on the scene."),
    ] = None,
    json: options.Json = False,
) -> None:
    """What each task's Q is out of, and how much of that can be earned."""
    result = demosmith.benchmark_goals(*paths, rollouts=rollouts or ())
    if json:
        return say_json(result.to_dict())
    rows = []
    for name, goal in result.tasks.items():
        size = "scene" if goal.formula else some_of(goal.sizes) or "none"
        rows.append([name, size, str(goal.written), str(goal.earnable), _figure(goal.most_partial_credit, ".2f")])
    say_table(["task", "out of", "written", "can be earned", "most short of success"], rows)
    for name, goal in result.tasks.items():
        if goal.formula:
            implied = f" The rollouts imply {result.implied.get(name) or 'no possible value'}."
            say(f"{name} depends on the scene: {goal.formula}.{implied if name in result.implied else ''}")
        for ignored in goal.ignored:
            say(f"{name} has a condition outside its goal, which is ignored: {ignored}")
    return None


@app.command()
def progress(
    goal: Annotated[Path, Argument(help="The task's BDDL file or folder.", show_default=False)],
    log: Annotated[Path, Argument(help="JSON Lines with the true atoms of each frame.", show_default=False)],
    json: options.Json = False,
) -> None:
    """Q over a rollout, the order in which it satisfied its goal, and what it undid."""
    result = demosmith.benchmark_progress(goal, log)
    if json:
        return say_json(result.to_dict())
    lines = [(event.frame, 0, f"satisfied {event.literal}") for event in result.satisfied]
    lines += [(event.frame, 0, f"undid {event.literal}") for event in result.undone]
    lines += [(frame, 1, f"Q is {q:.3f}") for frame, q in result.q_over_time]
    for frame, _, text in sorted(lines):
        say(f"frame {frame:>6}  {text}")
    return say(f"Final Q: {result.q:.4f}")


@app.command()
def score(
    path: Result,
    protocol: Protocol = None,
    instances: Instances = None,
    root: Root = None,
    goals_2025: Goals2025 = None,
    json: options.Json = False,
) -> None:
    """A result's Q under each definition, with what is missing from it."""
    score = demosmith.benchmark_score(path, protocol=protocol, instances=instances, root=root, goals_2025=goals_2025)
    if json:
        return say_json(score.to_dict())
    say(
        f"Official Q {score.q_official:.4f}, success {_figure(score.success_rate, '.1%')}: over {score.tasks} tasks × "
        f"{score.instances} instances ({score.protocol}), with what is missing as 0."
    )
    if score.interval:
        say(
            f"Q of what was run {score.q_reported:.4f} (95%: {score.interval[0]:.3f} to {score.interval[1]:.3f}), "
            f"success {score.success_rate_reported:.1%}: "
            f"over {score.tasks_reported} tasks and {score.rollouts} rollouts."
        )
    ties = [f"{name.replace('_', ' ')} {value:.4g}" for name, value in score.tiebreakers.items() if value is not None]
    if ties:
        say(f"Tiebreakers: {', '.join(ties)}.")
    if score.tasks_reported is not None and score.tasks_reported < score.tasks:
        unnamed = f"{score.tasks - score.tasks_reported} tasks, which --root would name"
        say(f"Not run: {some_of(score.missing_tasks or ()) or unnamed}.")
    if incomplete := [f"{task} ({count} of {score.instances})" for task, count in score.incomplete_tasks.items()]:
        say(f"Incomplete: {some_of(incomplete)}.")
    if repeated := [f"{task} {some_of(ids)}" for task, ids in score.duplicated.items()]:
        say(f"Run twice, and counted by the first attempt: {some_of(repeated)}.")
    return say_notes(score.notes)


@app.command()
def compare(
    a: Result,
    b: Result,
    protocol: Protocol = None,
    instances: Instances = None,
    root: Root = None,
    goals_2025: Goals2025 = None,
    json: options.Json = False,
) -> None:
    """Two results on the tasks that both ran, paired by instance where the ids match."""
    pair = demosmith.benchmark_compare(a, b, protocol=protocol, instances=instances, root=root, goals_2025=goals_2025)
    if json:
        return say_json(pair.to_dict())
    changes = sorted(pair.per_task.items(), key=lambda entry: entry[1][0] - entry[1][1])
    rows = [[task, f"{q_a:.3f}", f"{q_b:.3f}", f"{q_b - q_a:+.3f}"] for task, (q_a, q_b) in changes]
    say_table(["task", "A", "B", "B − A"], rows)
    low, high = pair.interval
    say(
        f"A {pair.q_a:.4f}, B {pair.q_b:.4f}: {pair.q_b - pair.q_a:+.4f} (95%: {low:+.3f} to {high:+.3f}). "
        f"{pair.paired_tasks} tasks are paired by instance."
    )
    say(
        f"{len(pair.rose)} rose, {len(pair.fell)} fell and {len(pair.matched)} matched. {len(pair.only_in_a)} are "
        f"only in A, and {len(pair.only_in_b)} only in B."
    )
    return say(pair.verdict)


def _figure(value: float | None, form: str) -> str:
    return "unknown" if value is None else format(value, form)
