"""Faults of a session or a take, and failures of normal length, planted in real recordings.

A fault is located if a finding of its name has just the planted episodes, beyond those that it had before.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

import demosmith
from tests.mishaps import FILMED, FUMBLES, MISHAPS, SIZED
from tests.real_takes import FILMED_RECORDINGS, RECORDINGS, real_takes

SIZES = 0.25, 0.5, 1, 2


def audited(takes):
    with tempfile.TemporaryDirectory() as scratch:
        return demosmith.audit(takes.write(Path(scratch, "d")), workers=1)


def named(result):
    return {(f.id, episode) for f in result.findings if f.severity != "note" for episode in f.episodes}


@cache
def named_before(demos, name, filmed):
    return named(audited(real_takes(demos, name, filmed).copy()))


def recordings_for(kind):
    if MISHAPS[kind] not in FILMED:
        return list(RECORDINGS)
    return list(FILMED_RECORDINGS)[kind == "cameras-swapped" :]


def mishap(demos, name, kind, size, seed):
    """Whether it was located, and the new findings that are not it."""
    takes = real_takes(demos, name, MISHAPS[kind] in FILMED).copy()
    before = named_before(demos, name, MISHAPS[kind] in FILMED)
    planted = {
        (kind, episode) for episode in MISHAPS[kind](takes, np.random.default_rng([seed, round(8 * size)]), size)
    }
    new = named(audited(takes)) - (before - planted)
    return {found for found in new if found[0] == kind} == planted, planted - new, new - planted


def fumble(demos, name, kind, seed):
    """The planted episode's place in the list, or None; and whether its reason is the planted one."""
    takes, rng = real_takes(demos, name).copy(), np.random.default_rng(seed)
    FUMBLES[kind](takes, rng, episode := takes.some(rng, 1)[0])
    watch = audited(takes).watch
    place = next((place for place, watched in enumerate(watch) if watched.episode == episode), None)
    return place, place is not None and kind in [reason.kind for reason in watch[place].reasons]


def mishaps(pool, demos, kinds, seeds, verbose):
    located, tried, others = Counter(), Counter(), 0
    for kind in kinds:
        sizes = SIZES if MISHAPS[kind] in SIZED else [1]
        runs = list(itertools.product(sizes, names := recordings_for(kind), seeds))
        jobs = [pool.submit(mishap, demos, name, kind, size, seed) for size, name, seed in runs]
        found = Counter()
        for (size, name, seed), job in zip(runs, jobs, strict=True):
            is_located, missed, extra = job.result()
            found[size, name] += is_located
            located[size] += is_located
            tried[size] += 1
            others += bool(extra)
            if verbose and (extra or (missed and size > SIZES[0])):
                print(
                    f"    {name[:5]} ×{size} seed {seed}: {len(missed)} missed; {dict(Counter(id for id, _ in extra))}"
                )
        print(f"{kind:20}", *(f"×{s}: {'/'.join(str(found[s, name]) for name in names)} " for s in sizes))
    print("Located:", *(f"×{size}: {located[size]} of {tried[size]} " for size in sorted(tried)))
    print(f"{others} of {sum(tried.values())} runs had another new warning too.")


def fumbles(pool, demos, kinds, seeds):
    for kind, name in itertools.product(kinds, RECORDINGS):
        outcomes = [job.result() for job in [pool.submit(fumble, demos, name, kind, seed) for seed in seeds]]
        places = [place + 1 for place, _ in outcomes if place is not None]
        right = sum(has_reason for _, has_reason in outcomes)
        print(f"{kind:12} {name:24} listed {len(places)} of {len(seeds)}, {right} for that reason, at places {places}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demos", type=Path)
    parser.add_argument("kinds", nargs="*", default=[*MISHAPS, *FUMBLES])
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 105], metavar=("FIRST", "STOP"))
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        mishaps(
            pool, given.demos, [kind for kind in given.kinds if kind in MISHAPS], range(*given.seeds), given.verbose
        )
        fumbles(pool, given.demos, [kind for kind in given.kinds if kind in FUMBLES], range(*given.seeds))


if __name__ == "__main__":
    main()
