"""Cameras that change between sessions, and stored statistics that do not fit their pictures."""

import itertools
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.check import Check, CorpusData, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.groups import MIN_EPISODES, relabelled
from demosmith.auditing.remedies import EXPORT, LEAVE_OUT
from demosmith.auditing.thumbnails import SIDE
from demosmith.corpus.lerobot.metadata import Metadata, stored_statistics
from demosmith.corpus.reading import read_lines
from demosmith.errors import DatasetError


def _changed(id: str, title: str, explains: tuple[str, ...] = ()) -> Fault:
    return Fault(id, "warning", title, LEAVE_OUT, convention=True, explains=explains, shows_in_pictures=True)


CAMERAS_SWAPPED = _changed(
    "cameras-swapped", "Two cameras change places", ("colours-swapped", "camera-turned", "video-late", "frozen-camera")
)
COLOURS_SWAPPED = _changed("colours-swapped", "Red and blue change places, as between RGB and BGR")
CAMERA_TURNED = _changed("camera-turned", "A camera's pictures are upside down or mirrored")
PICTURE_STATISTICS = Fault(
    "picture-statistics", "warning", "A camera's stored mean or deviation is not that of its pictures", EXPORT
)
CELLS = 8
# In levels out of 255: what undoing a change must gain at least.
LEAST_GAIN = 8.0
LEAST_COLOUR_GAIN = 3.0
# A stored deviation may be too small by this factor, and a mean off by this share of the full range.
DEVIATION_FACTOR = 3.0
MEAN_ERROR = 0.5
_TURNS = {"upside down": (1, 2), "mirrored": (2,), "flipped top to bottom": (1,)}


@dataclass(frozen=True)
class Look:
    """An episode's mean picture, (`CELLS`, `CELLS`, 3), and the mean square of each colour."""

    picture: Floats
    squares: Floats


Looks = Mapping[str, Mapping[int, Look]]


class CameraSetupCheck(Check):
    faults = CAMERAS_SWAPPED, COLOURS_SWAPPED, CAMERA_TURNED, PICTURE_STATISTICS

    def summarize(self, data: EpisodeData) -> dict[tuple[str, int], Look]:
        looks = {}
        for camera, thumbnails in data.thumbnails.items():
            pixels = thumbnails.pixels.astype(np.float32)
            picture = pixels.mean(axis=0).reshape(CELLS, SIDE // CELLS, CELLS, SIDE // CELLS, 3).mean(axis=(1, 3))
            looks[camera, data.number] = Look(picture, np.mean(pixels.reshape(-1, 3) ** 2, axis=0, dtype=float))
        return looks

    def check_dataset(self, data: DatasetData, summary: dict[tuple[str, int], Look]) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata):
            return
        looks = _by_camera(summary)
        for camera, (mean, deviation) in _stored_moments(meta, list(looks)).items():
            true_mean = np.mean([look.picture.mean(axis=(0, 1)) for look in looks[camera].values()], axis=0) / 255
            squares = np.mean([look.squares for look in looks[camera].values()], axis=0) / 255**2
            true = np.sqrt(np.maximum(squares - true_mean**2, 0))
            # Thumbnails have less contrast than their pictures, so a deviation is too large only if none can be so.
            is_off = (deviation < true / DEVIATION_FACTOR) | (deviation > 1)
            for name, stored, own, wrong in (
                ("deviation", deviation, true, is_off & (true > 0.02)),
                ("mean", mean, true_mean, np.abs(mean - true_mean) > MEAN_ERROR),
            ):
                if wrong.any():
                    stored_text, own_text = (", ".join(f"{value:.2g}" for value in side) for side in (stored, own))
                    measured = f"its {name} is stored as {stored_text}, and is about {own_text}"
                    yield Occurrence(PICTURE_STATISTICS, measured, subject=camera)

    def check_corpus(self, data: CorpusData, summary: dict[tuple[str, int], Look]) -> Iterator[Occurrence]:
        looks = _by_camera(summary)
        for first, second in itertools.combinations(looks, 2):
            if len(numbers := [number for number in looks[first] if number in looks[second]]) >= MIN_EPISODES:
                both = np.array([[looks[first][n].picture, looks[second][n].picture] for n in numbers])
                for row in np.flatnonzero(relabelled(both, lambda pair: pair[:, ::-1], LEAST_GAIN)).tolist():
                    measured = f"{first} shows what {second} shows in the others, and the other way round"
                    yield Occurrence(CAMERAS_SWAPPED, measured, numbers[row], camera=first)
        for camera, own in looks.items():
            if len(own) >= MIN_EPISODES:
                yield from _changes(camera, list(own), np.array([look.picture for look in own.values()]))


def _changes(camera: str, numbers: list[int], pictures: Floats) -> Iterator[Occurrence]:
    # Red less blue, since the two change places and grey stays as it is.
    tints = pictures[..., 0] - pictures[..., 2]
    for row in np.flatnonzero(relabelled(tints, np.negative, LEAST_COLOUR_GAIN)).tolist():
        yield Occurrence(COLOURS_SWAPPED, "it is blue where the others are red", numbers[row], camera, camera=camera)
    shapes = pictures - pictures.mean(axis=(1, 2), keepdims=True)
    for name, axes in _TURNS.items():
        odd = relabelled(shapes, lambda values, axes=axes: np.flip(values, axes), LEAST_GAIN)  # type: ignore[misc]
        for row in np.flatnonzero(odd).tolist():
            yield Occurrence(CAMERA_TURNED, f"beside the others it is {name}", numbers[row], camera, camera=camera)


def _by_camera(summary: Mapping[tuple[str, int], Look]) -> Looks:
    """Without blank pictures, which another check reports."""
    looks: dict[str, dict[int, Look]] = {}
    for (camera, number), look in summary.items():
        if np.ptp(look.picture, axis=(0, 1)).max() > 3:
            looks.setdefault(camera, {})[number] = look
    return looks


def _stored_moments(meta: Metadata, cameras: list[str]) -> dict[str, tuple[Floats, Floats]]:
    """The mean and the deviation as lerobot loads them: in v2.1 it pools those of the episodes."""
    entries = [stored_statistics(meta, cameras)]
    found = {}
    with suppress(DatasetError, KeyError, TypeError, ValueError):  # other checks report damage
        if cameras and meta.version == "v2.1" and (meta.root / "meta/episodes_stats.jsonl").is_file():
            entries = [json.loads(line)["stats"] for line in read_lines(meta.root / "meta/episodes_stats.jsonl")]
        for camera in (camera for camera in cameras if entries and all(camera in entry for entry in entries)):
            means, deviations = (
                np.array([entry[camera][name] for entry in entries], float).reshape(len(entries), 3)
                for name in ("mean", "std")
            )
            found[camera] = means.mean(axis=0), np.sqrt(np.mean(deviations**2, axis=0) + means.var(axis=0))
    return found
