"""The package as users get it: away from the checkout, with nothing but its declared dependencies."""

import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.heavy
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_after_installing(tmp_path, uv, route):
    if route == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    package = next(tmp_path.glob("*.whl")) if route == "wheel" else f"git+{CHECKOUT.as_uri()}"
    uv("venv", tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", package)
    subprocess.run([tmp_path / "env/bin/demosmith", "demo", "--out", "demo"], cwd=tmp_path, check=True)
    assert "Progress against time" in (tmp_path / "demo/plan/report.html").read_text(encoding="utf-8")
    assert list((tmp_path / "env").glob("lib/*/site-packages/demosmith/py.typed"))
