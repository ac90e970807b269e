import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
SOURCE = CHECKOUT / "src/demosmith"


def test_imports_follow_the_documented_layers():
    layers = (CHECKOUT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|[^|]+\|([^|]+)\|$", layers, re.MULTILINE)
    packages = [package for package, _ in rows]
    assert set(packages) == {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    for place, (package, named) in enumerate(rows):
        text = "".join(path.read_text(encoding="utf-8") for path in (SOURCE / package).rglob("*.py"))
        imported = set(re.findall(r"from demosmith\.(\w+)", text)) & set(packages) - {package}
        assert imported <= set(packages[:place] if "all above" in named else re.findall(r"`(\w+)`", named)), package
