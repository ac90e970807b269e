"""Cameras that are black or frozen, judged by a few decoded pictures of each episode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from demosmith.arrays import Ints
from demosmith.auditing.check import Check, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.checks.videos import video_error
from demosmith.corpus import Camera
from demosmith.corpus.video import Clip
from demosmith.errors import DatasetError
from demosmith.motion.activity import runs

_LEAVE_OUT = "Leave the episodes or the camera out."
_WITHOUT_CAMERA = "Leave the camera out, by naming the others with --cameras in export and debias."
BLACK = Fault("black-camera", "warning", "A camera is black or blank", _LEAVE_OUT, spoils=True, shows_in_pictures=True)
FROZEN = Fault(
    "frozen-camera",
    "warning",
    "A camera is frozen while the robot moves",
    _LEAVE_OUT,
    spoils=True,
    shows_in_pictures=True,
)
PICTURES_PER_SECOND = 2
MIN_PICTURES = 8
MAX_PICTURES = 60
THUMBNAIL = 48
# Pixel levels, out of 255.
BLACK_LEVEL = 12  # the brightest pixel of a black picture
COMPRESSION_NOISE = 3  # what compression alone changes in a frozen picture
KEYFRAME_NOISE = 12  # what it changes at a keyframe
FROZEN_SECONDS = 2.0
EXCESS_SHARE = 0.4  # of the motion, beyond the camera's usual freeze
# A camera that shows nothing in this share of the episodes is reported once, and spoils no episode.
DEAD_SHARE = 0.8


@dataclass(frozen=True)
class Candidate:
    """A possible fault of one camera in one episode. Even a sound one has a longest freeze, for `_unusual` to judge."""

    occurrence: Occurrence
    share: float = 0.0  # of the time in which the robot moves
    seconds: float = 0.0


class PictureCheck(Check):
    faults = BLACK, FROZEN

    def summarize(self, data: EpisodeData) -> dict[tuple[int, str], Candidate]:
        candidates = {
            camera.name: _inspect(data, camera) for camera in data.dataset.cameras if camera.name in data.clips
        }
        return {(data.number, camera): candidate for camera, candidate in candidates.items() if candidate}

    def check_dataset(self, data: DatasetData, summary: dict[tuple[int, str], Candidate]) -> Iterator[Occurrence]:
        yield from (c.occurrence for c in summary.values() if c.occurrence.fault not in self.faults)  # decoding errors
        for camera in data.dataset.cameras:
            candidates = [candidate for (_, name), candidate in summary.items() if name == camera.name]
            black = [candidate.occurrence for candidate in candidates if candidate.occurrence.fault == BLACK]
            freezes = [candidate for candidate in candidates if candidate.occurrence.fault == FROZEN]
            blind = black + _unusual(freezes)
            judged = len(black) + len(freezes)
            if blind and len(blind) >= DEAD_SHARE * judged:
                fault = mode(occurrence.fault for occurrence in blind)
                measured = f"it shows nothing in {len(blind)} of {judged} episodes"
                yield Occurrence(fault, measured, subject=camera.name, remedy=_WITHOUT_CAMERA)
            else:
                yield from blind


def _inspect(data: EpisodeData, camera: Camera) -> Candidate | None:
    """Decode a few pictures, and return a decoding error, the blank pictures, or else the longest still stretch."""
    frames = _frames_to_decode(len(data.episode), data.dataset.fps, data.clips[camera.name])
    try:
        thumbnails = list(data.dataset.pictures(data.episode.index, camera.name, frames, THUMBNAIL))
    except DatasetError as error:
        return Candidate(video_error(data, camera.name, error))
    if camera.depth:
        return None
    pixels = np.array(thumbnails, np.int16).reshape(len(frames), -1, 3)
    blank = frames[(pixels.max(axis=(1, 2)) <= BLACK_LEVEL) | (np.ptp(pixels, axis=1).max(axis=1) <= COMPRESSION_NOISE)]
    if len(blank) >= min(2, len(frames)):
        measured = f"{len(blank)} of {len(frames)} sampled pictures are blank, from frame {blank[0]} to {blank[-1]}"
        return Candidate(data.in_camera(camera.name, Occurrence(BLACK, measured, frame=int(blank[0]))))
    if not data.baseline or (moving := data.baseline.moves_between(data.episode, frames)).sum() < 2:
        return None
    changes = np.abs(np.diff(pixels, axis=0)).max(axis=(1, 2))
    # A picture that repeats exactly still changes a little wherever a keyframe codes it anew.
    same = changes <= (KEYFRAME_NOISE if np.median(changes) == 0 else COMPRESSION_NOISE)
    seconds = np.diff(frames) * moving / data.dataset.fps
    run = max(runs(same), key=lambda run: seconds[run].sum(), default=slice(0, 0))
    measured = f"its picture does not change from frame {frames[run.start]} to {frames[run.stop]}"
    freeze = data.in_camera(camera.name, Occurrence(FROZEN, measured, frame=int(frames[run.start])))
    return Candidate(freeze, float(seconds[run].sum() / seconds.sum()), float(seconds[run].sum()))


def _unusual(freezes: Sequence[Candidate]) -> list[Occurrence]:
    """Keep the freezes that are total, or much longer than usual: a camera may not see the part that moves."""
    usual = np.quantile([freeze.share for freeze in freezes] or 0, 0.75, method="lower")
    return [
        freeze.occurrence
        for freeze in freezes
        if freeze.share == 1 or freeze.share > usual + EXCESS_SHARE or (freeze.seconds >= FROZEN_SECONDS and usual == 0)
    ]


def _frames_to_decode(rows: int, fps: float, clip: Clip | None) -> Ints:
    count = int(np.clip(rows / fps * PICTURES_PER_SECOND, MIN_PICTURES, MAX_PICTURES))
    frames = ((np.arange(count) + 0.5) * rows / count).astype(np.int64)
    if clip:  # a keyframe just before will do, and decodes alone
        keyframes = np.searchsorted(clip.numbers, [clip.video.keyframe_before(n) for n in clip.numbers[frames]])
        frames = np.where(frames - keyframes < rows / count, keyframes, frames)
    return np.unique(np.append(frames, rows - 1))
