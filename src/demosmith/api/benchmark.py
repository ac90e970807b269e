"""The `benchmark` commands."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from demosmith.benchmark.bddl import read_problem
from demosmith.benchmark.checkout import Checkout, goals_in, goals_of_2025
from demosmith.benchmark.comparison import Comparison, compare
from demosmith.benchmark.goals import Goals, read_goals
from demosmith.benchmark.q import Course, Scorer, WrittenAtom, as_atom, follow_log
from demosmith.benchmark.results import Result, read_result
from demosmith.benchmark.scoring import Score, check_denominators, score
from demosmith.errors import UsageError

if TYPE_CHECKING:
    from demosmith.benchmark.composition.study import Composition

Place = str | Path


def benchmark_goals(*paths: Place, rollouts: Iterable[Place] = ()) -> Goals:
    """The exact Q denominators of BDDL files or folders. `rollouts` settle those that depend on the scene."""
    goals = read_goals(list(map(Path, paths)))
    results = [read_result(Path(path)) for path in rollouts]
    if results and not any(goal.formula for goal in goals.values()):
        raise UsageError("--rollouts settles denominators that depend on the scene, and none does.\nLeave it out.")
    scores = {
        task: [q for result in results for q in result.scores(task)] for task, goal in goals.items() if goal.formula
    }
    return Goals(goals, {task: goals[task].denominator_for(own) for task, own in scores.items() if own})


def benchmark_q(
    goal: Place, at_reset: Iterable[WrittenAtom], at_end: Iterable[WrittenAtom], *, objects: Iterable[str] | None = None
) -> float:
    """A rollout's Q, from the atoms that were true at reset and at the end, such as `"(open fridge.n.01_1)"`."""
    try:
        scorer = Scorer(read_problem(_problem_file(goal)), at_reset, objects)
        true = frozenset(map(as_atom, at_end))
    except ValueError as error:
        raise UsageError(f"{error}.\nWrite each like (inside apple.n.01_1 bowl.n.01_1).") from error
    scorer.learn_of(true)
    return scorer.score(true)[0]


def benchmark_progress(goal: Place, log: Place) -> Course:
    """Q over time, and the literals that were satisfied and undone, from a log of the true atoms."""
    return follow_log(read_problem(_problem_file(goal)), Path(log))


def benchmark_score(
    path: Place,
    *,
    protocol: int | None = None,
    instances: int | None = None,
    root: Place | None = None,
    goals_2025: Place | None = None,
) -> Score:
    """Score a submission file, or a folder of rollout results. A checkout, `root`, lets tasks and scores be checked."""
    result = read_result(Path(path), protocol)
    _check_options([result], instances, goals_2025)
    return _scored(result, instances, root, goals_2025)


def benchmark_compare(
    a: Place,
    b: Place,
    *,
    protocol: int | None = None,
    instances: int | None = None,
    root: Place | None = None,
    goals_2025: Place | None = None,
) -> Comparison:
    """Compare two results on what both ran."""
    first, second = (read_result(Path(path), protocol) for path in (a, b))
    _check_options([first, second], instances, goals_2025)
    return compare(
        first, second, _scored(first, instances, root, goals_2025), _scored(second, instances, root, goals_2025)
    )


def benchmark_report(
    root: Place,
    html: Place | None = None,
    *,
    task_metadata: Sequence[Place] = (),
    demos: Place | None = None,
    goals_2025: Place | None = None,
    profiles: Iterable[Place] = (),
) -> "Composition":
    """The composition study of a BEHAVIOR-1K checkout. `html` is the page to write."""
    from demosmith.benchmark.composition.evidence import gather
    from demosmith.benchmark.composition.study import compose
    from demosmith.files.outputs import check_page, save_page
    from demosmith.method_fit.rules import read_profiles
    from demosmith.report.composition import composition_page

    if html:
        check_page(Path(html), [Path(source) for source in (root, demos) if source])
    evidence = gather(Path(root), list(map(Path, task_metadata)), _path(demos), _path(goals_2025))
    composition = compose(evidence, read_profiles(profiles))
    if html:
        save_page(Path(html), composition_page(composition))
    return composition


def _check_options(results: Sequence[Result], instances: int | None, goals_2025: Place | None) -> None:
    if instances is not None and instances < 1:
        raise UsageError(f"--instances is {instances}.\nGive the number of instances that each task's Q is over.")
    if instances is not None and not any(result.has_rollouts for result in results):
        raise UsageError(f"{results[0].path} lists no rollouts, so --instances cannot change its Q.\nLeave it out.")
    if goals_2025 and all(result.protocol.year != 2025 for result in results):
        raise UsageError(f"{results[0].path} is not of 2025, so --goals-2025 does not apply.\nGive --root instead.")


def _scored(result: Result, instances: int | None, root: Place | None, goals_2025: Place | None) -> Score:
    tasks = Checkout(Path(root)).tasks[: result.protocol.tasks] if root else []
    scored = score(result, instances, tasks)
    older = goals_of_2025(_path(goals_2025)) if root or goals_2025 else None
    if folder := (older and older[0]) if result.protocol.year == 2025 else _path(root):
        check_denominators(result, goals_in(folder, list(result.by_task)))
    return scored


def _problem_file(goal: Place) -> Path:
    return Path(goal, "problem0.bddl") if Path(goal).is_dir() else Path(goal)


def _path(place: Place | None) -> Path | None:
    return Path(place) if place else None
