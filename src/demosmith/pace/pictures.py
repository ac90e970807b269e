"""What the cameras show while the robot stands still. That tells a pour from a parked arm."""

from collections.abc import Sequence

import numpy as np

from demosmith.arrays import Floats, Ints, Mask, Picture
from demosmith.corpus import Corpus
from demosmith.numerics.series import running_max, runs

SIDE = 96
PICTURES_PER_SECOND = 4
SHORTEST_STOP = 1.0  # seconds
# The arm and the cameras trail the commands.
SETTLING_SECONDS = 0.4
# A pixel changes if it differs by this many levels, plus deviations of the picture's noise, plus a share of the
# contrast around it, since a camera that trembles shifts every edge a little.
LEVELS = 8
DEVIATIONS = 5
CONTRAST_SHARE = 0.25
FEWEST_PIXELS = 4


def changes_in_pictures(
    corpus: Corpus, index: int, cameras: Sequence[str], stops: Mask, opening: Mask, source_frames: Ints
) -> Mask:
    """The steps of long stops in which a camera sees a change. Only those stops are decoded.

    What changes before the robot has begun, such as a screen or a fan, is not its doing, and is ignored throughout.
    """
    changing = np.zeros(len(stops), bool)
    stride = max(round(corpus.fps / PICTURES_PER_SECOND), 1)
    long_stops = [stop for stop in runs(stops & ~opening) if stop.stop - stop.start >= SHORTEST_STOP * corpus.fps]
    if not long_stops:
        return changing
    settling = round(SETTLING_SECONDS * corpus.fps)
    first_stop = next(iter(runs(stops & opening)), slice(0, 0))
    looks = [np.arange(stop.start + settling, stop.stop, stride) for stop in (first_stop, *long_stops)]
    for camera in cameras:
        pictures = corpus.pictures(index, camera, source_frames[np.concatenate(looks)], SIDE)
        tracks = (_changed_pixels([next(pictures) for _ in frames]) for frames in looks)
        background = _widened(_widened(np.any(next(tracks), axis=0)))
        for stop, frames, pixels in zip(long_stops, looks[1:], tracks, strict=True):
            changed = np.count_nonzero(pixels & ~background, axis=(1, 2)) >= FEWEST_PIXELS
            for run in runs(changed):
                first = run.start - PICTURES_PER_SECOND // 2
                stop_frame = frames[run.stop] if run.stop < len(frames) else stop.stop
                changing[frames[first] if first > 0 else stop.start : stop_frame] = True
    return changing


def _changed_pixels(pictures: Sequence[Picture]) -> Mask:
    """(P, SIDE, SIDE): where each picture differs from the one a second before, so that a slow change shows too."""
    changed = np.zeros((len(pictures), SIDE, SIDE), bool)
    for at in range(1, len(pictures)):
        now, before = (pictures[n].astype(np.float32) for n in (at, max(at - PICTURES_PER_SECOND, 0)))
        # Flicker and automatic exposure scale the whole picture.
        gains = np.median((now[::4, ::4] + LEVELS) / (before[::4, ::4] + LEVELS), axis=(0, 1))
        difference = np.abs(now + LEVELS - (before + LEVELS) * gains)
        noise = 1.48 * np.median(difference[::4, ::4])
        contrast = _brightest_around(before) + _brightest_around(255 - before) - 255
        changed[at] = (difference > LEVELS + DEVIATIONS * noise + CONTRAST_SHARE * contrast).any(axis=2)
    return changed


def _brightest_around(picture: Floats) -> Floats:
    """Of each 3 × 3 pixels."""
    return running_max(running_max(picture, 1, 1).swapaxes(0, 1), 1, 1).swapaxes(0, 1)


def _widened(pixels: Mask) -> Mask:
    """With the four neighbours of each."""
    return running_max(pixels, 1, 1) | running_max(pixels.T, 1, 1).T
