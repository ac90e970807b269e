"""Timing and memory of functions and of whole commands."""

import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    status: int


def fastest(work, repeats=3):
    """The least of a few timings, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments, **environment):
    """Run demosmith in a process of its own. It must succeed."""
    if (ended := run([sys.executable, "-m", "demosmith", *map(str, arguments)], **environment)).status:
        raise SystemExit(f"demosmith {arguments} failed")
    return ended


def run(line, quiet=False, limit=None, **environment):
    """Take a program's time, and the peak of its and its workers' memory together. It is ended after `limit` s."""
    # As after `pip install`, imports are compiled only once.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor(1) as thread:
        start = time.perf_counter()
        errors = subprocess.DEVNULL if quiet else None
        process = subprocess.Popen(line, stdout=output, stderr=errors, env=os.environ | environment)
        peak = thread.submit(_peak_memory, psutil.Process(process.pid), start + (limit or math.inf))
        status = process.wait()
        seconds = time.perf_counter() - start
        output.seek(0)
        return Run(seconds, peak.result() / 2**20, output.read(), status)


def _peak_memory(process, deadline):
    peak = 0
    while process.is_running():
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(own.memory_info().rss for own in family))
            for own in family if time.perf_counter() > deadline else ():
                own.kill()
        time.sleep(0.1)
    return peak
