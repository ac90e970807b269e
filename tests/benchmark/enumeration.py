"""Two independent ways to list a goal's options: straight from the definitions, and through the bddl package."""

import itertools
from contextlib import contextmanager
from unittest.mock import patch

from bddl import condition_evaluation, parsing
from bddl.logic_base import BinaryAtomicFormula, UnaryAtomicFormula


def _instances(goal, objects, bound):
    """The bodies that an option may combine: lists of (expression, bindings)."""
    head, *parts = goal
    if head in ("and", "or"):
        bodies = [(part, bound) for part in parts]
        return [bodies] if head == "and" else [[body] for body in bodies]
    count = int(parts.pop(0)[0]) if head in ("forn", "fornpairs") else None
    *variables, body = parts
    if len(variables) == 1:
        bodies = [(body, {**bound, variables[0][0]: name}) for name in objects[variables[0][2]]]
        return list(itertools.combinations(bodies, {"forall": len(bodies), "exists": 1}.get(head, count)))
    (a, _, first), (b, _, second) = variables
    count = min(len(objects[first]), len(objects[second])) if count is None else count
    return [
        [(body, {**bound, a: x, b: y}) for x, y in zip(xs, ys, strict=True)]
        for xs in itertools.combinations(objects[first], count)
        for ys in itertools.permutations(objects[second], count)
        if all(x != y for x, y in zip(xs, ys, strict=True))
    ]


def options(goal, objects, bound=None):
    """Lists of (atom, truth), contradictory ones included."""
    head, bound = goal[0], bound or {}
    if head == "not":
        return [
            [(atom, not truth) for atom, truth in picked]
            for picked in itertools.product(*options(goal[1], objects, bound))
        ]
    if head == "imply":
        return options(["not", goal[1]], objects, bound) + options(goal[2], objects, bound)
    if all(isinstance(part, str) for part in goal):
        return [[((head, *(bound.get(term, term) for term in goal[1:])), True)]]
    return [
        list(itertools.chain(*joined))
        for bodies in _instances(goal, objects, bound)
        for joined in itertools.product(*(options(body, objects, own) for body, own in bodies))
    ]


def consistent_options(goal, objects):
    return [
        option for option in options(goal, objects) if not any((atom, not truth) in option for atom, truth in option)
    ]


def holds(goal, objects, true, bound=None):
    head, bound = goal[0], bound or {}
    if head == "not":
        return not holds(goal[1], objects, true, bound)
    if head == "imply":
        return not holds(goal[1], objects, true, bound) or holds(goal[2], objects, true, bound)
    if all(isinstance(part, str) for part in goal):
        return (head, *(bound.get(term, term) for term in goal[1:])) in true
    if head == "forn":
        return sum(holds(goal[3], objects, true, {**bound, goal[2][0]: name}) for name in objects[goal[2][2]]) == int(
            goal[1][0]
        )
    return any(
        all(holds(body, objects, true, own) for body, own in bodies) for bodies in _instances(goal, objects, bound)
    )


def q_score(goal, objects, at_reset, at_end):
    if holds(goal, objects, at_end):
        return 1.0
    shares = [
        sum((atom in at_reset) != truth and (atom in at_end) == truth for atom, truth in option) / len(option)
        for option in consistent_options(goal, objects)
        if option
    ]
    return max(shares, default=0.0)


class _AnyPredicate:
    """A backend that knows every predicate by name, and evaluates none."""

    def __init__(self):
        self._classes = {}

    def get_predicate_class(self, name):
        def build(scope, backend, body, *rest, **named):
            base = UnaryAtomicFormula if len(body) == 1 else BinaryAtomicFormula
            if (name, base) not in self._classes:
                self._classes[name, base] = type(
                    name, (base,), {"STATE_NAME": name, "_evaluate": None, "_sample": None}
                )
            return self._classes[name, base](scope, backend, body, *rest, **named)

        return build


def bddl_sizes(path):
    """The sizes of the options that the bddl package lists. A wildcard adds no object, unless it is the only one."""
    text = path.read_text()
    domain = next(part[1] for part in parsing.scan_tokens(string=text) if part[0] == ":domain")
    _, declared, _, goal = parsing.parse_problem("", 0, domain, predefined_problem=text)
    objects = {
        synset: [name for name in names if not name.endswith("*")] or names for synset, names in declared.items()
    }
    scope, backend = condition_evaluation.create_scope(objects), _AnyPredicate()
    compiled = condition_evaluation.compile_state(goal, backend, scope=scope, object_map=objects)
    # It would go on to compile each option for the simulator, which is no part of listing them.
    with patch.object(condition_evaluation, "compile_state", lambda option, *_, **__: option):
        return {
            len(option) for option in condition_evaluation.get_ground_state_options(compiled, backend, scope, objects)
        }


@contextmanager
def untruncated():
    """Release 3.6.0 stops after a few options of each kind. The evaluator lists them all."""
    with patch.multiple(
        condition_evaluation, truncated_product=itertools.product, truncated_permutations=itertools.permutations
    ):
        yield
