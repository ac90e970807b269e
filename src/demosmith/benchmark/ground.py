"""Ground a goal: expand its quantifiers over the objects, into a tree whose leaves are literals.

An option is one list of literals that meets the goal. There can be millions, so the tree does not list them.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from demosmith.benchmark.bddl import CONNECTIVES, QUANTIFIERS, Atom, Expression, Problem
from demosmith.numerics.matching import maximum_matching

MAX_NODES = 200_000


@dataclass(frozen=True, order=True)
class Literal:
    atom: Atom
    positive: bool = True

    def __str__(self) -> str:
        atom = f"({' '.join(self.atom)})"
        return atom if self.positive else f"(not {atom})"

    @property
    def negated(self) -> "Literal":
        return Literal(self.atom, not self.positive)


@dataclass(frozen=True)
class Choice:
    """Holds if at least `count` children do (all for `and`, one for `or`), or for `forn` `exactly` that many."""

    count: int
    children: tuple["Node", ...]
    exactly: bool = False


@dataclass(frozen=True)
class Pairing:
    """Holds if `count` cells do, no two in one row or column. The cell that pairs an object with itself is None."""

    count: int
    cells: tuple[tuple["Node | None", ...], ...]


@dataclass(frozen=True)
class Negation:
    """Holds if `child` fails. Its options are those of `expanded`."""

    child: "Node"
    expanded: "Node"


Node: TypeAlias = Literal | Choice | Pairing | Negation


def ground(problem: Problem, wildcard_objects: Mapping[str, Sequence[str]]) -> Node:
    """`wildcard_objects` gives, by synset, the objects of the scene that a wildcard stands for."""
    return _Grounder(problem, wildcard_objects).node(problem.goal, {})


def holds(node: Node, is_true: Callable[[Atom], bool]) -> bool:
    match node:
        case Literal():
            return is_true(node.atom) == node.positive
        case Negation():
            return not holds(node.child, is_true)
        case Choice():
            holding = sum(holds(child, is_true) for child in node.children)
            return holding == node.count if node.exactly else holding >= node.count
        case Pairing():
            options = [
                [at for at, cell in enumerate(row) if cell is not None and holds(cell, is_true)] for row in node.cells
            ]
            return len(maximum_matching(options)) >= node.count


def literals(node: Node | None) -> Iterator[Literal]:
    """Every literal that any option may hold."""
    match node:
        case Literal():
            yield node
        case Negation():
            yield from literals(node.expanded)
        case Choice() | Pairing():
            for child in node.children if isinstance(node, Choice) else itertools.chain(*node.cells):
                yield from literals(child)


class _Grounder:
    def __init__(self, problem: Problem, extra: Mapping[str, Sequence[str]]) -> None:
        self._problem = problem
        self._objects = {synset: (*names, *extra.get(synset, ())) for synset, names in problem.objects.items()}
        self._declared = set(itertools.chain(*self._objects.values()))
        self._nodes = 0

    def node(self, expression: Expression, bound: Mapping[str, str]) -> Node:
        self._add_nodes(expression, 1)
        head = expression.head
        parts = expression.parts
        if head not in CONNECTIVES and head not in QUANTIFIERS:
            return self._literal(expression, bound)
        wanted = {"not": 1, "imply": 2, "and": len(parts), "or": len(parts)}.get(head, QUANTIFIERS.get(head, 0) + 1)
        if len(parts) != wanted or len(expression.words) != 1:
            raise self._problem.error(expression, f"`{head}` takes {wanted} parts in parentheses, and nothing else")
        if head in QUANTIFIERS:
            return self._quantified(expression, bound)
        children = tuple(self.node(part, bound) for part in parts)
        if head == "not":
            return self._negated(children[0], expression)
        if head == "imply":
            return Choice(1, (self._negated(children[0], expression), children[1]))
        return Choice(len(children) if head == "and" else 1, children)

    def _literal(self, expression: Expression, bound: Mapping[str, str]) -> Literal:
        if not expression.head or expression.parts or len(expression.words) < 2:
            raise self._problem.error(expression, f"{str(expression)[:60]} is not a condition that BDDL knows")
        predicate, *terms = expression.words
        if unknown := [term for term in terms if term not in bound and term not in self._declared]:
            raise self._problem.error(expression, f"{unknown[0]} is neither in :objects nor a quantifier's variable")
        return Literal((predicate, *(bound.get(term, term) for term in terms)))

    def _quantified(self, expression: Expression, bound: Mapping[str, str]) -> Node:
        head = expression.head
        *variables, body = expression.parts
        count = self._count(variables.pop(0)) if head in ("forn", "fornpairs") else None
        (name, objects), *others = map(self._variable, variables)
        if not others:
            children = tuple(self.node(body, {**bound, name: item}) for item in objects)
            needed = {"forall": len(children), "exists": 1}.get(head, count or 0)
            return Choice(needed, children, exactly=head == "forn")
        partner, partners = others[0]
        cells = tuple(
            tuple(None if a == b else self.node(body, {**bound, name: a, partner: b}) for b in partners)
            for a in objects
        )
        return Pairing(min(len(objects), len(partners)) if count is None else count, cells)

    def _count(self, expression: Expression) -> int:
        if len(expression.items) != 1 or not expression.head.isdecimal() or len(expression.head) > 6:
            raise self._problem.error(expression, f"{str(expression)[:60]} should be a count, such as (2)")
        return int(expression.head)

    def _variable(self, expression: Expression) -> tuple[str, tuple[str, ...]]:
        words = expression.words
        if len(words) != 3 or words[1] != "-":
            raise self._problem.error(expression, f"{str(expression)[:60]} should be (?variable - synset)")
        if words[2] not in self._objects:
            raise self._problem.error(expression, f":objects declares no {words[2]}")
        return words[0], self._objects[words[2]]

    def _negated(self, node: Node, where: Expression) -> Node:
        """By De Morgan's law, one literal of each option must fail. This is the only place that lists options."""
        if isinstance(node, Literal):
            return node.negated
        choices = tuple(
            Choice(1, tuple(literal.negated for literal in option)) for option in self._options(node, where)
        )
        return Negation(node, Choice(len(choices), choices))

    def _options(self, node: Node, where: Expression) -> Iterator[tuple[Literal, ...]]:
        if isinstance(node, Literal):
            yield (node,)
            return
        for chosen in _selections(node):
            self._add_nodes(where, 1)
            if None not in chosen:
                for options in itertools.product(*(self._options(child, where) for child in chosen if child)):
                    self._add_nodes(where, sum(map(len, options)))
                    yield tuple(itertools.chain(*options))

    def _add_nodes(self, expression: Expression, nodes: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise self._problem.error(expression, f"the goal expands to more than {MAX_NODES:,} conditions")


def _selections(node: Choice | Pairing | Negation) -> Iterator[Sequence[Node | None]]:
    if isinstance(node, Negation):
        yield (node.expanded,)
    elif isinstance(node, Choice):
        yield from itertools.combinations(node.children, node.count)
    else:
        for rows in itertools.combinations(node.cells, node.count):
            for columns in itertools.permutations(range(len(rows[0]) if rows else 0), node.count):
                yield [row[column] for row, column in zip(rows, columns, strict=True)]
