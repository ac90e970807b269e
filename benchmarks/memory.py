"""Time and peak memory of `debias` on two million generated frames with no cameras."""

import tempfile
from pathlib import Path

from benchmarks.corpora import write_corpus_apart
from benchmarks.measuring import command

FRAMES = 2_000_000


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = write_corpus_apart(Path(scratch, "corpus"), FRAMES)
        for method in ("warp", "paper"):
            run = command("debias", root, "--method", method, "--out", Path(scratch, method))
            print(f"{method}: {FRAMES / run.seconds:,.0f} frames/s, {run.megabytes:,.0f} MB (target 2,000 MB)")


if __name__ == "__main__":
    main()
