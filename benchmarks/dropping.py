"""Dropping an episode from videos that must partly be encoded again, beside lerobot. Run it where lerobot is."""

import argparse
import os
import tempfile
from pathlib import Path

import av

import demosmith
from benchmarks.measuring import fastest

os.environ["HF_HUB_OFFLINE"] = "1"
EDITED_EPISODES, DROPPED = 30, [3]


def encode_in_one_go(root):
    """As lerobot's own tools leave a file that they re-encode: a keyframe every two frames, whatever the episodes."""
    for path in list(root.rglob("*.mp4")):
        old = path.rename(path.with_suffix(".old"))
        with av.open(str(old)) as source, av.open(str(path), "w") as target:
            recorded = source.streams.video[0]
            stream = target.add_stream("libsvtav1", recorded.average_rate, {"g": "2", "crf": "30", "preset": "12"})
            old_coding, coding = recorded.codec_context, stream.codec_context
            coding.width, coding.height, coding.pix_fmt = old_coding.width, old_coding.height, "yuv420p"
            for frame in source.decode(recorded):
                frame.pict_type = av.video.frame.PictureType.NONE
                target.mux(stream.encode(frame))
            target.mux(stream.encode())
        old.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="one with video")
    dataset = parser.parse_args().dataset
    from lerobot.datasets.dataset_tools import delete_episodes
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    with tempfile.TemporaryDirectory() as scratch:
        part = demosmith.export(dataset, Path(scratch, "part"), episodes=range(EDITED_EPISODES)).out
        encode_in_one_go(part)
        stock = LeRobotDataset("local/benchmark", root=part, video_backend="pyav")
        theirs = fastest(lambda: delete_episodes(stock, DROPPED, Path(scratch, "theirs"), "local/edited"), 1)
        ours = fastest(lambda: demosmith.export(part, Path(scratch, "ours"), exclude=DROPPED), 1)
    print(f"{ours:.1f} s against {theirs:.1f} s: {theirs / ours:.1f}× (target 10×)")


if __name__ == "__main__":
    main()
