"""Held-out R² of the rate model without cameras, beside a 30-neighbour regressor on the state."""

import argparse
import tempfile
from pathlib import Path

import demosmith
from tests.neighbours import REAL_SETS, neighbour_r2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demos", type=Path, help="the folder of real recordings")
    demos = parser.parse_args().demos
    for name, (chunk, arm) in REAL_SETS.items():
        with tempfile.TemporaryDirectory() as out:
            ours = demosmith.debias(demos / name, out, method="paper", chunk=chunk, encoder="none")
        print(
            f"{name}: T {chunk}, neighbours {neighbour_r2(demos / name, chunk, arm):.2f}, ours {ours.r2:.2f}, variance "
            f"left {ours.variance_left:.2f}, at a bound {ours.at_bound:.0%}"
        )


if __name__ == "__main__":
    main()
