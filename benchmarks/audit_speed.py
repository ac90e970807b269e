"""`audit` against `robovet doctor`, on two million generated frames with no video."""

from benchmarks.corpora import corpora_folder, corpus_of
from benchmarks.measuring import command, fastest
from benchmarks.peers import install_peers, robovet


def main():
    with corpora_folder() as (kept, scratch):
        root, programs = corpus_of(kept, 2_000_000), install_peers(scratch / "peers")
        theirs = fastest(lambda: robovet(programs, root))
        print(f"robovet doctor: {theirs:.1f} s")
        run = min((command("audit", root, "--json") for _ in range(3)), key=lambda run: run.seconds)
        print(
            f"audit: {run.seconds:.1f} s, {theirs / run.seconds:.1f}× (target 5×), {run.megabytes:.0f} MB "
            f"(target 1,000 MB)"
        )


if __name__ == "__main__":
    main()
