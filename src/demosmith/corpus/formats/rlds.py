"""RLDS as Open X-Embodiment ships it: TFRecord shards in which each record is a whole episode."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.catalog import check_episode_count
from demosmith.corpus.formats.arrays import (
    CAMERA,
    STATE,
    ArrayCorpus,
    camera_feature,
    is_colour,
    numbers_feature,
    unnamed,
)
from demosmith.corpus.formats.tfrecord import read_example, record_offsets
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.vectors import Columns

_OBSERVATION = "steps/observation/"
_OF_THE_ROBOT = re.compile(r"state|proprio|joint|gripper|cartesian|eef|effector|base_pose")
_LONGEST_STATE = 256


@dataclass(frozen=True)
class _Leaf:
    """`kind` is `tensor`, `image` or `text`."""

    kind: str
    shape: tuple[int, ...]
    dtype: str
    encoding: str


class RldsCorpus(ArrayCorpus):
    """Episodes are numbered through the splits in their listed order. Opening reads every record, for its length."""

    metadata_files = ("features.json", "dataset_info.json")

    def __init__(self, root: Path, columns: Columns, fps: float | None) -> None:
        with reading(root / "features.json"):
            self._leaves = dict(sorted(_leaves(read_json(root / "features.json"))))
            sources, features = _layout(self._leaves)
        self._places: list[tuple[Path, int]] = []
        self._example = lru_cache(1)(read_example)
        # Without a rate the dataset is refused, so there is no need to read it first.
        lines = list(self._lines(root)) if fps else []
        super().__init__(root, "rlds", fps, "", lines, sources, features, columns)

    def file(self, index: int) -> Path:
        return self._places[index][0]

    def _lines(self, root: Path) -> Iterator[dict[str, Any]]:
        texts = [key for key, leaf in self._leaves.items() if leaf.kind == "text" and "instruction" in key]
        for split, path, count in _shards(root):
            offsets = list(record_offsets(path)) if path.is_file() else []
            # An episode that is listed but cannot be found stays, to be reported when it is read.
            for offset in offsets + [path.stat().st_size if path.is_file() else 0] * (count - len(offsets)):
                example: Mapping[str, Any] = {}
                with suppress(OSError, ValueError):
                    example = read_example(path, offset)
                task = next(
                    (example[key][0].decode(errors="replace") for key in texts if example.get(key) and example[key][0]),
                    "",
                )
                yield {
                    "episode_index": len(self._places),
                    "length": len(example.get("steps/is_first", ())),
                    "tasks": [task],
                    "split": split,
                }
                self._places.append((path, offset))

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        example = self._example(*self._places[index])
        return {name: _numbers(example[name], self._leaves[name]) for name in names}

    def _stored_pictures(self, index: int, camera: str, frames: Ints) -> Iterator[bytes]:
        stored = self._example(*self._places[index])[self._sources[camera][0]]
        return (stored[frame] for frame in frames.tolist())


def open_dataset(root: Path, columns: Columns, fps: float | None) -> RldsCorpus:
    return RldsCorpus(root, columns, fps)


def _shards(root: Path) -> list[tuple[str, Path, int]]:
    """Each shard's split, file and number of episodes."""
    with reading(root / "dataset_info.json"):
        info = read_json(root / "dataset_info.json")
        shards = [
            (
                str(split["name"]),
                root
                / Path(f"{info['name']}-{split['name']}.tfrecord-{place:05d}-of-{len(split['shardLengths']):05d}").name,
                int(count),
            )
            for split in info["splits"]
            for place, count in enumerate(split["shardLengths"])
        ]
    check_episode_count(sum(count for *_, count in shards), root)
    return shards


def _leaves(node: Mapping[str, Any], key: str = "") -> Iterator[tuple[str, _Leaf]]:
    if "featuresDict" in node:
        for name, child in node["featuresDict"]["features"].items():
            yield from _leaves(child, f"{key}/{name}" if key else name)
    elif "sequence" in node:
        yield from _leaves(node["sequence"]["feature"], key)
    elif kind := next((kind for kind in ("tensor", "image", "text") if kind in node), None):
        shape = tuple(map(int, node[kind].get("shape", {}).get("dimensions", ())))
        dtype = node[kind].get("dtype", "string")
        yield key, _Leaf("text" if dtype == "string" else kind, shape, dtype, node[kind].get("encoding", "none"))


def _layout(leaves: Mapping[str, _Leaf]) -> tuple[dict[str, list[str]], dict[str, dict[str, Any]]]:
    tensors = {
        key: leaf.shape
        for key, leaf in leaves.items()
        if leaf.kind == "tensor" and 0 < np.prod(leaf.shape) <= _LONGEST_STATE
    }
    action = {
        key: shape for key, shape in tensors.items() if f"{key}/".startswith("steps/action/") and "terminate" not in key
    }
    state = {
        key: shape
        for key, shape in tensors.items()
        if key.startswith(_OBSERVATION) and _OF_THE_ROBOT.search(key.removeprefix(_OBSERVATION))
    }
    if not action:
        raise KeyError("steps/action")
    sources, features = {}, {}
    for key, own in (("action", action), (STATE, state)):
        if own:
            sources[key], features[key] = list(own), numbers_feature(own)
    if "steps/reward" in tensors:
        sources["next.reward"], features["next.reward"] = ["steps/reward"], unnamed(numbers_feature({"reward": ()}))
    for name, leaf in leaves.items():
        if leaf.kind == "image" and name.startswith("steps/") and is_colour(leaf.shape):
            key = CAMERA + name.removeprefix(_OBSERVATION).replace("/", ".")
            sources[key], features[key] = [name], camera_feature(leaf.shape)
    return sources, features


def _numbers(stored: Any, leaf: _Leaf) -> NDArray[Any]:
    if leaf.encoding in ("bytes", "zlib"):
        limit = int(np.prod(leaf.shape)) * np.dtype(leaf.dtype).itemsize
        steps = [zlib.decompressobj().decompress(step, limit) if leaf.encoding == "zlib" else step for step in stored]
        stored = np.frombuffer(b"".join(steps), leaf.dtype)
    return np.array(stored).reshape(-1, *leaf.shape)
