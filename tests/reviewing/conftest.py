import shutil
from contextlib import ExitStack

import pytest

import demosmith


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as servers:

        def serve(dataset, **options):
            options = {"edits": tmp_path / "edits.yaml", "browser": False, "workers": 1} | options
            return servers.enter_context(demosmith.review(dataset, **options))

        yield serve


@pytest.fixture
def visit():
    """Open the app in headless Chromium. The test fails if a script fails, or asks another server for anything."""
    from playwright.sync_api import sync_playwright

    complaints = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])

        def visit(url):
            page = browser.new_page()
            own = url.rpartition("/")[0], "data:"
            page.on("pageerror", lambda error: complaints.append(error))
            page.on("dialog", lambda dialog: complaints.append(dialog))
            page.on("request", lambda request: request.url.startswith(own) or complaints.append(request))
            page.goto(url)
            page.locator("#plots canvas").first.wait_for()
            return page

        yield visit
        browser.close()
    assert complaints == []
