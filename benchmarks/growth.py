"""Time and memory of `audit`, `stats` and `debias` on 2 and 20 million frames, and two workers against one."""

import json
import sys

from benchmarks.corpora import corpora_folder, corpus_of
from benchmarks.measuring import command

SMALL, LARGE = 2_000_000, 20_000_000


def measured(name, root, workers, scratch):
    options, out = [root, "--workers", workers, "--json"], scratch / f"{root.name}-{workers}"
    run = command(name, *options, *(["--out", out] if name == "debias" else []), DEMOSMITH_CACHE=str(scratch))
    line = f"  {name}, {root.name}, {workers} workers: {run.seconds:.1f} s, {run.megabytes:.0f} MB"
    if name == "debias":
        estimate = json.loads(command(name, *options, "--estimate").output)
        line += (
            f"; --estimate said {estimate['seconds']:.1f} s; the report on {estimate['episodes']:,} episodes has "
            f"{(out / 'report.html').stat().st_size / 1e6:.1f} MB"
        )
    print(line, flush=True)
    return run.seconds


def main(names):
    with corpora_folder() as (kept, scratch):
        roots = [corpus_of(kept, frames) for frames in (SMALL, LARGE)]
        for name in names:
            alone, small, large = (
                measured(name, *case, scratch) for case in [(roots[0], 1), (roots[0], 2), (roots[1], 2)]
            )
            print(
                f"{name}: {large / small:.1f}× as long for 10× the data (target 11); "
                f"two workers give {alone / small:.2f}× one",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["audit", "stats", "debias"])
