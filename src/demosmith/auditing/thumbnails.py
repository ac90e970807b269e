"""A few small pictures of an episode, decoded once for all checks."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Ints, Picture
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.video import Clip

PICTURES_PER_SECOND = 2
MIN_PICTURES = 8
MAX_PICTURES = 60
SIDE = 48


@dataclass(frozen=True)
class Thumbnails:
    """`pixels` is (frames, `SIDE`, `SIDE`, 3)."""

    frames: Ints
    pixels: Picture


def thumbnails_of(dataset: Corpus, episode: Episode, camera: str, clip: Clip | None) -> Thumbnails:
    rows = len(episode)
    count = int(np.clip(rows / dataset.fps * PICTURES_PER_SECOND, MIN_PICTURES, MAX_PICTURES))
    frames = ((np.arange(count) + 0.5) * rows / count).astype(np.int64)
    if clip:  # a keyframe just before will do, and decodes alone
        keyframes = np.searchsorted(clip.numbers, [clip.video.keyframe_before(n) for n in clip.numbers[frames]])
        frames = np.where(frames - keyframes < rows / count, keyframes, frames)
    frames = np.unique(np.append(frames, rows - 1))
    return Thumbnails(frames, np.array(list(dataset.pictures(episode.index, camera, frames, SIDE))))
