"""Faults found and false alarms: `audit`, robovet and lerobot-doctor on the same planted faults.

A checker finds a fault if it gives a warning or an error that it did not give on the sound dataset, and that names a
planted episode, whatever else it says. A fault of the whole dataset needs no episode. False alarms are those on the
sound datasets, and on any further ones that are named.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import demosmith
from benchmarks.peers import install_peers, lerobot_doctor, robovet
from tests.faults import PLANTS, write_planted
from tests.mishaps import FILMED, MISHAPS
from tests.real_takes import real_takes


def ours(root):
    findings = (finding for finding in demosmith.audit(root).findings if finding.severity != "note")
    return {((f.id, f.subject), episode): f.title for f in findings for episode in [None, *f.episodes]}


def planted_files(scratch):
    """Name → the sound dataset, the faulty one, and its episodes."""
    sound = write_planted(scratch / "generated")
    return {name: (sound, write_planted(scratch / name, plant), plant.episodes) for name, plant in PLANTS.items()}


def planted_mishaps(scratch, demos):
    """As above, in real recordings. An export gives each the statistics and the metadata that a recorder writes."""

    def written(takes, name):
        return demosmith.export(takes.write(scratch / f"raw {name}"), scratch / name).out

    takes = [real_takes(demos, "so101_tape_v21_novideo"), real_takes(demos, "so101_cloth_v21", filmed=True)]
    sound = [written(own.copy(), name) for own, name in zip(takes, ("tape", "cloth"), strict=True)]
    planted = {}
    for name, plant in MISHAPS.items():
        own = takes[plant in FILMED].copy()
        episodes = plant(own, np.random.default_rng(0), 1)
        planted[name] = sound[plant in FILMED], written(own, name), episodes
    return planted


def compare(checker, check, planted):
    before = {root: check(root) for root in dict.fromkeys(sound for sound, _, _ in planted.values())}
    missed, crashed = [], []
    for name, (sound, faulty, episodes) in planted.items():
        if (alarms := check(faulty)) is None:
            crashed.append(name)
        elif not any(episode in episodes or not episodes for _, episode in alarms.keys() - before[sound].keys()):
            missed.append(name)
    print(f"{checker}: found {len(planted) - len(missed) - len(crashed)} of {len(planted)}")
    print(f"  missed: {', '.join(missed) or 'none'}\n  crashed on: {', '.join(crashed) or 'none'}")
    for root, alarms in before.items():
        show_alarms(root, alarms)


def show_alarms(root, alarms):
    texts = [text for (_, episode), text in alarms.items() if episode is None]
    print(f"  on {root.name}: {len(texts)} alarms", *(f"\n    {text[:110]}" for text in texts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demos", type=Path)
    parser.add_argument("sound", nargs="*", help="the names of recordings in it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        programs = install_peers(scratch / "peers")
        suites = planted_files(scratch), planted_mishaps(scratch, given.demos)
        checkers = ours, partial(robovet, programs), partial(lerobot_doctor, programs)
        for checker, check in zip(("demosmith", "robovet", "lerobot-doctor"), checkers, strict=True):
            for planted in suites:
                compare(checker, check, planted)
            for root in (given.demos / name for name in given.sound):
                show_alarms(root, check(root))


if __name__ == "__main__":
    main()
