"""Peak memory of `export` against the number of episodes, on generated corpora."""

import tempfile
from pathlib import Path

from benchmarks.corpora import write_corpus
from benchmarks.measuring import command

LENGTH = 300


def main():
    for episodes in (1000, 4000):
        with tempfile.TemporaryDirectory() as scratch:
            root = write_corpus(Path(scratch, "corpus"), episodes * LENGTH, LENGTH)
            run = command("export", root, "--out", Path(scratch, "out"))
            print(f"about {episodes:,} episodes: {run.megabytes:,.0f} MB, {run.seconds:.0f} s")


if __name__ == "__main__":
    main()
