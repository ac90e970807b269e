"""The Q score of a rollout, as the evaluator computes it, and its progress over time."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from demosmith.benchmark.bddl import Atom, Problem
from demosmith.benchmark.files import expecting, read_json_lines
from demosmith.benchmark.goals import analyse
from demosmith.benchmark.ground import Literal, ground, holds, literals
from demosmith.benchmark.option_counts import options_by_size
from demosmith.errors import BenchmarkError
from demosmith.files.display import Shown

WrittenAtom = str | Sequence[str]
_LOG_LINE = 'like {"frame": 0, "atoms": ["(inside apple.n.01_1 bowl.n.01_1)"]}'
# Among options that earn the same, the one with the most true literals leads.
_TIE_BREAK = 2.0**-20


def as_atom(written: WrittenAtom) -> Atom:
    """Read `(inside a b)`, `inside(a, b)` or `["inside", "a", "b"]`."""
    words = written.translate(str.maketrans("(),", "   ")).split() if isinstance(written, str) else written
    atom = tuple(word.lower().lstrip("?") for word in words)
    if len(atom) < 2 or atom[0] == "not":
        raise ValueError(f"{written!r} is not an atom; list only those that are true")
    return atom


class QScorer:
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
        self.add_objects(self._at_reset)

    def add_objects(self, atoms: Iterable[Atom]) -> None:
        """Ground the goal with the objects of these atoms too, since a wildcard may stand for them."""
        self._objects.update(term for atom in atoms for term in atom[1:])
        extra: dict[str, list[str]] = {synset: [] for synset in self._problem.wildcards}
        for name in sorted(self._objects):
            synset = name.rpartition("_")[0]
            if synset in extra and name not in self._problem.objects[synset]:
                extra[synset].append(name)
        self.goal = ground(self._problem, extra)

    def score(self, true: frozenset[Atom]) -> tuple[float, tuple[Literal, ...]]:
        """Q, and the option that gives it.

        Q is 1 if the goal holds. Otherwise it is the largest share, over the options, of literals that were
        false at reset and are true now.
        """

        def weight(literal: Literal) -> float:
            was_true = (literal.atom in self._at_reset) == literal.positive
            is_true = (literal.atom in true) == literal.positive
            return is_true * (_TIE_BREAK + (not was_true))

        groups = {size: group for size, group in options_by_size(self._problem, self.goal, weight).items() if size}
        q = max((int(group.best_weight) / size for size, group in groups.items()), default=0.0)
        leading = max(groups, key=lambda size: groups[size].best_weight / size, default=0)
        return (1.0 if holds(self.goal, true.__contains__) else q), (groups[leading].best if groups else ())


@dataclass(frozen=True)
class Event:
    frame: int
    literal: str


@dataclass(frozen=True)
class RolloutProgress(Shown):
    """`q_over_time` has the frames at which Q changed. The events cover the options that led at some time."""

    q: float
    q_over_time: Sequence[tuple[int, float]]
    satisfied: Sequence[Event]
    undone: Sequence[Event]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def read_progress(problem: Problem, log: Path) -> RolloutProgress:
    frames, objects = _read_log(log)
    scorer = QScorer(problem, frames[0][1], objects)
    scorer.add_objects(frozenset().union(*(true for _, true in frames)))
    relevant = frozenset(literal.atom for literal in literals(scorer.goal))
    frames = [(frame, true & relevant) for frame, true in frames]
    changes = _changes(frames)
    scores = {frame: scorer.score(true) for frame, true in changes}
    final_q, final_option = scores[changes[-1][0]]
    pursued = dict.fromkeys(literal for q, option in scores.values() if q for literal in option)
    pursued |= dict.fromkeys(final_option)
    events: dict[bool, list[Event]] = {True: [], False: []}
    for (_, before), (frame, after) in pairwise(changes):
        for literal in pursued:
            if (literal.atom in before) != (literal.atom in after):
                events[(literal.atom in after) == literal.positive].append(Event(frame, str(literal)))
    q_over_time = _changes((frame, q) for frame, (q, _) in scores.items())
    return RolloutProgress(final_q, q_over_time, satisfied=events[True], undone=events[False])


def _changes(frames: Iterable[tuple[int, Any]]) -> list[tuple[int, Any]]:
    """The first of each run of frames with equal values."""
    return [next(run) for _, run in groupby(frames, key=lambda frame: frame[1])]


def _read_log(log: Path) -> tuple[list[tuple[int, frozenset[Atom]]], list[str] | None]:
    frames: list[tuple[int, frozenset[Atom]]] = []
    objects = None
    for place, line in read_json_lines(log):
        with expecting(place, _LOG_LINE):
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
