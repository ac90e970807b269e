"""Faults in an episode's videos and pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mode

import numpy as np

from demosmith.arrays import Ints, Mask
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.auditing.rows import TOLERANCE
from demosmith.corpus import Camera, Corpus
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.video import Clip
from demosmith.motion.activity import runs

LOOKS_PER_SECOND = 2
MIN_LOOKS = 8
MAX_LOOKS = 60
THUMBNAIL = 48
# Levels out of 255: the brightest pixel of a black picture, and what coding alone changes in a frozen one.
BLACK = 12
CODING_NOISE = 3
KEYFRAME_NOISE = 12
FROZEN_SECONDS = 2.0
DEAD_SHARE = 0.8
_WITHOUT_CAMERA = "Leave the camera out, by naming the others with --cameras in export and debias."
_BLIND = (Fault.BLACK_CAMERA, Fault.FROZEN_CAMERA)


@dataclass(frozen=True)
class Stillness:
    """The `share` of an episode's motion in which a camera's picture stood still, and the longest such `seconds`."""

    share: float
    seconds: float
    symptom: Symptom


def check_clip(corpus: Corpus, index: int, camera: str, clip: Clip) -> Iterator[Symptom]:
    video = clip.video
    meta = corpus.meta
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
        return
    if not meta.joined and len(video) > len(shown):
        yield Symptom(Fault.SPARE_FRAMES, f"the video has {len(video)} frames for {len(shown)} rows")
    start = meta.stated(index, f"videos/{camera}/from_timestamp", camera) if meta.joined else 0.0
    if meta.joined and abs(start - shown[0]) > 0.5 / corpus.fps:
        measured = f"it is said to start at {start:.4f} s and starts at {shown[0]:.4f} s, of {video.seconds[-1]:.1f} s"
        yield Symptom(Fault.VIDEO_OFFSETS, measured)
    elif np.all(np.diff(clip.numbers) == 1):
        # lerobot asks for the frame at the episode's offset plus the row's time.
        asked = start + np.arange(len(shown)) / corpus.fps
        frame = int(np.abs(asked - shown).argmax())
        if abs(asked[frame] - shown[frame]) > TOLERANCE:
            measured = f"frame {frame} is asked for at {asked[frame]:.5f} s and is at {shown[frame]:.5f} s"
            yield Symptom(Fault.OFFSET_DRIFT, f"{measured}, and {TOLERANCE:g} s is allowed", frame=frame)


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
        measured = (
            f"{blank.sum()} of {len(frames)} sampled pictures are blank, from frame {first} to {frames[blank][-1]}"
        )
        return [Symptom(Fault.BLACK_CAMERA, measured, frame=first)], None
    moving = moves_between(frames)
    if moving.sum() < 2:
        return [], None
    changes = np.abs(np.diff(pictures, axis=0)).max(axis=(1, 2))
    # A picture that repeats exactly still changes a little wherever a keyframe codes it anew.
    same = changes <= (KEYFRAME_NOISE if np.median(changes) == 0 else CODING_NOISE)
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


def with_dead_cameras(symptoms: Sequence[Symptom], judged: Mapping[str, int]) -> list[Symptom]:
    """A camera that shows nothing in nearly all of the episodes in which it was `judged` is at fault, not they."""
    blind = defaultdict(list)
    for symptom in symptoms:
        if symptom.fault in _BLIND:
            blind[symptom.subject].append(symptom.fault)
    dead = {camera: faults for camera, faults in blind.items() if len(faults) >= DEAD_SHARE * judged[camera]}
    kept = [symptom for symptom in symptoms if not (symptom.fault in _BLIND and symptom.subject in dead)]
    return kept + [
        Symptom(
            mode(faults),
            f"it shows nothing in {len(faults)} of {judged[camera]} episodes",
            subject=camera,
            remedy=_WITHOUT_CAMERA,
        )
        for camera, faults in dead.items()
    ]


def _frames_to_look_at(rows: int, fps: float, clip: Clip | None) -> Ints:
    count = int(np.clip(rows / fps * LOOKS_PER_SECOND, MIN_LOOKS, MAX_LOOKS))
    frames = ((np.arange(count) + 0.5) * rows / count).astype(np.int64)
    if clip:  # a keyframe just before will do, and decodes alone
        keyframes = np.searchsorted(clip.numbers, [clip.video.keyframe_before(n) for n in clip.numbers[frames]])
        frames = np.where(frames - keyframes < rows / count, keyframes, frames)
    return np.unique(np.append(frames, rows - 1))
