"""The part of an export that workers do: an episode's new rows, and its videos where they must be encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from demosmith.corpus.features import is_depth
from demosmith.corpus.lerobot.writing import Layout
from demosmith.corpus.video_writing import encode_clip
from demosmith.exporting.sources import Source
from demosmith.retiming.clock import Clock


@dataclass(frozen=True)
class Order:
    """The episodes to prepare. `copied` are the episodes and cameras whose video is known to need no encoding."""

    episodes: Sequence[int]
    copied: frozenset[tuple[int, str]]


@dataclass(frozen=True)
class Piece:
    """`videos` holds the files that were encoded. The other cameras are to be copied from the source."""

    index: int
    rows: pa.Table
    clock: Clock | None
    videos: Mapping[str, bytes]


def prepare(source: Source, layout: Layout, order: Order) -> list[Piece]:
    pieces = []
    for index in order.episodes:
        rows, clock = source.rows(index, layout.features)
        videos = {}
        for camera in (camera for camera in layout.keys_of("video") if (index, camera) not in order.copied):
            clip = source.corpus.clip(index, camera)
            if clock or not (clip and clip.stands_alone):
                frames = source.frames(index, camera, clip, clock.nearest_frames if clock else np.arange(len(rows)))
                with TemporaryDirectory() as scratch:
                    depth = is_depth(camera, layout.features[camera])
                    videos[camera] = encode_clip(frames, Path(scratch, "clip.mp4"), layout.fps, depth).read_bytes()
        # A slice would be pickled with all of the table that it is a slice of.
        pieces.append(Piece(index, rows.take(np.arange(len(rows))), clock, videos))
    return pieces
