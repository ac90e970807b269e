"""Look through the cameras: thumbnails of many frames, and SigLIP on the few where the picture changes."""

from collections.abc import Mapping, Sequence

import numpy as np

from demosmith.machine import Threads
from demosmith.pace.recording import Recording
from demosmith.pace.vision.scenes import Scenes
from demosmith.pace.vision.student import THUMBNAIL, choose_keyframes, filled_in, sketch
from demosmith.progress import Progress
from demosmith.vision.cache import cached_encoder

LOOKS_A_SECOND = 5
# SigLIP sees a picture every two seconds, up to a budget for each task and camera, and one an episode at least.
PICTURE_EVERY, PICTURES_A_TASK = 2.0, 300
COMPONENTS, FEWEST_COMPONENTS = 32, 16


def encode_scenes(recording: Recording, cameras: Sequence[str], progress: Progress) -> Scenes:
    corpus, every = recording.corpus, recording.settings.picture_every
    stride = max(round(corpus.fps * min(1 / LOOKS_A_SECOND, np.inf if every is None else every)), 1)
    counts = _picture_counts(recording)
    looks = {index: np.arange(0, recording.survey.episodes[index].length, stride) for index in counts}
    per_camera = []
    with cached_encoder(recording.settings.encoder) as encoder, Threads() as threads:
        for camera in cameras:
            views = (corpus.pictures(index, camera, frames, THUMBNAIL) for index, frames in looks.items())
            sketched = threads.map(lambda pictures: sketch(np.array(list(pictures))), views)
            sketches = dict(zip(looks, progress(sketched, f"Scanning {camera}", len(looks)), strict=True))

            keyframes = {index: choose_keyframes(sketches[index], counts[index]) for index in looks}
            views = (
                corpus.pictures(index, camera, chosen * stride, encoder.size) for index, chosen in keyframes.items()
            )
            encoded = threads.map(encoder.encode, views)
            features = dict(zip(looks, progress(encoded, f"Encoding {camera}", len(looks)), strict=True))
            per_camera.append(
                filled_in(sketches, keyframes, features, max(COMPONENTS // len(cameras), FEWEST_COMPONENTS))
            )
        return Scenes(
            {index: np.hstack([seen[index] for seen in per_camera]) for index in looks}, stride, encoder.encoded
        )


def _picture_counts(recording: Recording) -> Mapping[int, float]:
    every = recording.settings.picture_every
    counts: dict[int, float] = {}
    for indices in recording.tasks.values():
        seconds = np.array([recording.survey.episodes[index].length for index in indices]) / recording.corpus.fps
        spacing = max(PICTURE_EVERY, seconds.sum() / PICTURES_A_TASK) if every is None else max(every, 1e-9)
        counts |= dict(zip(indices, (seconds / spacing).tolist(), strict=True))
    return dict(sorted(counts.items()))
