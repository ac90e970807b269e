"""Videos that show the motion later or earlier than the rows do.

The thumbnails only say which episodes are suspect. Those are decoded closely, for as long as that finds any.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from demosmith.arrays import Floats, Ints, correlations, norms
from demosmith.auditing.baseline import Baseline
from demosmith.auditing.check import Check, CorpusData, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT, Remedy
from demosmith.auditing.thumbnails import SIDE
from demosmith.corpus import Corpus, Episode
from demosmith.numerics.least_squares import non_negative_fit
from demosmith.numerics.series import smoothed
from demosmith.running.machine import in_threads

VIDEO_LATE = Fault("video-late", "warning", "The video is late or early against the rows", LEAVE_OUT, spoils=True)
_THROUGHOUT = Remedy("Shorten the camera's buffer, or keep the same delay when the policy runs.")
# Seconds.
LONGEST_LAG = 1.5
LEAST_LAG = 0.18
LEAST_THROUGHOUT = 0.25
LONGEST_DECODED = 15.0
PICTURES_PER_SECOND = 15
REFERENCES = 5
# Suspects are decoded until this many in a row are sound, and at least this many pictures in all.
PATIENCE = 3
LEAST_DECODED = 3000
MIN_CORRELATION = 0.3


@dataclass(frozen=True)
class Film:
    """The mean square change of the picture from each of the `frames` to the next, and the robot's `poses`."""

    frames: Ints
    changes: Floats
    poses: Floats

    def moves(self, lags: Ints) -> Floats:
        """(lags, steps, joints): the square of each joint's step, that many frames before the picture's."""
        return np.diff(self.poses[np.clip(self.frames - lags[:, None], 0, len(self.poses) - 1)], axis=1) ** 2


class VideoLagCheck(Check):
    faults = (VIDEO_LATE,)

    def summarize(self, data: EpisodeData) -> dict[tuple[str, int], Floats]:
        """How well the thumbnails' changes match the arm's steps, at each lag."""
        is_long = len(data.episode) >= max(2 * data.dataset.fps, 30)
        if not (data.thumbnails and data.signals and data.sketch and data.sketch.active and is_long):
            return {}
        poses = _poses(data.episode, data.signals.baseline)
        curves = {}
        for camera, thumbnails in data.thumbnails.items():
            changes = np.abs(np.diff(thumbnails.pixels[..., 1].astype(np.float32), axis=0)).mean(axis=(1, 2))
            moves = Film(thumbnails.frames, changes, poses).moves(_lags(data.dataset.fps)).sum(axis=2)
            if changes.any():
                curves[camera, data.number] = correlations(moves.T**0.33, changes[:, None]).astype(np.float16)
        return curves

    def check_corpus(self, data: CorpusData, summary: dict[tuple[str, int], Floats]) -> Iterator[Occurrence]:
        for camera in dict.fromkeys(camera for camera, _ in summary):
            curves = {number: curve for (name, number), curve in summary.items() if name == camera}
            if data.baseline and len(curves) >= REFERENCES:
                yield from _lagging(data.corpus, data.baseline, camera, _by_suspicion(curves, data.corpus.fps))


def _by_suspicion(curves: dict[int, Floats], fps: float) -> list[int]:
    """The episodes, first those that match best at another lag than the usual one."""
    lags = _lags(fps)
    matches = np.array(list(curves.values()), float)
    usual = np.abs(lags - lags[np.median(matches, axis=0).argmax()]) <= max(0.1 * fps, 1)
    gains = matches[:, ~usual].max(axis=1) - matches[:, usual].max(axis=1)
    return np.array(list(curves))[np.argsort(-gains, kind="stable")].tolist()


def _lagging(corpus: Corpus, baseline: Baseline, camera: str, suspects: list[int]) -> Iterator[Occurrence]:
    fps = corpus.fps
    lags = _lags(fps)
    filmed = partial(_film, corpus, baseline, camera)
    references = suspects[-REFERENCES:]
    films = dict(zip(references, in_threads(filmed, references, PATIENCE), strict=True))
    weights = _weights(list(films.values()), lags)
    curves = np.array([_match(film, weights, lags, fps) for film in films.values()])
    usual = float(np.median(lags[curves.argmax(axis=1)]))
    match = float(np.median(curves.max(axis=1)))
    least = max(LEAST_LAG * fps, 1.5, 4 * float(np.std(lags[curves.argmax(axis=1)])))
    if match < MIN_CORRELATION:
        return
    if usual > max(LEAST_THROUGHOUT * fps, least):
        measured = f"it trails the readings by {usual / fps:.2f} s throughout"
        yield Occurrence(VIDEO_LATE, measured, subject=camera, remedy=_THROUGHOUT)
    sound = decoded = 0
    for number, film in zip(suspects, in_threads(lambda n: films.get(n) or filmed(n), suspects, PATIENCE), strict=True):
        curve = _match(film, weights, lags, fps)
        delay = lags[curve.argmax()] - usual
        gain = curve.max() - curve[np.abs(lags - usual) <= least / 2].max()
        sound += 1
        decoded += len(film.frames)
        if abs(delay) >= least and curve.max() > 0.6 * match and gain > 0.1 * match:
            sound = 0
            measured = f"it shows the motion {abs(delay) / fps:.2f} s {'later' if delay > 0 else 'earlier'} than usual"
            yield Occurrence(VIDEO_LATE, measured, number, camera)
        if sound >= PATIENCE and decoded >= LEAST_DECODED:
            return


def _lags(fps: float) -> Ints:
    stride = max(round(fps / 30), 1)
    longest = round(LONGEST_LAG * fps / stride)
    return np.arange(-longest, longest + 1) * stride


def _poses(episode: Episode, baseline: Baseline) -> Floats:
    """The pictures show where the robot is, which its readings tell better than its commands."""
    joints = baseline.joints
    if len(joints.readings) or not baseline.body:
        return episode.states[:, joints.readings] / joints.scales
    return baseline.body.path(baseline.body.positions(episode))


def _film(corpus: Corpus, baseline: Baseline, camera: str, number: int) -> Film:
    episode = corpus.episode(number)
    poses = _poses(episode, baseline)
    first_move = np.argmax(np.abs(poses - poses[0]).max(axis=1) > 0.05)
    start = max(int(first_move - LONGEST_LAG * corpus.fps), 0)
    stop = min(len(episode), start + round(LONGEST_DECODED * corpus.fps))
    frames = np.arange(start, stop, max(round(corpus.fps / PICTURES_PER_SECOND), 1))
    grey = np.array(list(corpus.pictures(number, camera, frames, SIDE)), np.float32).mean(axis=3)
    return Film(frames, np.mean(np.diff(grey, axis=0) ** 2, axis=(1, 2)), poses)


def _weights(films: Sequence[Film], lags: Ints) -> Floats:
    """How much each joint changes the picture, and last the noise, at the lag where that fits best."""
    changes = np.concatenate([film.changes for film in films])
    trust = 1 / np.sqrt(changes + np.median(changes) + 1e-6)
    moves = np.concatenate([film.moves(lags[:: len(lags) // 30 + 1]) for film in films], axis=1)
    designs = [np.column_stack([own, np.ones(len(own))]) * trust[:, None] for own in moves]
    fits = [non_negative_fit(design, changes * trust) for design in designs]
    return fits[np.argmin([norms(design @ fit - changes * trust) for design, fit in zip(designs, fits, strict=True)])]


def _match(film: Film, weights: Floats, lags: Ints, fps: float) -> Floats:
    """The correlation at each lag. Roots tame large changes, and the slow swell of the speed is mostly taken out."""
    signals = np.vstack([film.moves(lags) @ weights[:-1] + weights[-1], film.changes]) ** 0.25
    signals -= 0.7 * smoothed(signals.T, 0.5 * min(fps, PICTURES_PER_SECOND), deviations=4).T
    return correlations(signals[:-1].T, signals[-1:].T)
