"""The features of an export: what the rows really hold, in the types that loaders expect."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.corpus import Corpus, choose_cameras, reading_episode
from demosmith.corpus.columns import column_values, nested
from demosmith.corpus.features import BOOKKEEPING, camera_info, flat_names, is_numeric
from demosmith.corpus.lerobot.writing import Layout, Version
from demosmith.corpus.targets import colour_cameras
from demosmith.errors import DatasetError, MalformedError, some_of
from demosmith.exporting import depth
from demosmith.exporting.depth import Features
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.sources.lerobot import episodes_by_table, is_download, is_lerobot, stored_columns
from demosmith.exporting.sources.source import Source

_PANDAS_INDEX = "__index_level_0__"


def output_layout(sources: Sequence[Source], request: ExportRequest, notes: list[str]) -> Layout:
    """The format, frame rate, robot and features of the export. Sources that disagree are refused."""
    reshaping = request.reshaping
    features = []
    for source in sources:
        source_notes: list[str] = []
        with source.renumbering_errors():
            cameras = _kept_cameras(source.corpus, source.cameras, source_notes)
            stored = _stored_features(source.corpus, source.episodes[0], cameras, source_notes)
        dropped = reshaping.dropped(source.corpus)
        stored = {key: reshaping.with_value_names(feature) for key, feature in stored.items() if key not in dropped}
        features.append(_at_size(stored, request.pictures.size))
        depth.correct_depth_units(source, features[-1], source_notes)
        notes += map(source.note, source_notes)
    corpora = [source.corpus for source in sources]
    renamed = [source.renaming.keys(own) for source, own in zip(sources, features, strict=True)]
    shared = renamed if any(map(is_lerobot, corpora)) else _shared_features(corpora, renamed, notes)
    merged = _merged_features(corpora, shared, request)
    if len(sources) > 1:
        depth.check_same_depth_units(sources, features)
    robot = request.robot or next((corpus.robot for corpus in corpora if corpus.robot), None)
    return Layout(Version(request.format), request.fps or corpora[0].fps, robot, _as_requested(merged, request, notes))


def _as_requested(features: Features, request: ExportRequest, notes: list[str]) -> Features:
    """Leave out what the trainer cannot load, unless --cameras names it. With a codec, pictures become video."""
    cameras = [key for key, feature in features.items() if feature["dtype"] in ("video", "image")]
    if target := request.target:
        named = cameras if request.cameras else []
        if unloadable := [key for key in target.unloadable(features) if key not in named]:
            notes.append(f"Left out, because {target.title} does not train on them: {some_of(unloadable)}.")
        features = {key: feature for key, feature in features.items() if key not in unloadable}
    colour = colour_cameras(features)
    if request.pictures.size and (depth_cameras := [key for key in cameras if key in features and key not in colour]):
        notes.append(f"Depth keeps its size, since blending would invent distances: {some_of(depth_cameras)}.")
    return features | {key: features[key] | {"dtype": "video"} for key in colour if request.pictures.codec}


def _at_size(features: Features, size: tuple[int, int] | None) -> Features:
    """Before a merge, so that cameras of different sizes can be joined."""
    if size is None:
        return features
    shaped = {"shape": [*size, 3], "names": ["height", "width", "channels"]}
    return features | {key: features[key] | shaped for key in colour_cameras(features)}


def _kept_cameras(corpus: Corpus, names: Sequence[str] | None, notes: list[str]) -> list[str]:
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


def check_same_columns(source: Source, cameras: Sequence[str], dropped: Collection[str]) -> None:
    """Refuse a column that only some episodes have: any value that filled the gap would pass for a recorded one."""
    corpus = source.corpus
    unused = {*BOOKKEEPING, *dropped, _PANDAS_INDEX, *corpus.meta.keys_of("video")}
    unused |= set(corpus.meta.keys_of("image")) - set(cameras)
    by_columns: dict[frozenset[str], list[int]] = defaultdict(list)
    with source.renumbering_errors():
        for episodes in episodes_by_table(corpus, source.episodes):
            by_columns[frozenset(stored_columns(corpus, episodes[0])) - unused] += episodes
    lacking: dict[str, list[int]] = defaultdict(list)
    for columns, episodes in by_columns.items():
        for key in set[str]().union(*by_columns) - columns:
            lacking[key] += episodes
    if gaps := [f"{key} is missing in {source.ranges(lacking[key])}" for key in sorted(lacking)]:
        raise DatasetError(
            f"the episodes of {corpus.root} differ in their columns: {'; '.join(gaps[:8])}.\n"
            "Export them apart, with --episodes and --exclude, or --drop the column."
        )


def _stored_features(corpus: Corpus, episode: int, cameras: Sequence[str], notes: list[str]) -> Features:
    """The declared features, corrected by one episode's rows."""
    rows = corpus.table(episode)
    declared = corpus.meta.features
    dropped = {camera.name for camera in corpus.cameras} - set(cameras)
    features = {}
    for key in dict.fromkeys([*declared, *rows.column_names]):
        if key in BOOKKEEPING or key in dropped or key == _PANDAS_INDEX:
            continue
        if key in depth.array_depth_cameras(corpus):
            features[key] = {"names": ["height", "width", "channels"], **declared[key], "dtype": "image"}
        elif key in cameras or (key in rows.column_names and key in declared and not is_numeric(declared[key])):
            features[key] = dict(declared[key])
        elif key not in rows.column_names:
            notes.append(f"Feature {key} is declared but has no column, so it is left out.")
        else:
            with reading_episode(corpus.file(episode), episode):
                features[key] = _feature_of(key, declared.get(key, {}), rows[key])
    return features


def _feature_of(key: str, declared: Mapping[str, Any], column: pa.ChunkedArray) -> dict[str, Any]:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return {"dtype": "string", "shape": [1], "names": None}
    values = column_values(column)
    if values.dtype == object:
        raise MalformedError(f"its column {key} is not in meta/info.json, and holds neither numbers nor text")
    shape = declared.get("shape") or ()
    shape = list(shape) if shape and math.prod(shape) == values.shape[1] else [values.shape[1]]
    return {"names": None, **declared, "dtype": values.dtype.name, "shape": shape}


def cast_to_features(rows: pa.Table, features: Mapping[str, Mapping[str, Any]]) -> pa.Table:
    """The rows in the features' types and shapes, which must be the same in every file of a dataset."""
    columns = {"task_index": rows["task_index"]}
    for key, feature in features.items():
        if is_numeric(feature):
            columns[key] = _numeric_column(key, rows[key], feature)
        elif feature["dtype"] == "image":
            stored = rows[key].combine_chunks()
            if stored.field("bytes").null_count:
                raise MalformedError(f"{key} refers to picture files instead of holding them")
            parts = [stored.field("bytes").cast(pa.binary()), stored.field("path").cast(pa.string())]
            columns[key] = pa.StructArray.from_arrays(parts, ["bytes", "path"])
        elif feature["dtype"] != "video":
            columns[key] = rows[key].cast(pa.string()) if pa.types.is_large_string(rows[key].type) else rows[key]
    return pa.table(columns)


def _numeric_column(key: str, column: pa.ChunkedArray, feature: Mapping[str, Any]) -> pa.Array:
    values = column_values(column)
    shape = list(feature["shape"])
    if values.shape[1] != math.prod(shape):
        raise MalformedError(f"{key} has {values.shape[1]} values a frame here, and {math.prod(shape)} elsewhere")
    return nested(pa.array(np.ravel(values)).cast(feature["dtype"]), [] if shape == [1] else shape)


def _shared_features(corpora: Sequence[Corpus], features: Sequence[Features], notes: list[str]) -> list[Features]:
    """Drop the extra columns in which HDF5, Zarr and RLDS sources differ, such as a simulator's state."""
    needed = {key for corpus in corpora for key in (*corpus.usual_columns, *corpus.meta.keys_of("video"))}
    extra = set[str]().union(*features) - needed
    differing = sorted(key for key in extra if len({_description(stored.get(key)) for stored in features}) > 1)
    if differing:
        notes.append(
            f"Left out, because the sources differ in them: {some_of(differing, 40)}. "
            "HDF5 files that are given as one folder keep them."
        )
    return [{key: stored[key] for key in stored if key not in differing} for stored in features]


def _merged_features(corpora: Sequence[Corpus], features: Sequence[Features], request: ExportRequest) -> Features:
    """The first source's features, if the others agree with them. Numbers take the widest type."""
    first = corpora[0]
    for corpus, stored in zip(corpora[1:], features[1:], strict=True):
        compared: list[tuple[str, object, object]] = [] if request.fps else [("fps", first.fps, corpus.fps)]
        compared += [] if request.robot else [("robot_type", first.robot or corpus.robot, corpus.robot or first.robot)]
        keys = features[0] | stored
        compared += [(key, _description(features[0].get(key)), _description(stored.get(key))) for key in keys]
        differences = [
            f"{name} is {expected or 'absent'} in {first.root} and {actual or 'absent'} in {corpus.root}"
            for name, expected, actual in compared
            if expected != actual
        ]
        if differences:
            raise DatasetError(
                f"the sources cannot be merged: {'; '.join(differences[:4])}.\n"
                "Make them alike with --fps, --resize, --cameras, --rename, --drop or --robot. "
                "`demosmith audit` of them all gives the command."
            )
    return {
        key: {**feature, "dtype": np.result_type(*(stored[key]["dtype"] for stored in features)).name}
        if is_numeric(feature)
        else feature
        for key, feature in features[0].items()
    }


def _description(feature: Mapping[str, Any] | None) -> str:
    """What must be equal for two features to be merged, in words."""
    if feature is None:
        return ""
    if is_numeric(feature):
        names = ", ".join(flat_names(feature.get("names")) or ())
        return f"{list(feature['shape'])} numbers" + (f" named {names}" if names else "")
    depth_coding = ("video.depth_", "video.shift", "video.use_log")
    coding = {name: value for name, value in camera_info(feature).items() if name.startswith(depth_coding)}
    size = " × ".join(map(str, sorted(feature.get("shape") or (), reverse=True)))
    return f"{feature['dtype']} of {size} {coding or ''}".strip()
