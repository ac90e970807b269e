"""What a task's Q is out of, and how much of that can be earned."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demosmith.benchmark.bddl import QUANTIFIERS, Problem, read_problem
from demosmith.benchmark.ground import Literal, ground, literals
from demosmith.benchmark.option_counts import options_by_size
from demosmith.errors import BenchmarkError
from demosmith.files.display import Shown

# Scores are perhaps stored in single precision.
TOLERANCE = 1e-6
MAX_SCENE_OBJECTS = 60
_JSON_KEYS = (
    "denominator",
    "written",
    "sizes",
    "formula",
    "options",
    "quantifiers",
    "predicates",
    "true_at_start",
    "earnable",
    "most_partial_credit",
    "ignored",
)


@dataclass(frozen=True)
class Goal:
    """`sizes` are the numbers of literals in its options. If they depend on the scene, they are for the smallest one,
    `formula` says how they grow, and `scene_sizes` lists the values that they can take.

    `written` counts the conditions in the file, and `earnable` the best option's literals that start out false.
    """

    path: Path
    sizes: tuple[int, ...]
    formula: str | None
    scene_sizes: tuple[int, ...]
    options: int
    written: int
    quantifiers: int
    predicates: tuple[str, ...]
    written_predicates: tuple[str, ...]
    true_at_start: tuple[str, ...]
    earnable: int
    ignored: tuple[str, ...]

    @property
    def denominator(self) -> int | None:
        """None where it depends on the scene, or on the option."""
        return self.sizes[0] if len(self.sizes) == 1 and not self.formula else None

    @property
    def most_partial_credit(self) -> float | None:
        """The highest Q short of success."""
        return min(self.earnable, self.denominator - 1) / self.denominator if self.denominator else None

    def denominator_for(self, scores: Iterable[float]) -> int | None:
        """The smallest possible denominator of which all `scores` are multiples, if there is one."""
        scores = set(scores)
        possible = filter(None, self.scene_sizes or self.sizes)
        return next((size for size in possible if all(fits(q, size) for q in scores)), None)


@dataclass(frozen=True)
class TaskGoals(Shown):
    """`implied` has, for each task that depends on the scene, the least denominator that fits its rollouts."""

    tasks: Mapping[str, Goal]
    implied: Mapping[str, int | None]

    def to_dict(self) -> dict[str, Any]:
        tasks = {
            name: {key: getattr(goal, key) for key in _JSON_KEYS} | {"implied": self.implied.get(name)}
            for name, goal in self.tasks.items()
        }
        return {"tasks": tasks}


def fits(q: float, denominator: int) -> bool:
    return abs(q - round(q * denominator) / denominator) < TOLERANCE


def analyse(problem: Problem) -> Goal:
    def starts_true(literal: Literal) -> bool:
        return problem.true_at_start(literal.atom) == literal.positive

    smallest_scene = {synset: 0 if problem.objects[synset] else 1 for synset in problem.wildcards}
    goal = ground(problem, _wildcard_objects(smallest_scene))
    by_size = options_by_size(problem, goal, lambda literal: not starts_true(literal))
    formula, scene_sizes = _scene_dependence(problem, smallest_scene, tuple(by_size))
    written = [problem.goal, *problem.ignored]
    return Goal(
        path=problem.path,
        sizes=tuple(by_size),
        formula=formula,
        scene_sizes=scene_sizes,
        options=sum(group.count for group in by_size.values()),
        written=sum(len(part.leaves()) for part in written),
        quantifiers=sum(inner.head in QUANTIFIERS for part in written for inner in part.walk()),
        predicates=tuple(sorted({leaf.head for leaf in problem.goal.leaves()})),
        written_predicates=tuple(sorted({leaf.head for part in written for leaf in part.leaves()})),
        true_at_start=tuple(dict.fromkeys(str(literal) for literal in literals(goal) if starts_true(literal))),
        earnable=round(max((group.best_weight for group in by_size.values()), default=0)),
        ignored=tuple(f"line {part.line}: {part}" for part in problem.ignored),
    )


def read_goals(paths: Sequence[Path]) -> dict[str, Goal]:
    """Task → its goal, from BDDL files and from all the problem files under folders."""
    goals: dict[str, Goal] = {}
    for problem in (read_problem(file) for path in paths for file in _problem_files(path)):
        known = goals.get(problem.name)
        if known and known.path.resolve() != problem.path.resolve():
            raise BenchmarkError(
                f"{known.path} and {problem.path} both define {problem.name}.\nGive one release at a time."
            )
        goals[problem.name] = analyse(problem)
    return goals


def _problem_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.rglob("[!.]*.bddl") if not file.name.startswith("domain")):
        return files
    raise BenchmarkError(f"{path} holds no .bddl file.\nGive a problem file, or a folder such as activity_definitions.")


def _wildcard_objects(counts: Mapping[str, int]) -> dict[str, list[str]]:
    return {synset: [f"{synset}_*{n + 1}" for n in range(count)] for synset, count in counts.items()}


def _scene_dependence(
    problem: Problem, smallest_scene: Mapping[str, int], sizes: tuple[int, ...]
) -> tuple[str | None, tuple[int, ...]]:
    """The denominator's formula and its possible values, from adding one object of each synset, and then many."""
    many = max(map(len, problem.objects.values()), default=0) + 2
    terms = []
    constant = sizes[0] if sizes else 0
    seen = set(sizes)
    steps = []
    linear = len(sizes) == 1
    for synset, count in smallest_scene.items():
        scenes = [_wildcard_objects({**smallest_scene, synset: count + more}) for more in (1, many)]
        grown = [tuple(options_by_size(problem, ground(problem, scene))) for scene in scenes]
        if grown != [sizes, sizes]:
            seen.update(*grown)
            step = max(grown[0], default=0) - max(sizes, default=0)
            linear = linear and grown == [(sizes[0] + step,), (sizes[0] + many * step,)]
            terms.append(f"{step} × count({synset})" if linear and step != 1 else f"count({synset})")
            constant -= step * (len(problem.objects[synset]) + count)
            steps.append(step)
    if not terms:
        return None, ()
    if not linear:
        return f"varies with {' and '.join(terms)}", tuple(range(min(seen), max(seen) + MAX_SCENE_OBJECTS))
    possible = set(sizes)
    for step in steps:
        possible = {size + step * more for size in possible for more in range(MAX_SCENE_OBJECTS)}
    return " + ".join([str(constant), *terms] if constant else terms), tuple(sorted(possible))
