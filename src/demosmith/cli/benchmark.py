"""`demosmith benchmark …`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

import demosmith
from demosmith.cli import options
from demosmith.cli.terminal import say, say_json, say_notes, say_table
from demosmith.errors import some_of
from demosmith.report import benchmark_wording as wording

MAX_PRINTED = 20

app = Typer(
    no_args_is_help=True,
    help="BEHAVIOR-1K: compute plans, exact goals, honest scores, and what the benchmark contains.",
)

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
TaskMetadata = Annotated[
    list[Path] | None, Option(metavar="FILE", help="task.jsonl, or the published study's tasks.json.")
]
Csv = Annotated[Path | None, Option(metavar="FILE", help="Write a line for each task.")]
Clone = Annotated[Path, Argument(help="A BEHAVIOR-1K checkout.", show_default=False)]


@app.command()
def budget(
    context: Context,
    root: Clone,
    steps_per_second: Annotated[float, Option(metavar="S", help="Of one worker, with your policy.")],
    instances: Annotated[int | None, Option(metavar="N", help="Of each task.", show_default="20")] = None,
    workers: Annotated[int, Option(metavar="N", help="How many shards to make.")] = 1,
    tasks: Annotated[list[str] | None, Option(metavar="NAMES", help="Names or numbers, such as 0-49.")] = None,
    load_seconds: Annotated[float, Option(metavar="S", help="To start the evaluator and load a scene.")] = 0,
    done: Annotated[Path | None, Option(metavar="RESULTS", help="Plan only what these lack.")] = None,
    hours: Annotated[float | None, Option(metavar="H", help="Each worker's limit. The most Q comes first.")] = None,
    earlier: Annotated[list[Path] | None, Option(metavar="RESULTS", help="More of yours, to judge tasks by.")] = None,
    task_metadata: TaskMetadata = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write each shard as the evaluator's arguments.")] = None,
    json: options.Json = False,
) -> None:
    """The most that an evaluation can cost, in balanced shards."""
    planned = demosmith.benchmark_budget(root, **options.keywords(context, "root"))
    if json:
        return say_json(planned.to_dict())
    if planned.ranking and planned.rollouts:
        say_table(*wording.ranking_table(planned))
    if workers > 1:
        say_table(*wording.shard_table(planned))
    say("\n".join(wording.budget_lines(planned)))
    if out:
        first = shlex.quote(str(out / "shard_0.txt"))
        say(f"Run each like: xargs -r -L1 python -m omnigibson.eval.eval --output-dir RESULTS < {first}")
    elif 0 < planned.rollouts <= MAX_PRINTED:
        say("\n".join(rollout.arguments for shard in planned.shards for rollout in shard.rollouts))
    elif planned.rollouts:
        say("Add --out DIR for the evaluator's arguments.")
    return say_notes(planned.notes)


@app.command()
def report(
    root: Clone,
    html: options.Html = None,
    csv: Csv = None,
    task_metadata: TaskMetadata = None,
    demos: Annotated[
        Path | None, Option(metavar="FOLDER", help="Holds the demonstrations' meta/ and annotations/.")
    ] = None,
    goals_2025: Goals2025 = None,
    profile: options.Profiles = None,
    json: options.Json = False,
) -> None:
    """What the benchmark really contains, and what its leaderboard shows, computed from its files."""
    study = demosmith.benchmark_report(
        root,
        html,
        task_metadata=task_metadata or (),
        demos=demos,
        goals_2025=goals_2025,
        profiles=profile or (),
        csv=csv,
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
        rows.append(
            [name, size, str(goal.written), str(goal.earnable), wording.figure(goal.most_partial_credit, ".2f")]
        )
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
    csv: Csv = None,
    json: options.Json = False,
) -> None:
    """A result's Q under each definition, with what is missing from it."""
    score = demosmith.benchmark_score(
        path, protocol=protocol, instances=instances, root=root, goals_2025=goals_2025, csv=csv
    )
    if json:
        return say_json(score.to_dict())
    if score.rollouts:
        say_table(*wording.score_table(score))
    say("\n".join(wording.score_lines(score)))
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
    say_table(*wording.comparison_table(pair))
    say("\n".join(wording.comparison_lines(pair)))
    return say_notes(pair.notes)
