"""Count a goal's options, and find the heaviest, by dynamic programming over its tree.

Options are grouped by their size and by their contested literals: those whose negation is also in the goal.
That key decides whether two options can be joined, so a node needs only each group's count and heaviest member.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from demosmith.benchmark.bddl import Problem
from demosmith.benchmark.ground import Choice, Literal, Negation, Node, Pairing, literals

MAX_JOINS = 1_000_000


@dataclass(frozen=True, slots=True)
class OptionGroup:
    """`count` options, of which `best` has the largest sum of its literals' weights."""

    count: int
    best_weight: float
    best: tuple[Literal, ...]


_Key = tuple[int, frozenset[Literal]]
_Groups = dict[_Key, OptionGroup]
_Weight = Callable[[Literal], float]
_EMPTY_OPTION: _Groups = {(0, frozenset()): OptionGroup(1, 0, ())}


def options_by_size(problem: Problem, goal: Node, weight: _Weight = lambda _: 0) -> dict[int, OptionGroup]:
    """The options that do not contradict themselves, by their number of literals."""
    present = set(literals(goal))
    contested = {literal for literal in present if literal.negated in present}
    groups = _OptionCounter(problem, contested, weight).groups(goal)
    by_size = _merged(((size, frozenset()), group) for (size, _), group in groups.items())
    return {size: group for (size, _), group in sorted(by_size.items())}


@dataclass
class _OptionCounter:
    problem: Problem
    contested: set[Literal]
    weight: _Weight
    joins: int = 0

    def groups(self, node: Node) -> _Groups:
        match node:
            case Literal():
                return {(1, frozenset({node} & self.contested)): OptionGroup(1, self.weight(node), (node,))}
            case Negation():
                return self.groups(node.expanded)
            case Choice():
                return self._choose(node)
            case Pairing():
                return self._pair(node)

    def _choose(self, node: Choice) -> _Groups:
        """`taken[k]` has the options made of k of the children so far."""
        taken = {0: _EMPTY_OPTION}
        for seen, child in enumerate(map(self.groups, node.children), 1):
            fewest = max(node.count - (len(node.children) - seen), 0)
            taken = {
                k: _merged([*taken.get(k, {}).items(), *self._join(taken.get(k - 1, {}), child)])
                for k in range(fewest, min(node.count, seen) + 1)
            }
        return taken.get(node.count, {})

    def _pair(self, node: Pairing) -> _Groups:
        """`used[mask]` has the options that pair the rows so far with that set of columns, the shorter side."""
        rows = [[{} if cell is None else self.groups(cell) for cell in row] for row in node.cells]
        if rows and len(rows[0]) > len(rows):
            rows = [list(column) for column in zip(*rows, strict=True)]
        used = {0: _EMPTY_OPTION}
        for seen, row in enumerate(rows, 1):
            fewest = node.count - (len(rows) - seen)
            reached = {mask: list(groups.items()) for mask, groups in used.items() if mask.bit_count() >= fewest}
            for mask, groups in used.items():
                for column, cell in enumerate(row if mask.bit_count() < node.count else ()):
                    if not mask >> column & 1:
                        reached.setdefault(mask | 1 << column, []).extend(self._join(groups, cell))
            used = {mask: _merged(ways) for mask, ways in reached.items()}
        return _merged(way for mask, groups in used.items() if mask.bit_count() == node.count for way in groups.items())

    def _join(self, left: _Groups, right: _Groups) -> Iterator[tuple[_Key, OptionGroup]]:
        """Each left option with each right one that does not contradict it."""
        self.joins += len(left) * len(right) + 1
        if self.joins > MAX_JOINS:
            raise self.problem.error(self.problem.goal, "the goal can be met in too many different ways to count them")
        for ((size_a, contested_a), a), ((size_b, contested_b), b) in product(left.items(), right.items()):
            if not any(literal.negated in contested_a for literal in contested_b):
                joined = OptionGroup(a.count * b.count, a.best_weight + b.best_weight, a.best + b.best)
                yield (size_a + size_b, contested_a | contested_b), joined


def _merged(alternatives: Iterable[tuple[_Key, OptionGroup]]) -> _Groups:
    merged: _Groups = {}
    for key, group in alternatives:
        if known := merged.get(key):
            better = group if group.best_weight > known.best_weight else known
            group = OptionGroup(known.count + group.count, better.best_weight, better.best)
        merged[key] = group
    return merged
