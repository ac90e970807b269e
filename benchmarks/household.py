"""One task shaped like BEHAVIOR-1K's: episodes of 10,000 frames, three cameras, HEVC with a keyframe every 250 frames.

To keep generating it cheap, each video is a shuffle of the same few stretches. Decoding them costs no less for that.
"""

import tempfile
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
from scipy.ndimage import zoom

from benchmarks.corpora import FPS, NAMES, episode
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import camera_feature, vector_feature
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout, Version
from demosmith.corpus.video import Clip, index_video, whole_clip
from demosmith.corpus.video_writing import JoinedVideo

EPISODES, FRAMES, KEYFRAME_EVERY, STRETCHES = 8, 10_000, 250, 6
CAMERAS = {"observation.images.head": 720, "observation.images.left_wrist": 480, "observation.images.right_wrist": 480}


def household(folder):
    root, rng = folder / "household", np.random.default_rng(0)
    if (root / "meta/info.json").exists():
        return root
    features = dict.fromkeys(("action", "observation.state"), vector_feature(NAMES))
    features |= {camera: camera_feature([side, side, 3]) for camera, side in CAMERAS.items()}
    corners = rng.normal(0, 0.5, (FRAMES // 60, len(NAMES)))
    with (
        tempfile.TemporaryDirectory() as scratch,
        DatasetWriter(root, Layout(Version.V3, FPS, "generated", features), ["tidy"]) as writer,
    ):
        films = {side: _film(Path(scratch, f"{side}.mp4"), side, rng) for side in sorted(set(CAMERAS.values()))}
        for _ in range(EPISODES):
            actions = episode(corners, FRAMES, rng)
            actions = np.pad(actions, [(0, -len(actions) % KEYFRAME_EVERY), (0, 0)], "edge")
            clips = {
                camera: _shuffled(films[side], len(actions), Path(scratch, f"{camera}.mp4"), rng)
                for camera, side in CAMERAS.items()
            }
            columns = dict.fromkeys(("action", "observation.state"), vector_column(actions))
            writer.add(pa.table({**columns, "task_index": np.zeros(len(actions), int)}), clips)
        writer.finish()
    return root


def _film(path, side, rng):
    """The camera wanders over a wall with coarse and fine texture."""
    wall = sum(
        zoom(rng.normal(0, depth, (2 * side // grain, 2 * side // grain)), grain, order=1)
        for grain, depth in ((120, 50), (20, 25), (4, 10))
    )
    wall = (wall + 128).clip(0, 255).astype(np.uint8)
    options = f"keyint={KEYFRAME_EVERY}:min-keyint={KEYFRAME_EVERY}:open-gop=0:log-level=error"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx265", FPS, {"preset": "ultrafast", "x265-params": options})
        stream.codec_context.width = stream.codec_context.height = side
        for frame in range(STRETCHES * KEYFRAME_EVERY):
            top, left = (round(side / 2 * (1 + np.sin(frame / period))) for period in (173, 111))
            planes = np.vstack(
                [wall[top : top + side, left : left + side], wall[left : left + side // 2, top : top + side] // 4 + 96]
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    return index_video(path)


def _shuffled(film, frames, path, rng):
    joined = JoinedVideo(path, FPS)
    for stretch in rng.integers(STRETCHES, size=frames // KEYFRAME_EVERY):
        joined.append(Clip(film, stretch * KEYFRAME_EVERY + np.arange(KEYFRAME_EVERY)))
    joined.close()
    return whole_clip(path)
