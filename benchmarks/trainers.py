"""The wrapper, `stats` and dropping episodes, side by side with lerobot. Run it where the newest lerobot is."""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import av
import numpy as np

import demosmith
from benchmarks.measuring import fastest

os.environ["HF_HUB_OFFLINE"] = "1"
CHUNK, ROUNDS, EDITED_EPISODES, DROPPED = 32, 5, 30, 3


def load(root, chunk=0):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    fps = LeRobotDataset("local/benchmark", root=root, video_backend="pyav").fps
    offsets = {"action": [step / fps for step in range(chunk)]} if chunk else None
    return LeRobotDataset("local/benchmark", root=root, delta_timestamps=offsets, video_backend="pyav")


def samples_a_second(datasets, count):
    """Random samples, with the datasets taking turns so that a busy moment hits all alike."""
    rng, seconds = np.random.default_rng(0), np.zeros(len(datasets))
    for _, (place, dataset) in itertools.product(range(ROUNDS), enumerate(datasets)):
        indices = rng.integers(len(dataset), size=count).tolist()
        seconds[place] += fastest(lambda d=dataset, own=indices: [len(d[index]) for index in own], 1)
    return ROUNDS * count / seconds


def serving(root, plans, label, count, target):
    stock = load(root, CHUNK)
    theirs, *ours = samples_a_second([stock, *(demosmith.Debiased(stock, plan) for plan in plans)], count)
    for plan, speed in zip(plans, ours, strict=True):
        print(
            f"{label}, {plan.name}: {speed:,.0f} samples/s against {theirs:,.0f}: {speed / theirs:.2f}× (target "
            f"{target}×)"
        )


def statistics(root, label, count):
    stock = load(root)
    theirs = fastest(lambda: [len(stock[index]) for index in range(count)], 1) * len(stock) / count
    ours = fastest(lambda: demosmith.stats(root))
    print(
        f"stats {label}: {ours:.2f} s against {theirs:.0f} s to iterate (timed on a slice): {theirs / ours:.0f}× "
        "(target 100×)"
    )


def dropping(root, scratch, label):
    from lerobot.datasets.dataset_tools import delete_episodes

    stock = load(root)
    theirs = fastest(lambda: delete_episodes(stock, [DROPPED], scratch / f"{label} theirs", "local/edited"), 1)
    ours = fastest(lambda: demosmith.export(root, scratch / f"{label} ours", exclude=[DROPPED]), 1)
    print(f"dropping an episode, {label}: {ours:.1f} s against {theirs:.1f} s: {theirs / ours:.1f}×")


def encode_in_one_go(root):
    """As lerobot's own tools leave a file that they re-encode: a keyframe every two frames, whatever the episodes."""
    for path in list(root.rglob("*.mp4")):
        old = path.rename(path.with_suffix(".old"))
        with av.open(str(old)) as source, av.open(str(path), "w") as target:
            recorded = source.streams.video[0]
            stream = target.add_stream("libsvtav1", recorded.average_rate, {"g": "2", "crf": "30", "preset": "12"})
            stream.width, stream.height, stream.pix_fmt = recorded.width, recorded.height, "yuv420p"
            for frame in source.decode(recorded):
                frame.pict_type = av.video.frame.PictureType.NONE
                target.mux(stream.encode(frame))
            target.mux(stream.encode())
        old.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="one with video")
    dataset = parser.parse_args().dataset
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        video, rows = (
            demosmith.export(dataset, scratch / n, cameras=c).out for n, c in (("video", None), ("rows", []))
        )
        plans = [
            demosmith.debias(rows, scratch / method, method=method, chunk=CHUNK).plan for method in ("floor", "paper")
        ]
        serving(video, plans, "with video", 60, 0.95)
        serving(rows, plans, "without video", 1000, 10)
        statistics(video, "with video", 300)
        statistics(rows, "without video", 5000)
        part = demosmith.export(dataset, scratch / "part", episodes=range(EDITED_EPISODES)).out
        dropping(part, scratch, "where lerobot copies")
        encode_in_one_go(part)
        dropping(part, scratch, "where lerobot re-encodes (target 10×)")


if __name__ == "__main__":
    main()
