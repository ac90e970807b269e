"""Timing and memory of functions and of whole commands."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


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
    """Run demosmith in a process of its own, and take its time and peak memory."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "demosmith", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(line)} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output)
