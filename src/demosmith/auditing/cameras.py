"""Faults in an episode's videos and pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Ints, Mask
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.auditing.rows import TOLERANCE
from demosmith.corpus import Camera, Corpus
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.motion import runs
from demosmith.corpus.video import Clip

LOOKS_A_SECOND, FEWEST_LOOKS, MOST_LOOKS, THUMBNAIL = 2, 8, 60, 48
# Levels out of 255: the brightest pixel of a black picture, and what coding alone changes in a frozen one.
BLACK, CODING_NOISE = 12, 3
FROZEN_SECONDS = 2.0


@dataclass(frozen=True)
class Stillness:
    """The `share` of an episode's motion in which a camera's picture stood still, and the longest such `seconds`."""

    share: float
    seconds: float
    symptom: Symptom


def check_clip(corpus: Corpus, index: int, camera: str, clip: Clip) -> Iterator[Symptom]:
    video, meta = clip.video, corpus.meta
    declared = meta.features[camera].get("shape") or ()
    if len(declared) == 3 and [video.height, video.width] not in (list(declared[:2]), list(declared[1:])):
        yield Symptom(
            Fault.VIDEO_SIZE, f"they are {video.width} × {video.height}, and the declared shape is {declared}"
        )
    if not isinstance(meta, Metadata):
        return
    shown = video.seconds[clip.numbers]
    late = np.abs(shown - shown[0] - np.arange(len(shown)) / corpus.fps)
    if late.max() > 0.5 / corpus.fps and np.all(np.diff(clip.numbers) == 1):
        yield Symptom(Fault.VIDEO_TIMING, f"frame {late.argmax()} is shown {late.max():.3g} s from its row's time")
    elif not meta.joined:
        if len(video) > len(shown):
            yield Symptom(Fault.SPARE_FRAMES, f"the video has {len(video)} frames for {len(shown)} rows")
    elif (off := abs((start := meta.episodes[index].fields[f"videos/{camera}/from_timestamp"]) - shown[0])) > TOLERANCE:
        fault = Fault.VIDEO_OFFSETS if off > 0.5 / corpus.fps else Fault.OFFSET_DRIFT
        measured = f"it is said to start at {start:.4f} s and starts at {shown[0]:.4f} s, of {video.seconds[-1]:.1f} s"
        yield Symptom(fault, measured)


def look(
    corpus: Corpus, index: int, camera: Camera, clip: Clip | None, rows: int, moves_between: Callable[[Ints], Mask]
) -> tuple[list[Symptom], Stillness | None]:
    """Decode a few pictures, the last among them."""
    frames = _frames_to_look_at(rows, corpus.fps, clip)
    pictures = np.array(list(corpus.pictures(index, camera.name, frames, THUMBNAIL)), np.int16).reshape(
        len(frames), -1, 3
    )
    if camera.depth:
        return [], None
    blank = (pictures.max(axis=(1, 2)) <= BLACK) | (np.ptp(pictures, axis=1).max(axis=1) <= CODING_NOISE)
    if blank.sum() >= min(2, len(frames)):
        first = int(frames[blank][0])
        measured = f"{blank.sum()} of {len(frames)} sampled pictures are, from frame {first} to {frames[blank][-1]}"
        return [Symptom(Fault.BLACK_CAMERA, measured, frame=first)], None
    same, moving = np.abs(np.diff(pictures, axis=0)).max(axis=(1, 2)) <= CODING_NOISE, moves_between(frames)
    if moving.sum() < 2:
        return [], None
    seconds = np.diff(frames) * moving / corpus.fps
    run = max(runs(same), key=lambda run: seconds[run].sum(), default=slice(0, 0))
    measured = f"its picture does not change from frame {frames[run.start]} to {frames[run.stop]}"
    symptom = Symptom(Fault.FROZEN_CAMERA, measured, frame=int(frames[run.start]))
    return [], Stillness(float(seconds[run].sum() / seconds.sum()), float(seconds[run].sum()), symptom)


def frozen(seen: Sequence[Stillness]) -> Iterator[Symptom]:
    """A camera may not see the part that moves, so a still picture counts only where it usually changes."""
    by_camera = defaultdict(list)
    for stillness in seen:
        by_camera[stillness.symptom.subject].append(stillness)
    for own in by_camera.values():
        usual = float(np.quantile([stillness.share for stillness in own], 0.75, method="lower"))
        for stillness in own:
            lasting = stillness.seconds >= FROZEN_SECONDS and usual == 0
            if stillness.share == 1 or stillness.share > usual + 0.4 or lasting:
                yield stillness.symptom


def _frames_to_look_at(rows: int, fps: float, clip: Clip | None) -> Ints:
    count = int(np.clip(rows / fps * LOOKS_A_SECOND, FEWEST_LOOKS, MOST_LOOKS))
    frames = ((np.arange(count) + 0.5) * rows / count).astype(np.int64)
    if clip:  # a keyframe just before will do, and decodes alone
        keyframes = np.searchsorted(clip.numbers, [clip.video.keyframe_before(n) for n in clip.numbers[frames]])
        frames = np.where(frames - keyframes < rows / count, keyframes, frames)
    return np.unique(np.append(frames, rows - 1))
