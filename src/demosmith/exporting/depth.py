"""Depth cameras: store arrays as pictures in the table, and keep two units out of one feature.

Pictures keep every value, where lerobot's depth video would round it to 12 bits.
"""

import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from demosmith.corpus import Corpus, reading_episode
from demosmith.corpus.features import camera_info, is_depth
from demosmith.errors import DatasetError
from demosmith.exporting.pictures import picture_column
from demosmith.exporting.sources.lerobot import is_lerobot
from demosmith.exporting.sources.source import Source

Features = dict[str, dict[str, Any]]
# A robot's camera sees much that is nearer than this many metres, and little nearer than this many millimetres.
UNIT_THRESHOLD = 30


def array_depth_cameras(corpus: Corpus) -> list[str]:
    """The cameras that `corpus.depth_maps` serves."""
    features = {} if is_lerobot(corpus) else corpus.meta.features
    return [key for key, feature in features.items() if camera_info(feature).get("is_depth_map")]


def depth_column(maps: Iterable[NDArray[Any]], as_floats: bool) -> pa.ChunkedArray:
    """Encode uint16 maps as PNG, unless `as_floats`, and all others as float32 TIFF."""
    return picture_column(
        Image.fromarray(np.ascontiguousarray(values, np.float32 if as_floats or values.dtype != np.uint16 else None))
        for values in maps
    )


def correct_depth_units(source: Source, features: Features, notes: list[str]) -> None:
    """Arrays state no unit, so their values overrule the format's usual one. One map of each episode is read."""
    for camera in (key for key in array_depth_cameras(source.corpus) if key in features):
        by_unit = defaultdict(list)
        has_floats = False
        for index in source.episodes:
            with source.renumbering_errors():
                values = _middle_map(source.corpus, index, camera)
            by_unit[_apparent_unit(values)].append(index)
            has_floats |= values.dtype.kind == "f"
        if by_unit["m"] and by_unit["mm"]:
            raise DatasetError(
                f"the depth {camera} of {source.corpus.root} is in metres in {source.ranges(by_unit['m'])}, and in "
                f"millimetres in {source.ranges(by_unit['mm'])}.\n"
                "Export them apart, with --episodes, or leave that camera out with --cameras."
            )
        info = camera_info(features[camera])
        stated = info.get("depth_unit")
        if by_unit["mm"] and stated != "mm" and (has_floats or stated):
            features[camera]["info"] = {**info, "depth_unit": "mm"}
            notes.append(f"The depth {camera} is too large for metres, so its unit is stated as millimetres.")


def check_same_depth_units(sources: Sequence[Source], features: Sequence[Features]) -> None:
    units = [source.renaming.keys(_depth_units(source, own)) for source, own in zip(sources, features, strict=True)]
    for source, source_units in zip(sources, units, strict=True):
        for key, unit in source_units.items():
            if unit != units[0].get(key, unit):
                raise DatasetError(
                    f"the sources cannot be merged: the depth {key} is in {units[0][key]} in {sources[0].corpus.root}, "
                    f"and in {unit} in {source.corpus.root}.\nLeave that camera out with --cameras, or export them "
                    "apart. If the units are the same, state it as info.depth_unit of the feature in meta/info.json."
                )


def _depth_units(source: Source, features: Features) -> dict[str, str]:
    """Each depth feature's unit or, if it states none, the kind of its values."""
    units = {}
    for key, feature in features.items():
        info = camera_info(feature)
        if "video.depth_max" in info or not (is_depth(key, feature) or "depth_unit" in info):
            continue  # lerobot's depth video is scaled in metres, whatever was recorded
        units[key] = str(info.get("depth_unit") or "no stated unit")
        if feature["dtype"] == "image" and not info.get("depth_unit"):
            with source.renumbering_errors():
                values = _middle_map(source.corpus, source.episodes[0], key)
            if values.dtype.kind != "f":
                units[key] += ", as whole numbers"
            else:
                units[key] += ", as large floats" if _apparent_unit(values) == "mm" else ", as floats"
    return units


def _apparent_unit(values: NDArray[Any]) -> str | None:
    """None for a blank map, for one that fits both units, and for 8-bit grey levels."""
    measured = values[np.isfinite(values) & (values > 0)]
    if not measured.size or values.dtype.itemsize == 1:
        return None
    near, middle = np.quantile(measured.astype(np.float64), [0.1, 0.5])
    if near >= UNIT_THRESHOLD:
        return "mm"
    return "m" if middle < UNIT_THRESHOLD and values.dtype.kind == "f" else None


def _middle_map(corpus: Corpus, episode: int, camera: str) -> NDArray[Any]:
    """The episode's middle depth map, since a sensor's first maps are often blank."""
    if camera in array_depth_cameras(corpus):
        return next(corpus.depth_maps(episode, camera, np.array([corpus.lengths[episode] // 2])))
    with reading_episode(corpus.file(episode), episode):
        pictures = corpus.table(episode, [camera])[camera]
        return np.asarray(Image.open(io.BytesIO(pictures[len(pictures) // 2]["bytes"].as_py())))
