"""What is timed in other environments: `python programs.py NAME JSON` calls a function here with that list.

One that times only a part of its work returns the seconds, which are printed.
"""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

CHUNK = 32
SERVING_SECONDS = 3


def start():
    """The floor of a command that reads next to nothing."""


def read_files(root, pattern):
    for path in Path(root).glob(pattern):
        path.read_bytes()


def read_tables(root, pattern):
    import pyarrow.parquet as pq

    for path in Path(root).glob(pattern):
        if path.suffix == ".parquet":
            pq.ParquetFile(path).read()
        elif path.is_file():
            path.read_bytes()


def rewrite(root, out):
    import pyarrow.parquet as pq

    shutil.copytree(root, out, ignore=shutil.ignore_patterns("*.parquet"), copy_function=shutil.copyfile)
    for number, path in enumerate(Path(root).glob("data/**/*.parquet")):
        pq.write_table(pq.ParquetFile(path).read(), f"{out}-{number}", use_dictionary=False)


def ffmpeg(runs):
    """The FFmpeg that PyAV ships and demosmith uses, on one file a core."""
    with ProcessPoolExecutor() as pool:
        list(pool.map(_transcode, *zip(*runs, strict=True)))


def _transcode(path, out=None, encoder=None, settings=None, share=0):
    """Decode every frame and, if there is an `out`, encode this share of them."""
    import av

    with av.open(path) as source, av.open(out, "w") if out else nullcontext() as target:
        recorded = source.streams.video[0]
        recorded.codec_context.thread_count = 1
        if out:
            stream = target.add_stream(encoder, recorded.average_rate, settings)
            for name in ("width", "height", "pix_fmt", "thread_count"):
                setattr(stream.codec_context, name, getattr(recorded.codec_context, name))
        for number, frame in enumerate(source.decode(recorded)):
            for new in range(round(number * share), round((number + 1) * share)):
                frame.pts, frame.time_base = new, 1 / recorded.average_rate
                frame.pict_type = av.video.frame.PictureType.NONE
                target.mux(stream.encode(frame))
        if out:
            target.mux(stream.encode())


def call(name, arguments, options):
    """A function of demosmith, once it is imported."""
    import demosmith

    function = getattr(demosmith, name)
    begun = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - begun


def review(root, scratch, as_command):
    """Until the app has sent its list of episodes."""
    from urllib.request import urlopen

    edits = f"{scratch}.edits.yaml"
    if as_command:
        begun = time.perf_counter()
        line = [sys.executable, "-m", "demosmith", "review", root, "--no-browser", "--edits", edits]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
            try:
                urlopen(server.stdout.readline().strip() + "list").read()
                return time.perf_counter() - begun
            finally:
                server.terminate()
    from demosmith import review

    begun = time.perf_counter()
    with review(root, edits=edits, browser=False) as server:
        urlopen(server.url + "list").read()
        return time.perf_counter() - begun


def _loaded(root, plan=None):
    """The dataset with a chunk of actions, and the seconds that opening it took: in lerobot, or then in `Debiased`."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    fps = json.loads(Path(root, "meta/info.json").read_text())["fps"]
    offsets = {"action": [step / fps for step in range(CHUNK)]}
    begun = time.perf_counter()
    dataset = LeRobotDataset("local/benchmark", root=root, delta_timestamps=offsets, video_backend="pyav")
    if plan:
        import demosmith

        begun = time.perf_counter()
        dataset = demosmith.Debiased(dataset, plan)
    return dataset, time.perf_counter() - begun


def opening(root, plan):
    return _loaded(root, plan)[1]


def serving(root, plan, count):
    """The seconds for so many random samples, on average over the first seconds of a training."""
    import numpy as np

    dataset, rng = _loaded(root, plan)[0], np.random.default_rng(0)
    begun, rounds = time.perf_counter(), 0
    while time.perf_counter() - begun < SERVING_SECONDS:
        for index in rng.integers(len(dataset), size=count).tolist():
            dataset[index]
        rounds += 1
    return (time.perf_counter() - begun) / rounds


def iterating(root):
    """How trainers get their statistics from lerobot. It is timed on a slice."""
    dataset = _loaded(root)[0]
    count = 100 if dataset.meta.video_keys else min(2000, len(dataset))
    begun = time.perf_counter()
    for index in range(count):
        dataset[index]
    return (time.perf_counter() - begun) * len(dataset) / count


def deleting(root, out, episodes):
    from lerobot.datasets.dataset_tools import delete_episodes

    delete_episodes(_loaded(root)[0], episodes, Path(out), "local/edited")


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
