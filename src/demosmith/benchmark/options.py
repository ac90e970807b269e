"""Sum up a goal's ground options without listing them.

Options are told apart only by their size, and by which contested literals they hold: those whose negation
also occurs. That is all that decides whether two can be joined, and what a joint option is worth. So each
node of the tree needs one entry for each such class, with its number of options and the best of them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from demosmith.benchmark.ground import Choice, Literal, Negation, Node, Pairing, literals

MAX_JOINS = 1_000_000


class TooManyOptionsError(Exception):
    """Even their classes are too many."""


@dataclass(frozen=True, slots=True)
class Options:
    """`count` options of one class. `best` is the one whose literals are `worth` most."""

    count: int
    worth: float
    best: tuple[Literal, ...]


Classes = dict[tuple[int, frozenset[Literal]], Options]
_ONE_EMPTY: Classes = {(0, frozenset()): Options(1, 0, ())}


def options_by_size(goal: Node, worth: Callable[[Literal], float] = lambda _: 0) -> dict[int, Options]:
    """The options that do not contradict themselves."""
    present = set(literals(goal))
    classes = _Summer({literal for literal in present if literal.negated in present}, worth).classes(goal)
    by_size = _pooled({(size, frozenset()): options} for (size, _), options in classes.items())
    return {size: by_size[size, contested] for size, contested in sorted(by_size)}


class _Summer:
    def __init__(self, contested: set[Literal], worth: Callable[[Literal], float]) -> None:
        self._contested = contested
        self._worth = worth
        self._joins = 0

    def classes(self, node: Node) -> Classes:
        match node:
            case Literal():
                return {(1, frozenset({node} & self._contested)): Options(1, self._worth(node), (node,))}
            case Negation():
                return self.classes(node.expanded)
            case Choice():
                return self._choose(node)
            case Pairing():
                return self._pair(node)

    def _choose(self, node: Choice) -> Classes:
        """`taken[k]` has the options made of k of the children so far."""
        taken = {0: _ONE_EMPTY}
        for place, child in enumerate(map(self.classes, node.children)):
            still_needed = node.count - (len(node.children) - place - 1)
            taken = {
                k: _pooled([taken.get(k, {}), self._joined(taken.get(k - 1, {}), child)])
                for k in range(max(still_needed, 0), min(node.count, place + 1) + 1)
            }
        return taken.get(node.count, {})

    def _pair(self, node: Pairing) -> Classes:
        """`used[mask]` has the options that pair the rows so far with that set of columns, the shorter side."""
        rows = [[{} if cell is None else self.classes(cell) for cell in row] for row in node.cells]
        if rows and len(rows[0]) > len(rows):
            rows = [list(column) for column in zip(*rows, strict=True)]
        used = {0: _ONE_EMPTY}
        for place, row in enumerate(rows):
            later = len(rows) - place - 1
            reached = {mask: [own] for mask, own in used.items() if mask.bit_count() + later >= node.count}
            for mask, own in used.items():
                for column, cell in enumerate(row if mask.bit_count() < node.count else ()):
                    if not mask >> column & 1:
                        reached.setdefault(mask | 1 << column, []).append(self._joined(own, cell))
            used = {mask: _pooled(ways) for mask, ways in reached.items()}
        return _pooled(own for mask, own in used.items() if mask.bit_count() == node.count)

    def _joined(self, left: Classes, right: Classes) -> Classes:
        self._joins += len(left) * len(right) + 1
        if self._joins > MAX_JOINS:
            raise TooManyOptionsError
        return _pooled(
            {
                (size + more, held | also): Options(
                    one.count * other.count, one.worth + other.worth, one.best + other.best
                )
            }
            for (size, held), one in left.items()
            for (more, also), other in right.items()
            if not any(literal.negated in held for literal in also)
        )


def _pooled(alternatives: Iterable[Classes]) -> Classes:
    pooled: Classes = {}
    for classes in alternatives:
        for key, options in classes.items():
            if known := pooled.get(key):
                better = options if options.worth > known.worth else known
                options = Options(known.count + options.count, better.worth, better.best)
            pooled[key] = options
    return pooled
