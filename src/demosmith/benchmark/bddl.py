"""Read a BDDL problem file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from demosmith.errors import BenchmarkError
from demosmith.files.text import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 64
CONNECTIVES = ("and", "or", "not", "imply")
# How many parts (a count, and variables) come before each quantifier's body.
QUANTIFIERS = {"forall": 1, "exists": 1, "forn": 2, "forpairs": 2, "fornpairs": 3}

Atom = tuple[str, ...]


@dataclass(frozen=True)
class Expression:
    """A list in parentheses, and the line on which it opens."""

    items: tuple["Expression | str", ...]
    line: int

    def __str__(self) -> str:
        return f"({' '.join(map(str, self.items))})"

    @property
    def head(self) -> str:
        return self.items[0] if self.items and isinstance(self.items[0], str) else ""

    @property
    def parts(self) -> list["Expression"]:
        return [item for item in self.items if isinstance(item, Expression)]

    @property
    def words(self) -> Atom:
        return tuple(item.lstrip("?") for item in self.items if isinstance(item, str))

    def walk(self) -> Iterator["Expression"]:
        """This condition and every condition nested in it."""
        yield self
        for part in self.parts[QUANTIFIERS.get(self.head, 0) :]:
            yield from part.walk()

    def leaves(self) -> list["Expression"]:
        return [part for part in self.walk() if part.head not in CONNECTIVES and part.head not in QUANTIFIERS]


@dataclass(frozen=True)
class Problem:
    """`ignored` holds what follows the goal's first expression, which the evaluator never reads."""

    path: Path
    objects: Mapping[str, tuple[str, ...]]
    wildcards: tuple[str, ...]
    init: frozenset[Atom]
    goal: Expression
    ignored: tuple[Expression, ...]

    @property
    def name(self) -> str:
        """The folder names the task, because the file's content is read in lower case."""
        return self.path.resolve().parent.name if self.path.stem == "problem0" else self.path.stem

    def error(self, expression: Expression, cause: str) -> BenchmarkError:
        return _error(self.path, expression.line, cause)

    def true_at_start(self, atom: Atom) -> bool:
        """Whether `:init` makes the atom true. Every object that it does not call `future` is `real`."""
        if atom[0] == "real":
            return ("future", *atom[1:]) not in self.init
        return atom in self.init or (atom[0] == "contains" and ("filled", *atom[1:]) in self.init)


def read_problem(path: Path) -> Problem:
    whole = parse(read_text(path, MAX_BYTES, BenchmarkError), path)
    sections = {part.head: part for part in whole.parts}
    if whole.head != "define" or ":goal" not in sections or not sections[":goal"].parts:
        raise _error(path, whole.line, "it is not a problem with a goal, (define … (:goal …))")
    declared = _objects(sections.get(":objects"), path)
    goal, *ignored = sections[":goal"].parts
    # One parenthesis too many closes `:goal` early, and leaves conditions beside it.
    ignored += [part for part in whole.parts if not part.head.startswith(":") and part.head != "problem"]
    objects = {synset: tuple(name for name in names if not name.endswith("*")) for synset, names in declared.items()}
    wildcards = tuple(synset for synset, names in declared.items() if len(names) > len(objects[synset]))
    facts = sections[":init"].parts if ":init" in sections else []
    init = frozenset(fact.words for fact in facts if not fact.parts)
    return Problem(path, objects, wildcards, init, goal, tuple(ignored))


def parse(text: str, path: Path) -> Expression:
    """Parse as the reference parser does: without comments, and in lower case."""
    open_lists: list[tuple[list[Expression | str], int]] = [([], 1)]
    for number, line in enumerate(text.lower().split("\n"), 1):
        for token in re.findall(r"[()]|[^\s()]+", line.partition(";")[0]):
            if token == "(":
                open_lists.append(([], number))
                if len(open_lists) > MAX_DEPTH + 1:
                    raise _error(path, number, f"it is nested more than {MAX_DEPTH} deep")
            elif token != ")":
                open_lists[-1][0].append(token)
            elif len(open_lists) == 1:
                raise _error(path, number, "this ) closes nothing")
            else:
                items, opened = open_lists.pop()
                open_lists[-1][0].append(Expression(tuple(items), opened))
    if len(open_lists) > 1:
        raise _error(path, open_lists[-1][1], "this ( is never closed")
    top = open_lists[0][0]
    if len(top) != 1 or isinstance(top[0], str):
        number = next((item.line for item in top[1:] if isinstance(item, Expression)), 1)
        raise _error(path, number, "the file must hold exactly one expression")
    return top[0]


def _objects(section: Expression | None, path: Path) -> dict[str, list[str]]:
    objects: dict[str, list[str]] = {}
    names: list[str] = []
    words = iter(section.words[1:] if section else ())
    for word in words:
        if word == "-":
            objects[next(words, "")] = list(dict.fromkeys(names))
            names = []
        else:
            names.append(word)
    if section and "" in objects:
        raise _error(path, section.line, ":objects ends on a - with no synset")
    return objects | ({"object": names} if names else {})


def _error(path: Path, line: int, cause: str) -> BenchmarkError:
    return BenchmarkError(f"{path}, line {line}: {cause}.\nCorrect the file, or restore it.")
