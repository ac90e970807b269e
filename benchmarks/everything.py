"""Every command, its Python function, `Debiased` and the review app: beside a floor, a peer and release 0.1.0.

Both versions get a base install of their own. The encoder must have been downloaded. Each run has an empty cache, and
the best of three counts, or of fewer once they have taken seven seconds. A peer is stopped after a minute.

Targets: on `lab`, debias 3× and audit 2× the release; on `hobbyist`, debias 2×; a retimed export with video at most
1.3× its floor; samples without video 10× lerobot's; at most 600 MB installed.
"""

import argparse
import json
import random
import re
import shutil
import sys
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import demosmith
from benchmarks import programs
from benchmarks.corpora import corpora_folder, write_corpus
from benchmarks.household import household
from benchmarks.measuring import run
from benchmarks.peers import install, install_peers
from demosmith.corpus import open_corpus
from demosmith.corpus.video_writing import COLOUR_ENCODERS
from demosmith.retiming.settings import MethodName

RELEASE = "ffbcbbb"
CHECKOUT = Path(__file__).parents[1]
GENERATED = {"hobbyist": (50, 500), "lab": (4000, 400)}  # episodes, and frames in each
SAMPLES, FILMED_SAMPLES, FILMED_FRAMES = 1000, 50, 8000
PEER_SECONDS = 60
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": ""}
# In arguments, these stand for a new path, and for the folder in which each version keeps what it has made.
NEW, OWN = "<new>", "<own>"
PROTOCOL = "policies: [a, b]\nconditions: [seen, new]\ntrials: 50\ntasks: {wipe: [grasp, wipe], stack: [lift, put]}\n"


@dataclass(frozen=True)
class Version:
    name: str
    python: Path

    @property
    def megabytes(self):
        return sum(path.lstat().st_size for path in self.python.parents[1].glob("lib/**/*")) / 1e6

    @property
    def source(self):
        """A folder with nothing but the package, for lerobot's environment."""
        if not (folder := self.python.parents[1] / "source").exists():
            shutil.copytree(next(self.python.parents[1].glob("lib/*/site-packages/demosmith")), folder / "demosmith")
        return folder


class Table:
    """Times command lines. What a peer or the release fails at is blank."""

    def __init__(self, scratch, lerobot, only):
        self.scratch, self.lerobot, self.only = scratch, lerobot, only
        self.shared = cache(lambda line, limit: self.best(line, None, limit)[0])  # several rows have the same floor
        sources = {"ours": CHECKOUT, "release": f"git+{CHECKOUT.as_uri()}@{RELEASE}"}
        self.ours, self.release = (Version(n, install(scratch / n, place) / "python") for n, place in sources.items())
        self.robovet = install_peers(scratch / "peers") / "robovet"

    def begin(self, title):
        self.title = title
        print(
            f"\n| {title} | Command | Function | Floor | Peer | 0.1.0 | ÷ floor | Peer ÷ | 0.1.0 ÷ | MB |\n"
            + "|---" * 10
        )

    def wants(self, label):
        return re.search(self.only, f"{self.title}: {label}")

    def row(self, label, ours, function=None, floor=None, peer=None, release=None):
        if not self.wants(label):
            return
        if (best := self.best(ours, self.ours))[0] is None:
            sys.exit(f"{ours} failed")
        function = function and best[0] < 30 and self.best(function, self.ours)[0]  # or it only repeats the command
        floor = floor and self.shared(tuple(floor), None)
        peer = peer and self.shared(tuple(peer), PEER_SECONDS)
        release = release and self.best(release, self.release)[0]
        ratios = [floor and best[0] / floor, peer and peer / best[0], release and release / best[0]]
        cells = [f"{value:.3g}" if value else "" for value in (best[0], function, floor, peer, release, *ratios)]
        if peer == PEER_SECONDS:
            cells[3], cells[6] = f"> {cells[3]}", f"> {cells[6]}"
        print(f"| {label} | {' | '.join(cells)} | {best[1]:.0f} |", flush=True)

    def command(self, name, *arguments, label=None, floor=None, peer=None, **options):
        words = ["-m", "demosmith", *name.split("_"), *arguments]
        for option, value in options.items():
            words += [f"--{option.replace('_', '-')}", ",".join(map(str, value)) if isinstance(value, list) else value]
        function = self.program("call", name, arguments, options)
        lines = [[version.python, *words] for version in (self.ours, self.release)]
        self.row(label or name.replace("_", " "), lines[0], function, floor or self.program("start"), peer, lines[1])

    def program(self, name, *arguments, python=None):
        return [python or self.ours.python, programs.__file__, name, json.dumps(arguments, default=str)]

    def in_lerobot(self, name, *arguments):
        return self.lerobot and self.program(name, *arguments, python=self.lerobot)

    def prepare(self, *words):
        """Run a command in both versions, unless its output, the last word, is there."""
        for version in (self.ours, self.release):
            line = self._filled([version.python, "-m", "demosmith", *words], version, None)
            if not Path(line[-1]).exists():
                run(line, quiet=True, **OFFLINE)

    def best(self, line, version, limit=None):
        """Seconds and megabytes, or None for what fails."""
        runs, spent = [], 0
        while len(runs) < 3 and spent < 7:
            (work := self.scratch / uuid.uuid4().hex).mkdir()
            environment = OFFLINE | {"DEMOSMITH_CACHE": str(work / "cache"), "HF_DATASETS_CACHE": str(work / "hf")}
            if version and line[0] == self.lerobot:
                environment["PYTHONPATH"] = str(version.source)
            ended = run(self._filled(line, version, work / "out"), quiet=True, limit=limit, **environment)
            shutil.rmtree(work, ignore_errors=True)
            if limit and ended.seconds > limit:
                return limit, None
            if ended.status not in (0, *[1] * (line[0] == self.robovet)):  # robovet's 1 says that it found something
                return None, None
            stated = json.loads(ended.output.splitlines()[-1]) if line[1] == programs.__file__ else None
            runs.append((stated or ended.seconds, ended.megabytes))
            spent += ended.seconds
        return min(runs)

    def _filled(self, line, version, new):
        own = self.scratch / f"{version and version.name}-{self.title}"
        return [str(word).replace(NEW, str(new)).replace(OWN, str(own)) for word in line]


def time_dataset(table, root):
    rows = table.program("read_tables", root, "data/**/*")
    metadata = table.program("read_tables", root, "meta/**/*")
    filmed = any(camera.present for camera in open_corpus(root).cameras)
    blind = {"encoder": "none"}
    plan = f"{OWN}/plan"
    videos = [[path] for path in sorted(root.rglob("*.mp4"))]
    floor = table.program("ffmpeg", videos) if filmed else rows
    table.command("audit", root, floor=floor, peer=[table.robovet, "doctor", root])
    table.row("review", *(table.program("review", root, NEW, command) for command in (True, False)), metadata)
    table.command("sample", root, fraction=0.5, **blind, out=NEW, floor=metadata)
    table.command("debias", root, **blind, out=NEW, floor=rows, label="debias, no cameras")
    if filmed:
        table.command("debias", root, method="paper", out=NEW, floor=floor, label="debias --method paper")
    table.command("stats", root, floor=rows, peer=table.in_lerobot("iterating", root))
    copying = table.program("rewrite", root, NEW)
    peer = table.in_lerobot("deleting", root, NEW, [3])
    table.command("export", root, exclude=[3], out=NEW, floor=copying, peer=peer, label="export --exclude")
    if table.wants("stats --plan") or table.wants("export --plan"):
        table.prepare("debias", root, "--encoder", "none", "--out", plan)
        table.command("stats", root, plan=plan, floor=rows, label="stats --plan")
        if not filmed:
            table.command("export", root, plan=plan, out=NEW, floor=copying, label="export --plan")
        elif table.wants("export --plan"):
            time_retimed_video(table, root)
    if table.lerobot:
        time_serving(table, root, filmed)


def time_retimed_video(table, root):
    """On the first episodes of one camera. FFmpeg decodes them, and encodes as many frames with the same settings."""
    lengths, part = open_corpus(root).lengths, table.scratch / f"{table.title}-part"
    count = max(FILMED_FRAMES * len(lengths) // sum(lengths.values()), 2)
    camera = open_corpus(root).cameras[-1].name
    demosmith.export(root, part, episodes=list(lengths)[:count], cameras=[camera], format="v2.1")
    plan = f"{OWN}/plan"
    corpus = open_corpus(part)
    planned = demosmith.load_plan(table.scratch / f"ours-{table.title}/plan", part)
    runs = []
    for index, length in corpus.lengths.items():
        share = len(planned.planned(index).timing.episode_clock) / length
        video = corpus.clip(index, camera).video
        runs.append([video.path, f"{NEW}-{index}.mp4", *COLOUR_ENCODERS[video.codec], share])
    label = f"export --plan, {sum(corpus.lengths.values()):,} frames with video"
    table.command("export", part, plan=plan, out=NEW, floor=table.program("ffmpeg", runs), label=label)


def time_serving(table, root, filmed):
    def compare(label, method, name, dataset, *arguments, floor=None):
        if table.wants(label):
            options = "--method", method, "--chunk", programs.CHUNK, "--encoder", "none"
            table.prepare("debias", rows, *options, "--out", f"{OWN}/{method}")
            line = table.in_lerobot(name, dataset, f"{OWN}/{method}", *arguments)
            # The release has no `floor`, and its default stands in.
            released = table.in_lerobot(name, dataset, f"{OWN}/{method.replace('floor', 'warp')}", *arguments)
            table.prepare("debias", rows, *options[2:], "--method", "warp", "--out", f"{OWN}/warp")
            table.row(label, line, None, floor, table.in_lerobot(name, dataset, None, *arguments), released)

    rows = demosmith.export(root, table.scratch / f"{table.title}-rows", cameras=[]).out if filmed else root
    compare("Debiased, opening", "floor", "opening", rows, floor=table.program("read_tables", root, "data/**/*"))
    for method in MethodName if sum(open_corpus(rows).lengths.values()) < 50_000 else ("floor", "paper"):
        compare(f"Debiased, {SAMPLES:,} samples, {method}", str(method), "serving", rows, SAMPLES)
    if filmed:
        compare(f"Debiased, {FILMED_SAMPLES} samples with video", "floor", "serving", root, FILMED_SAMPLES)


def score_all(session):
    scores = random.Random(0)
    while session.trial:
        session.score(scores.choice([0, 0.5, 1]))


def time_others(table, behavior):
    protocol, scores, trials = (table.scratch / name for name in ("protocol.yaml", "scores.csv", "trials"))
    protocol.write_text(PROTOCOL)
    scores.write_text("demos,score\n100,0.47\n250,0.53\n1000,0.58\n")
    demosmith.trials_plan(protocol, trials)
    demosmith.trials_record(trials, screen=score_all)
    table.command("demo", out=NEW)
    table.command("scaling", scores, html=NEW)
    table.command("trials_plan", protocol, out=NEW)
    table.command("trials_report", trials, html=NEW)
    if behavior:
        submissions = sorted(behavior.glob("docs/challenge_submissions/standard.public.*"))[:2]
        goals = behavior / "bddl3/bddl/activity_definitions"
        table.command("benchmark_report", behavior, html=NEW, floor=table.program("read_files", behavior, "**/*.*"))
        table.command("benchmark_goals", goals, floor=table.program("read_files", goals, "*/*.bddl"))
        table.command("benchmark_budget", behavior, steps_per_second=15, instances=10, workers=8, out=NEW)
        table.command("benchmark_score", submissions[0])
        table.command("benchmark_compare", *submissions)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="*", help="real LeRobot datasets")
    parser.add_argument("--lerobot", help="the Python of an environment with lerobot")
    parser.add_argument("--behavior", type=Path, help="a BEHAVIOR-1K checkout")
    parser.add_argument("--only", default="", help="a pattern for `input: row`, such as 'lab: debias'")
    given = parser.parse_args()
    with corpora_folder() as (kept, scratch):
        table = Table(scratch, given.lerobot, given.only)
        print(f"With bytecode, {table.ours.megabytes:.0f} MB are installed, and {table.release.megabytes:.0f} by 0.1.0")
        for name, (episodes, length) in GENERATED.items():
            table.begin(name)
            time_dataset(
                table, kept / name if (kept / name).exists() else write_corpus(kept / name, episodes * length, length)
            )
        table.begin("long")
        time_dataset(table, household(kept))
        for recording in given.recordings:
            table.begin(recording.name)
            time_dataset(table, demosmith.export(recording, scratch / recording.name).out)  # lerobot reads only v3.0
        table.begin("others")
        time_others(table, given.behavior)


if __name__ == "__main__":
    main()
