"""The `benchmark` commands."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from demosmith.api.arguments import refuse_same_file, refuse_unused
from demosmith.benchmark.bddl import read_problem
from demosmith.benchmark.budget import PROTOCOL, Budget, BudgetRequest, plan_budget
from demosmith.benchmark.checkout import Checkout, goals_in, goals_of_2025
from demosmith.benchmark.comparison import ResultComparison, compare_results
from demosmith.benchmark.files import check_task
from demosmith.benchmark.goals import TaskGoals, read_goals
from demosmith.benchmark.measures import TASK_LINES, read_task_metadata
from demosmith.benchmark.progress import QScorer, RolloutProgress, WrittenAtom, as_atom, read_progress
from demosmith.benchmark.prospects import prospects
from demosmith.benchmark.results import Result, read_result
from demosmith.benchmark.scoring import INSTANCES_NOTE, Score, check_denominators, score_result
from demosmith.corpus.task_names import TaskNames
from demosmith.errors import UsageError, some_of
from demosmith.files.outputs import check_file, check_output, check_page, save_page, staged_folder, write_file

if TYPE_CHECKING:
    from demosmith.benchmark.composition.study import CompositionStudy

StrPath = str | Path


def benchmark_goals(*paths: StrPath, rollouts: Iterable[StrPath] = ()) -> TaskGoals:
    """The exact Q denominators of BDDL files or folders. `rollouts` settle those that depend on the scene."""
    goals = read_goals(list(map(Path, paths)))
    results = [read_result(Path(path)) for path in rollouts]
    if results and not any(goal.formula for goal in goals.values()):
        raise UsageError("--rollouts settles denominators that depend on the scene, and none does.\nLeave it out.")
    implied = {}
    for task, goal in goals.items():
        if goal.formula and (scores := [q for result in results for q in result.scores(task)]):
            implied[task] = goal.denominator_for(scores)
    return TaskGoals(goals, implied)


def benchmark_q(
    goal: StrPath,
    at_reset: Iterable[WrittenAtom],
    at_end: Iterable[WrittenAtom],
    *,
    objects: Iterable[str] | None = None,
) -> float:
    """A rollout's Q, from the atoms that were true at reset and at the end, such as `"(open fridge.n.01_1)"`."""
    try:
        scorer = QScorer(read_problem(_problem_file(goal)), at_reset, objects)
        true = frozenset(map(as_atom, at_end))
    except ValueError as error:
        raise UsageError(f"{error}.\nWrite each like (inside apple.n.01_1 bowl.n.01_1).") from error
    scorer.add_objects(true)
    return scorer.score(true)[0]


def benchmark_progress(goal: StrPath, log: StrPath) -> RolloutProgress:
    """Q over time, and the literals that were satisfied and undone, from a log of the true atoms."""
    return read_progress(read_problem(_problem_file(goal)), Path(log))


def benchmark_budget(
    root: StrPath,
    *,
    steps_per_second: float,
    instances: int | None = None,
    workers: int = 1,
    tasks: Sequence[str | int] = (),
    load_seconds: float = 0,
    done: StrPath | None = None,
    hours: float | None = None,
    earlier: Sequence[StrPath] | StrPath = (),
    task_metadata: Sequence[StrPath] = (),
    out: StrPath | None = None,
) -> Budget:
    """The most that evaluating the `tasks` can cost, without the rollouts that are `done`, and a shard for each worker.

    With a limit in `hours`, the rollouts of the most Q an hour come first, as judged by those that are done, by
    `earlier` results and by the field's. The new folder `out` gets each shard as lines of the evaluator's arguments.
    """
    request = BudgetRequest(
        steps_per_second, PROTOCOL.instances if instances is None else instances, workers, load_seconds, hours
    )
    earlier = [earlier] if isinstance(earlier, StrPath) else earlier
    refuse_unused({"--earlier": earlier and hours is None}, "without --hours, since all tasks are run then")
    checkout = Checkout(Path(root))
    if out:
        check_output(Path(out), [Path(source) for source in (root, done) if source])
    names = TaskNames(checkout.tasks, [checkout.spellings()])
    chosen = [checkout.tasks[code] for code in names.codes(tasks)] if tasks else checkout.tasks
    measures = read_task_metadata(checkout, list(map(Path, task_metadata))).measures
    if unknown := [task for task in chosen if task not in measures]:
        raise UsageError(f"the timeouts of {some_of(unknown)} are not known.\nGive {TASK_LINES} with --task-metadata.")
    finished = _done(Path(done), checkout) if done else None
    own = [*filter(None, [finished]), *(read_result(Path(path)) for path in earlier)]
    for rollout in (rollout for result in own for rollout in result.rollouts):
        check_task(rollout.task, checkout.tasks, rollout.place)
    expected = prospects(checkout.tasks, own, checkout.submissions()) if hours else {}
    notes = [*(note for result in own for note in result.notes), *[INSTANCES_NOTE] * (instances is None)]
    budget = plan_budget({task: measures[task].timeout for task in chosen}, request, finished, expected, notes)
    if out:
        with staged_folder(Path(out)) as folder:
            for number, shard in enumerate(budget.shards):
                lines = "".join(f"{rollout.arguments}\n" for rollout in shard.rollouts)
                (folder / f"shard_{number}.txt").write_text(lines, encoding="utf-8")
    return budget


def benchmark_score(
    path: StrPath,
    *,
    protocol: int | None = None,
    instances: int | None = None,
    root: StrPath | None = None,
    goals_2025: StrPath | None = None,
    csv: StrPath | None = None,
) -> Score:
    """Score a submission file, or a folder of rollout results. A checkout, `root`, lets tasks and scores be checked.

    The new file `csv` gets a line for each task.
    """
    if csv:
        check_file(Path(csv), [Path(source) for source in (path, root) if source])
    result = read_result(Path(path), protocol)
    _check_options([result], instances, goals_2025)
    score = _checked_score(result, instances, root, goals_2025)
    if csv:
        write_file(Path(csv), score.csv())
    return score


def benchmark_compare(
    a: StrPath,
    b: StrPath,
    *,
    protocol: int | None = None,
    instances: int | None = None,
    root: StrPath | None = None,
    goals_2025: StrPath | None = None,
) -> ResultComparison:
    """Compare two results on what both ran."""
    results = [read_result(Path(path), protocol) for path in (a, b)]
    _check_options(results, instances, goals_2025)
    score_a, score_b = (_checked_score(result, instances, root, goals_2025) for result in results)
    return compare_results(results[0], results[1], score_a, score_b)


def benchmark_report(
    root: StrPath,
    html: StrPath | None = None,
    *,
    task_metadata: Sequence[StrPath] = (),
    demos: StrPath | None = None,
    goals_2025: StrPath | None = None,
    profiles: Iterable[StrPath] = (),
    csv: StrPath | None = None,
) -> "CompositionStudy":
    """The composition study of a BEHAVIOR-1K checkout. `html` is the page to write, and `csv` the tasks."""
    # These load PyArrow and pydantic, which the other commands do not need.
    from demosmith.benchmark.composition.inputs import read_inputs
    from demosmith.benchmark.composition.study import build_study
    from demosmith.method_fit.rules import read_profiles

    sources = [Path(source) for source in (root, demos) if source]
    refuse_same_file({"--html": html, "--csv": csv})
    if html:
        check_page(Path(html), sources)
    if csv:
        check_file(Path(csv), sources)
    metadata = list(map(Path, task_metadata))
    inputs = read_inputs(Path(root), metadata, _path(demos), _path(goals_2025), read_profiles(profiles))
    study = build_study(inputs)
    if csv:
        write_file(Path(csv), study.csv())
    if html:
        from demosmith.report.composition import composition_page  # loads Jinja2

        save_page(Path(html), composition_page(study, inputs.submissions))
    return study


def _done(path: Path, checkout: Checkout) -> Result | None:
    """A folder that has no result yet is fine."""
    if path.is_dir() and not any(path.rglob("[!.]*.json")):
        return None
    result = read_result(path)
    if result.protocol is not PROTOCOL or not result.has_rollouts:
        raise UsageError(
            f"{path} lists no rollouts of 2026.\nTo judge tasks by results of 2025, give them to --earlier."
        )
    score_result(result, tasks=checkout.tasks)  # which refuses unknown tasks and mixed test sets
    return result


def _check_options(results: Sequence[Result], instances: int | None, goals_2025: StrPath | None) -> None:
    if instances is not None and instances < 1:
        raise UsageError(f"--instances is {instances}.\nGive the number of instances that each task's Q is over.")
    if instances is not None and not any(result.has_rollouts for result in results):
        raise UsageError(f"{results[0].path} lists no rollouts, so --instances cannot change its Q.\nLeave it out.")
    if goals_2025 and all(result.protocol.year != 2025 for result in results):
        raise UsageError(f"{results[0].path} is not of 2025, so --goals-2025 does not apply.\nGive --root instead.")


def _checked_score(result: Result, instances: int | None, root: StrPath | None, goals_2025: StrPath | None) -> Score:
    tasks = Checkout(Path(root)).tasks[: result.protocol.tasks] if root else []
    score = score_result(result, instances, tasks)
    folder = _path(root)
    if result.protocol.year == 2025 and (root or goals_2025):
        release = goals_of_2025(_path(goals_2025))
        folder = release.folder if release else None
    if folder:
        check_denominators(result, goals_in(folder, list(result.by_task)))
    return score


def _problem_file(goal: StrPath) -> Path:
    return Path(goal, "problem0.bddl") if Path(goal).is_dir() else Path(goal)


def _path(path: StrPath | None) -> Path | None:
    return Path(path) if path else None
