"""The columns that an export has: what the rows really hold, in the types that loaders expect."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.corpus import choose_cameras
from demosmith.corpus.base import Corpus
from demosmith.corpus.columns import column_values
from demosmith.corpus.features import BOOKKEEPING, flat_names, is_numeric
from demosmith.corpus.files import episode_files
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.reading import reading_episode
from demosmith.errors import DatasetError, MalformedError, some_of
from demosmith.exporting.depth import depth_arrays, details_of
from demosmith.exporting.losses import is_download
from demosmith.exporting.numbering import Numbering

Features = dict[str, dict[str, Any]]
_PANDAS_INDEX = "__index_level_0__"


def kept_cameras(corpus: Corpus, names: Sequence[str] | None, notes: list[str]) -> list[str]:
    cameras = choose_cameras(corpus, names)
    absent = [camera.name for camera in cameras if not camera.present]
    if absent and (names or len(absent) == len(cameras)):
        remedy = "Download them" if is_download(corpus) else "If they were never encoded, encode them with the recorder"
        raise DatasetError(
            f"{corpus.root} has no video files for {some_of(absent)}.\n"
            f"{remedy}, or choose other --cameras; `--cameras none` exports the rows alone."
        )
    notes += [f"Camera {name} is declared but has no files, so it is left out." for name in absent]
    return [camera.name for camera in cameras if camera.present]


def _uneven_columns(corpus: Corpus, episodes: Sequence[int], cameras: Sequence[str]) -> dict[str, list[int]]:
    """Column → the episodes whose tables lack it, though others have it. Only the tables' footers are read."""
    if not isinstance(corpus, LeRobotCorpus):
        return {}
    unused = {*BOOKKEEPING, _PANDAS_INDEX, *corpus.meta.keys_of("video")}
    unused |= set(corpus.meta.keys_of("image")) - set(cameras)
    codes = dict(zip(corpus.lengths, episode_files(corpus, [])[0].codes.tolist(), strict=True))
    by_file = defaultdict(list)
    for index in episodes:
        by_file[codes[index]].append(index)
    by_columns: dict[frozenset[str], list[int]] = defaultdict(list)
    for residents in by_file.values():
        by_columns[frozenset(corpus.tables.columns(residents[0])) - unused] += residents
    return {
        key: sorted(index for columns, own in by_columns.items() if key not in columns for index in own)
        for key in sorted(frozenset.union(*by_columns) - frozenset.intersection(*by_columns))
    }


def check_columns(numbering: Numbering, episodes: Sequence[int], cameras: Sequence[str]) -> None:
    """Any value that filled the gap would pass for a recorded one."""
    with numbering.in_errors():
        uneven = _uneven_columns(numbering.corpus, episodes, cameras)
    if uneven:
        gaps = (f"{key} is missing in {numbering.ranges(own)}" for key, own in uneven.items())
        raise DatasetError(
            f"the episodes of {numbering.corpus.root} differ in their columns: {'; '.join(list(gaps)[:8])}.\n"
            "Export them apart, with --episodes and --exclude, or give all tables the same columns."
        )


def real_features(corpus: Corpus, episode: int, cameras: Sequence[str], notes: list[str]) -> Features:
    """The declared features, corrected by one episode's rows."""
    rows = corpus.table(episode)
    declared = corpus.meta.features
    dropped = {camera.name for camera in corpus.cameras} - set(cameras)
    features = {}
    for key in dict.fromkeys([*declared, *rows.column_names]):
        if key in BOOKKEEPING or key in dropped or key == _PANDAS_INDEX:
            continue
        if key in depth_arrays(corpus):
            features[key] = {"names": ["height", "width", "channels"], **declared[key], "dtype": "image"}
        elif key in cameras or (key in rows.column_names and key in declared and not is_numeric(declared[key])):
            features[key] = dict(declared[key])
        elif key not in rows.column_names:
            notes.append(f"Feature {key} is declared but has no column, so it is left out.")
        else:
            with reading_episode(corpus.file(episode), episode):
                features[key] = _as_stored(key, declared.get(key, {}), rows[key])
    return features


def _as_stored(key: str, declared: Mapping[str, Any], column: pa.ChunkedArray) -> dict[str, Any]:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return {"dtype": "string", "shape": [1], "names": None}
    values = column_values(column)
    if values.dtype == object:
        raise MalformedError(f"its column {key} is not in meta/info.json, and holds neither numbers nor text")
    shape = declared.get("shape") or ()
    shape = list(shape) if shape and math.prod(shape) == values.shape[1] else [values.shape[1]]
    return {"names": None, **declared, "dtype": values.dtype.name, "shape": shape}


def conformed(rows: pa.Table, features: Mapping[str, Mapping[str, Any]]) -> pa.Table:
    """Every file of a dataset must have the same types."""
    columns = {"task_index": rows["task_index"]}
    for key, feature in features.items():
        if is_numeric(feature):
            columns[key] = _numbers(key, rows[key], feature)
        elif feature["dtype"] == "image":
            stored = rows[key].combine_chunks()
            if stored.field("bytes").null_count:
                raise MalformedError(f"{key} refers to picture files instead of holding them")
            columns[key] = pa.StructArray.from_arrays(
                [stored.field("bytes").cast(pa.binary()), stored.field("path").cast(pa.string())], ["bytes", "path"]
            )
        elif feature["dtype"] != "video":
            columns[key] = rows[key].cast(pa.string()) if pa.types.is_large_string(rows[key].type) else rows[key]
    return pa.table(columns)


def _numbers(key: str, column: pa.ChunkedArray, feature: Mapping[str, Any]) -> pa.Array:
    values = column_values(column)
    shape = list(feature["shape"])
    if values.shape[1] != math.prod(shape):
        raise MalformedError(f"{key} has {values.shape[1]} values a frame here, and {math.prod(shape)} elsewhere")
    numbers = pa.array(np.ravel(values)).cast(feature["dtype"])
    for width in reversed([] if shape == [1] else shape):
        numbers = pa.FixedSizeListArray.from_arrays(numbers, width)
    return numbers


def without_unshared(corpora: Sequence[Corpus], features: Sequence[Features], notes: list[str]) -> list[Features]:
    """HDF5, Zarr and RLDS sources lose the further columns in which they differ, such as a simulator's state."""
    if any(isinstance(corpus.meta, Metadata) for corpus in corpora):
        return list(features)
    needed = {key for corpus in corpora for key in (*corpus.usual_columns, *corpus.meta.keys_of("video"))}
    further = {key for own in features for key in own} - needed
    unshared = sorted(key for key in further if len({_outline(own.get(key)) for own in features}) > 1)
    if unshared:
        notes.append(
            f"Left out, because the sources differ in them: {some_of(unshared, 40)}. "
            "HDF5 files that are given as one folder keep them."
        )
    return [{key: feature for key, feature in own.items() if key not in unshared} for own in features]


def merged_features(corpora: Sequence[Corpus], features: Sequence[Features], resampled: bool) -> Features:
    """The first source's features, if the others agree with them. Numbers take the widest type."""
    first = corpora[0]
    for corpus, own in zip(corpora[1:], features[1:], strict=True):
        differences = [
            f"{what} is {one or 'absent'} in {first.root} and {other or 'absent'} in {corpus.root}"
            for what, one, other in (
                ("fps", *((0, 0) if resampled else (first.fps, corpus.fps))),
                ("robot_type", first.robot or corpus.robot, corpus.robot or first.robot),
                *((key, _outline(features[0].get(key)), _outline(own.get(key))) for key in features[0] | own),
            )
            if one != other
        ]
        if differences:
            raise DatasetError(
                f"the sources cannot be merged: {'; '.join(differences[:4])}.\n"
                "Frame rates can be matched with --fps, and cameras chosen with --cameras."
            )
    return {
        key: {**feature, "dtype": np.result_type(*(own[key]["dtype"] for own in features)).name}
        if is_numeric(feature)
        else feature
        for key, feature in features[0].items()
    }


def _outline(feature: Mapping[str, Any] | None) -> str:
    if feature is None:
        return ""
    if is_numeric(feature):
        return f"{list(feature['shape'])} numbers" + (
            f" named {', '.join(names)}" if (names := flat_names(feature.get("names"))) else ""
        )
    coding = {
        name: value
        for name, value in details_of(feature).items()
        if name.startswith(("video.depth_", "video.shift", "video.use_log"))
    }
    size = " × ".join(map(str, sorted(feature.get("shape") or (), reverse=True)))
    return f"{feature['dtype']} of {size} {coding or ''}".strip()
