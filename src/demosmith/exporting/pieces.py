"""The part of an export that workers do: an episode's new rows, and its videos where they must be encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from demosmith.corpus.features import is_depth
from demosmith.corpus.lerobot.writing import Layout
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.video_writing import encode_clip
from demosmith.exporting.depth import depth_arrays, depth_column
from demosmith.exporting.sources import Source
from demosmith.retiming.clock import Clock


@dataclass(frozen=True)
class Order:
    """The episodes to prepare. `copied` are the episodes and cameras whose video is known to need no encoding."""

    episodes: Sequence[int]
    copied: frozenset[tuple[int, str]]


@dataclass(frozen=True)
class Piece:
    """`videos` holds the files that were encoded. The other cameras are to be copied from the source.

    `muted` are the cameras whose sound the encoding left out.
    """

    index: int
    rows: pa.Table
    clock: Clock | None
    videos: Mapping[str, bytes]
    muted: Sequence[str]


def prepare(source: Source, layout: Layout, order: Order) -> list[Piece]:
    return [_piece(source, layout, index, order) for index in order.episodes]


def _piece(source: Source, layout: Layout, index: int, order: Order) -> Piece:
    corpus = source.corpus
    arrays = [camera for camera in depth_arrays(corpus) if camera in layout.features]
    rows, clock = source.rows(index, {key: own for key, own in layout.features.items() if key not in arrays})
    chosen = clock.nearest_frames if clock else np.arange(len(rows))
    # A slice would be pickled with all of the table that it is a slice of.
    rows = rows.take(np.arange(len(rows)))
    for camera in arrays:
        with reading_episode(corpus.file(index), index):
            # v2 loaders read a 16-bit picture as signed numbers.
            column = depth_column(corpus.depth_maps(index, camera, chosen), as_floats=not layout.joined)
        rows = rows.append_column(camera, column)
    videos = {}
    muted = []
    for camera in (camera for camera in layout.keys_of("video") if (index, camera) not in order.copied):
        clip = corpus.clip(index, camera)
        if clock or not (clip and clip.stands_alone):
            frames = source.frames(index, camera, clip, chosen)
            with TemporaryDirectory() as scratch:
                depth = is_depth(camera, layout.features[camera])
                videos[camera] = encode_clip(frames, Path(scratch, "clip.mp4"), layout.fps, depth).read_bytes()
            if clip and clip.video.has_audio:
                muted.append(camera)
    return Piece(index, rows, clock, videos, muted)
