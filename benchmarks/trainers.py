"""The wrapper, `stats` and dropping episodes, side by side with lerobot. Run it where the newest lerobot is."""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np

import demosmith
from benchmarks.measuring import fastest

os.environ["HF_HUB_OFFLINE"] = "1"
CHUNK, ROUNDS, EDITED_EPISODES = 32, 5, 30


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


def dropping(root, scratch):
    from lerobot.datasets.dataset_tools import delete_episodes

    stock = load(root)
    theirs = fastest(lambda: delete_episodes(stock, [3], scratch / "theirs", "local/edited"), 1)
    ours = fastest(lambda: demosmith.export(root, scratch / "ours", exclude=[3]), 1)
    print(f"dropping an episode: {ours:.1f} s against {theirs:.1f} s: {theirs / ours:.0f}× (target 10×)")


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
            demosmith.debias(rows, scratch / method, method=method, chunk=CHUNK).plan for method in ("warp", "paper")
        ]
        serving(video, plans, "with video", 60, 0.95)
        serving(rows, plans, "without video", 1000, 10)
        statistics(video, "with video", 300)
        statistics(rows, "without video", 5000)
        dropping(demosmith.export(dataset, scratch / "part", episodes=range(EDITED_EPISODES)).out, scratch)


if __name__ == "__main__":
    main()
