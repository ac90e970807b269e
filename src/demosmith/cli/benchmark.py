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
        lines = [finding.text for finding in section.findings] + [
            f"Needs {need.file} for {need.gives}." for need in section.needs
        ]
        say("\n  ".join([section.title, *lines]))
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
    found = demosmith.benchmark_goals(*paths, rollouts=rollouts or ())
    if json:
        return say_json(found.to_dict())
    rows = [
        [
            name,
            "scene" if goal.formula else some_of(goal.sizes) or "none",
            str(goal.written),
            str(goal.earnable),
            _figure(goal.most_partial_credit, ".2f"),
        ]
        for name, goal in found.tasks.items()
    ]
    say_table(["task", "out of", "written", "can be earned", "most short of success"], rows)
    for name, goal in found.tasks.items():
        if goal.formula:
            implied = (
                f" The rollouts imply {found.implied[name] or 'no possible value'}." if name in found.implied else ""
            )
            say(f"{name} depends on the scene: {goal.formula}.{implied}")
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
    course = demosmith.benchmark_progress(goal, log)
    if json:
        return say_json(course.to_dict())
    events = [
        (event.frame, 0, f"{verb} {event.literal}")
        for verb, own in (("satisfied", course.satisfied), ("undid", course.undone))
        for event in own
    ]
    for frame, _, text in sorted([*events, *((frame, 1, f"Q is {q:.3f}") for frame, q in course.q_over_time)]):
        say(f"frame {frame:>6}  {text}")
    return say(f"Final Q: {course.q:.4f}")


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
    found = demosmith.benchmark_score(path, protocol=protocol, instances=instances, root=root, goals_2025=goals_2025)
    if json:
        return say_json(found.to_dict())
    say(
        f"Official Q {found.q_official:.4f}, success {_figure(found.success_rate, '.1%')}: over {found.tasks} tasks × "
        f"{found.instances} instances ({found.protocol}), with what is missing as 0."
    )
    if found.interval:
        say(
            f"Q of what was run {found.q_reported:.4f} (95%: {found.interval[0]:.3f} to {found.interval[1]:.3f}), "
            f"success {found.success_rate_reported:.1%}: "
            f"over {found.tasks_reported} tasks and {found.rollouts} rollouts."
        )
    if tiebreakers := [
        f"{name.replace('_', ' ')} {value:.4g}" for name, value in found.tiebreakers.items() if value is not None
    ]:
        say(f"Tiebreakers: {', '.join(tiebreakers)}.")
    if found.tasks_reported is not None and found.tasks_reported < found.tasks:
        unnamed = f"{found.tasks - found.tasks_reported} tasks, which --root would name"
        say(f"Not run: {some_of(found.missing_tasks or ()) or unnamed}.")
    for label, listed in (
        ("Incomplete", [f"{task} ({count} of {found.instances})" for task, count in found.incomplete_tasks.items()]),
        (
            "Run twice, and counted by the first attempt",
            [f"{task} {some_of(ids)}" for task, ids in found.duplicated.items()],
        ),
    ):
        if listed:
            say(f"{label}: {some_of(listed)}.")
    say_notes(found.notes)
    return None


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
    found = demosmith.benchmark_compare(a, b, protocol=protocol, instances=instances, root=root, goals_2025=goals_2025)
    if json:
        return say_json(found.to_dict())
    changes = sorted(found.per_task.items(), key=lambda entry: entry[1][0] - entry[1][1])
    say_table(
        ["task", "A", "B", "B − A"],
        [[task, f"{one:.3f}", f"{other:.3f}", f"{other - one:+.3f}"] for task, (one, other) in changes],
    )
    low, high = found.interval or (0, 0)
    say(
        f"A {found.q_a:.4f}, B {found.q_b:.4f}: {found.q_b - found.q_a:+.4f} (95%: {low:+.3f} to {high:+.3f}). "
        f"{found.paired_tasks} tasks are paired by instance."
    )
    say(
        f"{len(found.rose)} rose, {len(found.fell)} fell and {len(found.matched)} matched. {len(found.only_in_a)} are "
        f"only in A, and {len(found.only_in_b)} only in B."
    )
    return say(found.verdict)


def _figure(value: float | None, form: str) -> str:
    return "unknown" if value is None else format(value, form)
