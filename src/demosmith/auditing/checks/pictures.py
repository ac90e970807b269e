"""Cameras that are black or frozen, judged by a few decoded pictures of each episode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from demosmith.auditing.check import Check, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import Remedy, Step
from demosmith.numerics.series import runs

_LEAVE_OUT = Remedy("Leave out the camera, with --cameras, or the episodes:", Step.LEAVE_OUT)
BLACK = Fault(
    "black-camera",
    "warning",
    "A camera is black or blank",
    _LEAVE_OUT,
    spoils=True,
    explains=("video-late",),
    shows_in_pictures=True,
)
FROZEN = Fault(
    "frozen-camera",
    "warning",
    "A camera is frozen while the robot moves",
    _LEAVE_OUT,
    spoils=True,
    explains=("video-late",),
    shows_in_pictures=True,
)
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
        candidates = {camera: _inspect(data, camera) for camera in data.thumbnails}
        return {(data.number, camera): candidate for camera, candidate in candidates.items() if candidate}

    def check_dataset(self, data: DatasetData, summary: dict[tuple[int, str], Candidate]) -> Iterator[Occurrence]:
        for camera in data.cameras:
            candidates = [candidate for (_, name), candidate in summary.items() if name == camera.name]
            black = [candidate.occurrence for candidate in candidates if candidate.occurrence.fault == BLACK]
            freezes = [candidate for candidate in candidates if candidate.occurrence.fault == FROZEN]
            blind = black + _unusual(freezes)
            judged = len(black) + len(freezes)
            if blind and len(blind) >= DEAD_SHARE * judged:
                fault = mode(occurrence.fault for occurrence in blind)
                measured = f"it shows nothing in {len(blind)} of {judged} episodes"
                others = ",".join(other.name for other in data.cameras if other.present and other != camera)
                remedy = Remedy("Leave the camera out:", Step.REPAIR, ("--cameras", others or "none"))
                yield Occurrence(fault, measured, subject=camera.name, remedy=remedy)
            else:
                yield from blind


def _inspect(data: EpisodeData, camera: str) -> Candidate | None:
    """The blank pictures, or else the longest still stretch."""
    frames = data.thumbnails[camera].frames
    pixels = data.thumbnails[camera].pixels.astype(np.int16).reshape(len(frames), -1, 3)
    blank = frames[(pixels.max(axis=(1, 2)) <= BLACK_LEVEL) | (np.ptp(pixels, axis=1).max(axis=1) <= COMPRESSION_NOISE)]
    if len(blank) >= min(2, len(frames)):
        measured = f"{len(blank)} of {len(frames)} sampled pictures are blank, from frame {blank[0]} to {blank[-1]}"
        return Candidate(data.in_camera(camera, Occurrence(BLACK, measured, frames=(range(blank[0], blank[-1] + 1),))))
    if not data.baseline or (moving := data.baseline.moves_between(data.episode, frames)).sum() < 2:
        return None
    changes = np.abs(np.diff(pixels, axis=0)).max(axis=(1, 2))
    # A picture that repeats exactly still changes a little wherever a keyframe codes it anew.
    same = changes <= (KEYFRAME_NOISE if np.median(changes) == 0 else COMPRESSION_NOISE)
    seconds = np.diff(frames) * moving / data.dataset.fps
    run = max(runs(same), key=lambda run: seconds[run].sum(), default=slice(0, 0))
    measured = f"its picture does not change from frame {frames[run.start]} to {frames[run.stop]}"
    freeze = data.in_camera(
        camera, Occurrence(FROZEN, measured, frames=(range(frames[run.start], frames[run.stop] + 1),))
    )
    return Candidate(freeze, float(seconds[run].sum() / seconds.sum()), float(seconds[run].sum()))


def _unusual(freezes: Sequence[Candidate]) -> list[Occurrence]:
    """Keep the freezes that are total, or much longer than usual: a camera may not see the part that moves."""
    usual = np.quantile([freeze.share for freeze in freezes] or 0, 0.75, method="lower")
    return [
        freeze.occurrence
        for freeze in freezes
        if freeze.share == 1 or freeze.share > usual + EXCESS_SHARE or (freeze.seconds >= FROZEN_SECONDS and usual == 0)
    ]
