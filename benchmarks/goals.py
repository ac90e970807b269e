"""The denominators of the challenge's tasks, against listing their options with the bddl package."""

import argparse
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import demosmith
from benchmarks.measuring import command, fastest
from demosmith.benchmark.checkout import DEFINITIONS
from tests.benchmark.enumeration import bddl_sizes, untruncated

CAP = 2.0  # seconds a task


def capped(path, finished):
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, CAP)
    with suppress(TimeoutError):
        finished.append(bddl_sizes(path))
    signal.setitimer(signal.ITIMER_REAL, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    checkout = parser.parse_args().checkout
    files, finished = sorted((checkout / DEFINITIONS).glob("*/problem0.bddl")), []
    ours = fastest(lambda: demosmith.benchmark_goals(*files))
    with untruncated():
        theirs = fastest(lambda: [capped(path, finished) for path in files], 1)
    print(
        f"{len(files)} tasks: {ours:.3f} s against {theirs:.1f} s, with {len(files) - len(finished)} tasks cut off at "
        f"{CAP:g} s: {theirs / ours:.0f}× (target 20×)"
    )
    partly = fastest(lambda: list(map(bddl_sizes, files)), 1)
    print(f"as the package ships, listing only the first few options: {partly:.2f} s, {partly / ours:.1f}×")
    with tempfile.TemporaryDirectory() as scratch:
        print(
            "the whole report: "
            f"{command('benchmark', 'report', checkout, '--html', Path(scratch, 'page.html')).seconds:.1f} s"
        )


if __name__ == "__main__":
    main()
