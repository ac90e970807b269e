"""How soon `review` shows its list, and the next episode, in headless Chromium; beside `lerobot-dataset-viz`."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

import demosmith
from benchmarks.corpora import corpora_folder, write_corpus
from benchmarks.measuring import fastest

EPISODE_FRAMES = 100
OPENED = 6
# From the key until the next episode's plots are there and every camera has a picture.
NEXT = """() => new Promise((done) => {
    const [title, start] = [document.getElementById("title").textContent, performance.now()];
    const shown = () => document.getElementById("title").textContent !== title && document.querySelector("canvas")
        && [...document.querySelectorAll("video")].every((video) => video.readyState >= video.HAVE_CURRENT_DATA);
    const look = () => (shown() ? done((performance.now() - start) / 1000) : requestAnimationFrame(look));
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "j", bubbles: true }));
    look();
})"""


@contextmanager
def reviewing(browser, root):
    """The page of a new server, with an empty cache."""
    with tempfile.TemporaryDirectory() as scratch, browser.new_page() as page:
        line = [sys.executable, "-m", "demosmith", "review", root, "--no-browser", "--edits", f"{scratch}/edits.yaml"]
        environment = os.environ | {"DEMOSMITH_CACHE": scratch, "PYTHONDONTWRITEBYTECODE": ""}
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as server:
            try:
                page.goto(server.stdout.readline().decode().strip() + "#0")
                page.locator(".row").first.wait_for()
                yield page
            finally:
                server.terminate()  # a background job ignores Ctrl-C


def listed(browser, root):
    """Seconds from the command until the list, until an episode is excluded, and until the audit's end."""
    start, times = time.perf_counter(), []
    with reviewing(browser, root) as page:
        times.append(time.perf_counter() - start)
        page.keyboard.press("x")
        page.locator(".row.excluded").wait_for()
        times.append(time.perf_counter() - start)
        wait_for_audit(page)
        return [*times, time.perf_counter() - start]


def wait_for_audit(page):
    page.locator("#findings", has_text="still running").wait_for(state="detached", timeout=0)


def next_episode(browser, root, watching):
    """The median, with so many seconds spent on each episode. The audit runs meanwhile."""
    with reviewing(browser, root) as page:
        page.select_option("#sort", "number")
        page.locator("canvas").first.wait_for()
        return statistics.median(time.sleep(watching) or page.evaluate(NEXT) for _ in range(OPENED))


def lerobot_viewer(program, root):
    """Its whole command, saving to a file in place of opening a window; and its start alone."""
    environment = os.environ | {"CI": "true", "HF_HUB_OFFLINE": "1", "PYTHONDONTWRITEBYTECODE": ""}

    def run(*words):
        with tempfile.TemporaryDirectory() as saved:
            subprocess.run([program, "--output-dir", saved, *words], check=True, capture_output=True, env=environment)

    options = ["--repo-id", "local/d", "--episode-index", "3", "--num-workers", "0", "--save", "1"]
    return fastest(lambda: run(*options, "--root", root), 2), fastest(lambda: run("--help"), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("viewer", help="the program lerobot-dataset-viz, from an environment with lerobot[viz]")
    parser.add_argument("recordings", type=Path, nargs="+")
    given = parser.parse_args()
    with corpora_folder() as (kept, scratch), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with reviewing(browser, given.recordings[0]):  # so that imports are compiled
            pass
        first = None
        for count in (50, 20_000):
            if not (root := kept / f"episodes-{count}").exists():
                write_corpus(root, count * EPISODE_FRAMES, EPISODE_FRAMES)
            shown, edited, audited = listed(browser, root)
            first = first or shown
            print(
                f"{demosmith.audit(root, meta_only=True).to_dict()['episodes']:,} episodes: the list in {shown:.2f} s, "
                f"{shown / first:.2f}× (target 3×); an edit saved at {edited:.2f} s; the audit done at {audited:.1f} s"
            )
        for recording in given.recordings:
            root = demosmith.export(recording, scratch / recording.name).out  # the viewer reads only v3.0
            whole, start = lerobot_viewer(given.viewer, root)
            print(f"{recording.name}: lerobot takes {whole:.1f} s, or {whole - start:.1f} s without its start")
            for watching in (0, 2):
                ours = next_episode(browser, root, watching)
                print(
                    f"  after {watching} s on the last: {ours:.3f} s, "
                    f"{whole / ours:.0f}× (target 10×) and {(whole - start) / ours:.0f}×"
                )


if __name__ == "__main__":
    main()
