"""Time and memory of `audit`, `stats` and `debias` on 2 and 20 million generated frames, and one worker against two."""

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
            small, large = ([measured(name, root, workers, scratch) for workers in (1, 2)] for root in roots)
            print(
                f"{name}: {large[1] / small[1]:.1f}× as long for 10× the data (target 11); two workers give "
                f"{small[0] / small[1]:.2f}× one on the small corpus and {large[0] / large[1]:.2f}× on the large "
                "(target 1.7)",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["audit", "stats", "debias"])
