"""Timing and memory of functions and of whole commands."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def fastest(work, repeats=3):
    """The least of a few timings, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments, **environment):
    """Run demosmith in a process of its own, and take its time and the peak of its and its workers' memory together."""
    # As after `pip install`, imports are compiled only once.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    start, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "demosmith", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(line, stdout=output, env=os.environ | environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"{' '.join(line)} failed")
        output.seek(0)
        return Run(seconds, peak / 2**20, output.read())
