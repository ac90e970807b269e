"""The Q score of a rollout, as the evaluator computes it, and its course over time."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from demosmith.benchmark.bddl import Atom, Problem
from demosmith.benchmark.files import expecting, read_json_lines
from demosmith.benchmark.goals import analyse, summed
from demosmith.benchmark.ground import Literal, ground, holds, literals
from demosmith.errors import BenchmarkError

WrittenAtom = str | Sequence[str]
_LOG_LINE = 'like {"frame": 0, "atoms": ["(inside apple.n.01_1 bowl.n.01_1)"]}'
# Of options that earn the same, the one that is nearest to holding is the one being pursued.
_TIE_BREAK = 2.0**-20


def as_atom(written: WrittenAtom) -> Atom:
    """`(inside a b)`, `inside(a, b)` or `["inside", "a", "b"]`."""
    words = written.translate(str.maketrans("(),", "   ")).split() if isinstance(written, str) else written
    atom = tuple(word.lower().lstrip("?") for word in words)
    if len(atom) < 2 or atom[0] == "not":
        raise ValueError(f"{written!r} is not an atom; list only those that are true")
    return atom


class Scorer:
    """`objects` names what the wildcards stand for in this scene. It is needed where they change the denominator."""

    def __init__(self, problem: Problem, at_reset: Iterable[WrittenAtom], objects: Iterable[str] | None = None) -> None:
        if objects is None and (formula := analyse(problem).formula):
            raise BenchmarkError(
                f"the denominator of {problem.name} depends on the scene: {formula}.\n"
                'List the scene\'s objects of that kind as "objects", in the first line of a log.'
            )
        self._problem = problem
        self._at_reset = frozenset(map(as_atom, at_reset))
        self._objects = {name.lower() for name in objects or ()}
        self.learn_of(self._at_reset)

    def learn_of(self, atoms: Iterable[Atom]) -> None:
        """An object that a wildcard stands for may first appear in an atom."""
        self._objects.update(term for atom in atoms for term in atom[1:])
        further = {
            synset: sorted(
                name
                for name in self._objects
                if name.rpartition("_")[0] == synset and name not in self._problem.objects[synset]
            )
            for synset in self._problem.wildcards
        }
        self.goal = ground(self._problem, further)

    def score(self, true: frozenset[Atom]) -> tuple[float, tuple[Literal, ...]]:
        """Q, and the option that gives it.

        Q is 1 if the goal holds. Otherwise it is the largest share, over the options, of literals that were
        false at reset and are true now.
        """

        def worth(literal: Literal) -> float:
            was, now = ((literal.atom in state) == literal.positive for state in (self._at_reset, true))
            return now * (_TIE_BREAK + (not was))

        by_size = summed(self._problem, self.goal, worth)
        _, best = max(
            ((options.worth / size, options) for size, options in by_size.items() if size),
            key=lambda pair: pair[0],
            default=(0, None),
        )
        if holds(self.goal, true.__contains__):
            return 1.0, best.best if best else ()
        return max(
            (int(options.worth) / size for size, options in by_size.items() if size), default=0.0
        ), best.best if best else ()


@dataclass(frozen=True)
class Event:
    frame: int
    literal: str


@dataclass(frozen=True)
class Course:
    """`q_over_time` has the frames at which Q changed. The events are of the options that led at some time."""

    q: float
    q_over_time: Sequence[tuple[int, float]]
    satisfied: Sequence[Event]
    undone: Sequence[Event]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def follow_log(problem: Problem, log: Path) -> Course:
    frames, objects = _read_log(log)
    scorer = Scorer(problem, frames[0][1], objects)
    scorer.learn_of(frozenset().union(*(true for _, true in frames)))
    relevant = frozenset(literal.atom for literal in literals(scorer.goal))
    frames = [(frame, true & relevant) for frame, true in frames]
    changes = [now for place, now in enumerate(frames) if not place or now[1] != frames[place - 1][1]]
    scores = [scorer.score(true) for _, true in changes]
    pursued = dict.fromkeys(literal for q, option in scores for literal in option if q or option is scores[-1][1])
    events: dict[bool, list[Event]] = {True: [], False: []}
    for (_, before), (frame, after) in pairwise(changes):
        for literal in pursued:
            if (literal.atom in before) != (literal.atom in after):
                events[(literal.atom in after) == literal.positive].append(Event(frame, str(literal)))
    course = [(changes[place][0], q) for place, (q, _) in enumerate(scores) if not place or q != scores[place - 1][0]]
    return Course(scores[-1][0], course, events[True], events[False])


def _read_log(log: Path) -> tuple[list[tuple[int, frozenset[Atom]]], list[str] | None]:
    frames: list[tuple[int, frozenset[Atom]]] = []
    objects = None
    for number, line in read_json_lines(log):
        with expecting(f"{log}, line {number}", _LOG_LINE):
            frame = int(line.get("frame", len(frames)))
            if frames and frame <= frames[-1][0]:
                raise ValueError(f"frame {frame} comes after frame {frames[-1][0]}")
            if not isinstance(line["atoms"], list):
                raise ValueError("its atoms are not a list")
            if not frames and "objects" in line:
                objects = [name.lower() for name in line["objects"]]
            frames.append((frame, frozenset(map(as_atom, line["atoms"]))))
    if not frames:
        raise BenchmarkError(f"{log} is empty.\nIt should have a line for each frame, {_LOG_LINE}.")
    return frames, objects
