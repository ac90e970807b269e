"""Time and memory of `audit`, `stats` and `debias` on 2 and 20 million generated frames, and one worker against two."""

from benchmarks.corpora import corpora_folder, corpus_of
from benchmarks.measuring import command

SMALL, LARGE = 2_000_000, 20_000_000


def main():
    with corpora_folder() as (kept, scratch):
        roots = {frames: corpus_of(kept, frames) for frames in (SMALL, LARGE)}

        def measured(name, frames, workers):
            out = ["--out", scratch / f"{frames}-{workers}"] if name == "debias" else []
            run = command(name, roots[frames], *out, "--workers", workers, "--json", DEMOSMITH_CACHE=str(scratch))
            print(
                f"  {name}, {frames:,} frames, {workers} workers: {run.seconds:.1f} s, {run.megabytes:.0f} MB",
                flush=True,
            )
            return run.seconds

        for name in ("audit", "stats", "debias"):
            # Starting a worker takes a second, so the quick commands are compared on the large corpus.
            paired = SMALL if name == "debias" else LARGE
            seconds = {frames: measured(name, frames, 2) for frames in (SMALL, LARGE)}
            print(
                f"{name}: {seconds[LARGE] / seconds[SMALL]:.1f}× as long for 10× the data (target 11); "
                f"two workers give {measured(name, paired, 1) / seconds[paired]:.2f}× one (target 1.7)",
                flush=True,
            )
        print(f"the large report has {(scratch / f'{LARGE}-2/report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
