"""Faults found and false alarms: `audit`, robovet and lerobot-doctor on the same planted faults.

A checker finds a fault if it gives any warning or error that it did not give on the sound dataset, whatever
that says. Its false alarms are those on the sound dataset, and on any further sound ones that are named.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import demosmith
from benchmarks.peers import install_peers, lerobot_doctor, robovet
from tests.faults import PLANTS, write_planted


def ours(root):
    return {(f.id, f.subject): f.message for f in demosmith.audit(root).findings if f.severity != "note"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound", nargs="*", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        programs, sound = install_peers(Path(scratch, "peers")), [write_planted(Path(scratch, "sound"))]
        sound += parser.parse_args().sound
        planted = {name: write_planted(Path(scratch, name), plant) for name, plant in PLANTS.items()}
        checkers = {
            "demosmith": ours,
            "robovet": partial(robovet, programs),
            "lerobot-doctor": partial(lerobot_doctor, programs),
        }
        for checker, check in checkers.items():
            alarms = [check(root) for root in sound]
            outcomes = {name: check(root) for name, root in planted.items()}
            crashed = [name for name, found in outcomes.items() if found is None]
            missed = [
                name for name, found in outcomes.items() if found is not None and not found.keys() - alarms[0].keys()
            ]
            print(f"{checker}: found {len(planted) - len(missed) - len(crashed)} of {len(planted)}")
            print(f"  missed: {', '.join(missed) or 'none'}\n  crashed on: {', '.join(crashed) or 'none'}")
            for root, raised in zip(sound, alarms, strict=True):
                print(f"  on {root.name}: {len(raised)} alarms", *(f"\n    {text[:110]}" for text in raised.values()))


if __name__ == "__main__":
    main()
