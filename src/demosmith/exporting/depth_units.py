"""Tell the unit of depth from its values, and keep two units out of one feature."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from demosmith.corpus.base import Corpus
from demosmith.corpus.features import is_depth
from demosmith.corpus.reading import reading_episode
from demosmith.errors import DatasetError
from demosmith.exporting.depth import depth_arrays, details_of
from demosmith.exporting.numbering import Numbering
from demosmith.exporting.schema import Features

# A robot's camera sees much that is nearer than this many metres, and little nearer than this many millimetres.
DIVIDE = 30


def with_true_units(numbering: Numbering, episodes: Sequence[int], features: Features, notes: list[str]) -> Features:
    """Arrays state no unit, so their values outrank their format's habit. One map of each episode is read."""
    corpus = numbering.corpus
    features = dict(features)
    for camera in (key for key in depth_arrays(corpus) if key in features):
        by_unit = defaultdict(list)
        has_floats = False
        for index in episodes:
            with numbering.in_errors():
                values = _middle_map(corpus, index, camera)
            by_unit[_apparent_unit(values)].append(index)
            has_floats |= values.dtype.kind == "f"
        if by_unit["m"] and by_unit["mm"]:
            raise DatasetError(
                f"the depth {camera} of {corpus.root} is in metres in {numbering.ranges(by_unit['m'])}, and in "
                f"millimetres in {numbering.ranges(by_unit['mm'])}.\n"
                "Export them apart, with --episodes, or leave that camera out with --cameras."
            )
        details = details_of(features[camera])
        stated = details.get("depth_unit")
        if by_unit["mm"] and stated != "mm" and (has_floats or stated):
            features[camera] = {**features[camera], "info": {**details, "depth_unit": "mm"}}
            notes.append(f"The depth {camera} is too large for metres, so its unit is stated as millimetres.")
    return features


def depth_units(corpus: Corpus, episode: int, features: Features) -> dict[str, str]:
    """What the values of each depth feature count, as far as that can be told."""
    units = {}
    for key, feature in features.items():
        details = details_of(feature)
        if "video.depth_max" in details or not (is_depth(key, feature) or "depth_unit" in details):
            continue  # lerobot's depth video is scaled in metres, whatever was recorded
        units[key] = str(details.get("depth_unit") or "no stated unit")
        if feature["dtype"] == "image" and not details.get("depth_unit"):
            values = _middle_map(corpus, episode, key)
            if values.dtype.kind != "f":
                units[key] += ", as whole numbers"
            else:
                units[key] += ", as large floats" if _apparent_unit(values) == "mm" else ", as floats"
    return units


def check_depth_units(corpora: Sequence[Corpus], units: Sequence[Mapping[str, str]]) -> None:
    for corpus, own in zip(corpora, units, strict=True):
        for key, unit in own.items():
            if unit != units[0].get(key, unit):
                raise DatasetError(
                    f"the sources cannot be merged: the depth {key} is in {units[0][key]} in {corpora[0].root}, and "
                    f"in {unit} in {corpus.root}.\nLeave that camera out with --cameras, or export them apart. "
                    "If the units are the same, state it as the feature's info.depth_unit in each meta/info.json."
                )


def _apparent_unit(values: NDArray[Any]) -> str | None:
    """None for a blank map, for one that fits both units, and for 8-bit grey levels."""
    measured = values[np.isfinite(values) & (values > 0)]
    if not measured.size or values.dtype.itemsize == 1:
        return None
    near, middle = np.quantile(measured.astype(np.float64), [0.1, 0.5])
    if near >= DIVIDE:
        return "mm"
    return "m" if middle < DIVIDE and values.dtype.kind == "f" else None


def _middle_map(corpus: Corpus, episode: int, camera: str) -> NDArray[Any]:
    """Of a camera that is kept as arrays or as pictures in the table. A sensor's first maps are often blank."""
    if camera in depth_arrays(corpus):
        return next(corpus.depth_maps(episode, camera, np.array([corpus.lengths[episode] // 2])))
    with reading_episode(corpus.file(episode), episode):
        pictures = corpus.table(episode, [camera])[camera]
        return np.asarray(Image.open(io.BytesIO(pictures[len(pictures) // 2]["bytes"].as_py())))
