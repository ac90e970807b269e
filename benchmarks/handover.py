"""`--for`, `--resize`, `--push` and `stats --plan`, each beside the same work without the option."""

import argparse
import subprocess
from pathlib import Path

from benchmarks.corpora import corpora_folder, corpus_of
from benchmarks.measuring import command, fastest
from demosmith.corpus.video_writing import COLOUR_ENCODERS
from tests.scale.servers import TOKEN, writable_hub

SIDE = 224


def compare(label, run, seconds, floor):
    print(
        f"{label}: {run.seconds:.1f} s, {run.megabytes:.0f} MB; {run.seconds / seconds:.2f}× {floor}, {seconds:.1f} s"
    )


def rows(root, scratch):
    plain = command("export", root, "--format", "v2.1", "--out", scratch / "plain").seconds
    for trainer in ("openpi", "groot", "go1"):
        run = command("export", root, "--for", trainer, "--out", scratch / trainer)
        compare(f"--for {trainer}", run, plain, "a plain v2.1 export")
    command("debias", root, "--out", scratch / "plan")
    written = command("export", root, "--plan", scratch / "plan", "--out", scratch / "retimed").seconds
    compare("stats --plan", command("stats", root, "--plan", scratch / "plan"), written, "the retimed export")
    compare("stats --relative 50", command("stats", root, "--relative", 50), command("stats", root).seconds, "stats")


def videos(root, scratch):
    def ffmpeg():
        encoder, settings = COLOUR_ENCODERS["h264"]
        options = ["-vf", f"scale={SIDE}:{SIDE}", "-c:v", encoder, "-y"]
        options += [word for name, value in settings.items() for word in (f"-{name}", value)]
        for path in (scratch / "copied").rglob("*.mp4"):
            subprocess.run(["ffmpeg", "-v", "error", "-i", path, *options, scratch / "alone.mp4"], check=True)

    plain = command("export", root, "--out", scratch / "copied").seconds
    run = command("export", root, "--resize", f"{SIDE}x{SIDE}", "--codec", "h264", "--out", scratch / "resized")
    compare("--resize", run, fastest(ffmpeg, 1), "FFmpeg alone")
    with writable_hub() as hub:
        client = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(scratch / "hf"),
            "HF_TOKEN": TOKEN,
        }
        client |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_OFFLINE": "0"}
        run = command("export", root, "--out", scratch / "pushed", "--push", "lab/pushed", **client)
    compare("--push to loopback", run, plain, "the export alone")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="one with video")
    with corpora_folder() as (kept, scratch):
        videos(parser.parse_args().dataset, scratch)
        rows(corpus_of(kept, 2_000_000), scratch)


if __name__ == "__main__":
    main()
