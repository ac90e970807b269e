import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Tests run side by side, and threads that spin would only slow each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# zarr 3 needs Python 3.11.
collect_ignore = ["corpus/test_zarr.py"] if sys.version_info < (3, 11) else []


@pytest.fixture(scope="session")
def demos():
    """The folder of real recordings."""
    return _real_data("demos")


@pytest.fixture(scope="session")
def checkout():
    """The challenge's real goals and results, laid out like a BEHAVIOR-1K checkout."""
    return _real_data("behavior")


def _real_data(name):
    data = os.environ.get("DEMOSMITH_DATA")
    if data and (Path(data) / name).is_dir():
        return Path(data).resolve() / name
    reason = f"set DEMOSMITH_DATA to the folder that holds {name}/ to test on real data"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DEMOSMITH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the program in this process, and give its status, output and errors."""
    from demosmith.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["demosmith", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """A small dataset with planted speeds and a camera. Tests that change it take a copy."""
    from tests.planted import operators, write_takes

    takes = operators(count=5, frames=50, idle=True, closes_at=0.5)
    return write_takes(tmp_path_factory.mktemp("recording") / "cups", takes, video="libx264", per_file=3)


@pytest.fixture(scope="session")
def uv():
    """Run the uv that started the tests."""
    return lambda *arguments: subprocess.run([os.environ.get("UV", "uv"), "--quiet", *map(str, arguments)], check=True)


@pytest.fixture
def browse():
    """Open a page in headless Chromium. The test fails if the page logs anything, or asks for anything."""
    from playwright.sync_api import sync_playwright

    complaints = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])

        def browse(path):
            page = browser.new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda complaint: complaints.append(complaint))
            page.on(
                "request",
                lambda request: request.url.startswith((path.as_uri(), "data:")) or complaints.append(request),
            )
            page.goto(path.as_uri())
            return page

        yield browse
        browser.close()
    assert complaints == []
