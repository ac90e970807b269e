"""What a task's Q is out of, and how much of that can be earned."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demosmith.benchmark.bddl import QUANTIFIERS, Problem, read_problem
from demosmith.benchmark.ground import Literal, Node, ground, literals
from demosmith.benchmark.options import Options, TooManyOptionsError, options_by_size
from demosmith.errors import BenchmarkError

# Scores are stored as floats, perhaps single ones.
TOLERANCE = 1e-6
MAX_SCENE_OBJECTS = 60


@dataclass(frozen=True)
class Goal:
    """`sizes` are those of its options. With a wildcard they are for the smallest scene, and `formula` gives the rest.

    `earnable` counts the literals of the best option that are not `true_at_start`.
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
        return next(
            (size for size in self.scene_sizes or self.sizes if size and all(fits(q, size) for q in scores)), None
        )

    def to_dict(self) -> dict[str, Any]:
        shown = (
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
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True)
class Goals:
    """`implied` has the least denominator that fits the rollouts of a task that depends on the scene."""

    tasks: Mapping[str, Goal]
    implied: Mapping[str, int | None]

    def to_dict(self) -> dict[str, Any]:
        return {
            "tasks": {name: {**goal.to_dict(), "implied": self.implied.get(name)} for name, goal in self.tasks.items()}
        }


def fits(q: float, denominator: int) -> bool:
    return abs(q - round(q * denominator) / denominator) < TOLERANCE


def summed(problem: Problem, goal: Node, worth: Callable[[Literal], float] = lambda _: 0) -> dict[int, Options]:
    try:
        return options_by_size(goal, worth)
    except TooManyOptionsError:
        raise problem.error(problem.goal, "the goal has too many different ways of being met to sum them up") from None


def analyse(problem: Problem) -> Goal:
    def given(literal: Literal) -> bool:
        return problem.true_at_start(literal.atom) == literal.positive

    fewest = {synset: 0 if problem.objects[synset] else 1 for synset in problem.wildcards}
    goal = _grounded(problem, fewest)
    by_size = summed(problem, goal, lambda literal: not given(literal))
    formula, scene_sizes = _scene_dependence(problem, fewest, tuple(by_size))
    written = [problem.goal, *problem.ignored]
    return Goal(
        path=problem.path,
        sizes=tuple(by_size),
        formula=formula,
        scene_sizes=scene_sizes,
        options=sum(options.count for options in by_size.values()),
        written=sum(len(part.leaves()) for part in written),
        quantifiers=sum(inner.head in QUANTIFIERS for part in written for inner in part.walk()),
        predicates=tuple(sorted({leaf.head for leaf in problem.goal.leaves()})),
        written_predicates=tuple(sorted({leaf.head for part in written for leaf in part.leaves()})),
        true_at_start=tuple(dict.fromkeys(str(literal) for literal in literals(goal) if given(literal))),
        earnable=round(max((options.worth for options in by_size.values()), default=0)),
        ignored=tuple(f"line {part.line}: {part}" for part in problem.ignored),
    )


def read_goals(paths: Sequence[Path]) -> dict[str, Goal]:
    """Of BDDL files, and of all the problem files under folders."""
    goals: dict[str, Goal] = {}
    for path in paths:
        files = (
            sorted(file for file in path.rglob("[!.]*.bddl") if not file.name.startswith("domain"))
            if path.is_dir()
            else [path]
        )
        if not files:
            raise BenchmarkError(
                f"{path} holds no .bddl file.\nGive a problem file, or a folder such as activity_definitions."
            )
        for problem in map(read_problem, files):
            if problem.name in goals and goals[problem.name].path.resolve() != problem.path.resolve():
                raise BenchmarkError(
                    f"{goals[problem.name].path} and {problem.path} both define {problem.name}.\n"
                    "Give one release at a time."
                )
            goals[problem.name] = analyse(problem)
    return goals


def _grounded(problem: Problem, further: Mapping[str, int]) -> Node:
    return ground(problem, {synset: [f"{synset}_*{n + 1}" for n in range(count)] for synset, count in further.items()})


def _scene_dependence(
    problem: Problem, fewest: Mapping[str, int], sizes: tuple[int, ...]
) -> tuple[str | None, tuple[int, ...]]:
    """The denominator's formula, and the values that it can take. Found by adding objects to the scene."""
    many = max(map(len, problem.objects.values()), default=0) + 2
    terms = []
    constant = sizes[0] if sizes else 0
    seen = set(sizes)
    steps = []
    linear = len(sizes) == 1
    for synset, count in fewest.items():
        grown = [tuple(summed(problem, _grounded(problem, {**fewest, synset: count + more}))) for more in (1, many)]
        if grown != [sizes, sizes]:
            seen.update(*grown)
            step = max(grown[0], default=0) - max(sizes, default=0)
            linear = linear and grown == [(sizes[0] + step,), (sizes[0] + many * step,)]
            terms.append(f"{f'{step} × ' if linear and step != 1 else ''}count({synset})")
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
