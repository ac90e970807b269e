"""The imports keep to docs/architecture.md."""

import ast
import re
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(CHECKOUT / "src").with_suffix("").parts).removesuffix(".__init__"): path.read_text(
        "utf-8"
    )
    for path in (CHECKOUT / "src/demosmith").rglob("*.py")
}
PUBLIC = "demosmith"


@cache
def imports(source):
    """Each imported module, and whether that happens at the `top`, in a `function` or only for `typing`."""

    def within(node, where):
        if isinstance(node, ast.Import):
            yield from ((alias.name, where) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from ((name if name in MODULES else node.module, where) for name in names)
        elif isinstance(node, ast.FunctionDef):
            where = "function"
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            where = "typing"
        for child in ast.iter_child_nodes(node):
            yield from within(child, where)

    return set(within(ast.parse(source), "top"))


def layers_in(source):
    """The packages that it imports. The public functions, which `import demosmith` gives, are those of `api`."""
    return {"api" if name == PUBLIC else name.split(".")[1] for name, _ in imports(source) if name in MODULES}


@cache
def libraries(module):
    """The third-party libraries that importing it loads."""
    if module not in MODULES:
        return {module.partition(".")[0]} - sys.stdlib_module_names
    return {library for name, where in imports(MODULES[module]) if where == "top" for library in libraries(name)}


@pytest.mark.parametrize(
    ("source", "layer"),
    [
        ("import demosmith", "api"),
        ("from demosmith import debias", "api"),
        ("from demosmith import pace", "pace"),
        ("def late():\n    import demosmith.pace.draft", "pace"),
    ],
)
def test_every_way_to_import_is_seen(source, layer):
    assert layers_in(source) == {layer}


def test_imports_follow_the_documented_layers():
    page = (CHECKOUT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `(\w+)` \|[^|]+\|([^|]+)\|$", page, re.MULTILINE))
    loose = {"errors", "arrays", "compat", "__main__"}
    assert {name.split(".")[1] for name in MODULES if name != PUBLIC} == rows.keys() | loose
    for place, (package, named) in enumerate(rows.items()):
        allowed = {package, "files", "running", "numerics", *loose, *re.findall(r"`(\w+)`", named)}
        allowed |= set(list(rows)[:place] if "all above" in named else ())
        sources = {name: source for name, source in MODULES.items() if f"{name}.".startswith(f"demosmith.{package}.")}
        assert {name: extra for name, source in sources.items() if (extra := layers_in(source) - allowed)} == {}


def test_there_is_no_import_cycle():
    # The top module imports nothing until one of its names is used.
    graph = {module: {name for name, _ in imports(source)} for module, source in MODULES.items() if module != PUBLIC}
    assert set(TopologicalSorter(graph).static_order()) > graph.keys()


def test_an_import_inside_a_function_keeps_a_library_out():
    needless = [
        (module, name)
        for module, source in MODULES.items()
        for name, where in imports(source)
        if where == "function" and name in MODULES and libraries(name) <= libraries(module)
    ]
    assert needless == []
