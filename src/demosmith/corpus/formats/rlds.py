"""RLDS as Open X-Embodiment ships it: TFRecord shards in which each record is a whole episode."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from demosmith.arrays import Ints
from demosmith.corpus.base import ReadOptions
from demosmith.corpus.catalog import check_episode_count
from demosmith.corpus.formats.arrays import ArrayCorpus, required_rate
from demosmith.corpus.formats.feature_map import FeatureMap
from demosmith.corpus.formats.fields import field_value, stated_task
from demosmith.corpus.formats.inventory import Inventory, Specs, layout_error
from demosmith.corpus.formats.pictures import stored_frames
from demosmith.corpus.formats.rlds_features import RldsFeature, leaves_of
from demosmith.corpus.formats.rlds_steps import ACTION, add_steps
from demosmith.corpus.formats.tfrecord import read_example, record_offsets
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.vectors import WIDEST
from demosmith.errors import DatasetError

Example = Mapping[str, Any]
_METADATA = "episode_metadata/"


class _Split(BaseModel):
    name: str
    shard_lengths: list[NonNegativeInt] = Field([], alias="shardLengths")


class _DatasetInfo(BaseModel):
    name: str
    splits: list[_Split] = Field(min_length=1)
    file_format: str = Field("tfrecord", alias="fileFormat")


class RldsCorpus(ArrayCorpus):
    """Episodes are numbered through the splits in their listed order. Opening reads every record, for its length."""

    format_name = "rlds"
    metadata_files = ("features.json", "dataset_info.json")

    def __init__(self, root: Path, options: ReadOptions) -> None:
        with reading(root / "features.json"):
            leaves = dict(sorted(leaves_of(read_json(root / "features.json"))))
        self._steps = {name: leaf for name, leaf in leaves.items() if name.startswith("steps/")}
        self._details = {name: leaf for name, leaf in leaves.items() if name not in self._steps}
        self._actions = [name for name, leaf in self._steps.items() if ACTION.match(name) and leaf.kind == "tensor"]
        if not self._actions:
            shapes = {name: leaf.shape for name, leaf in leaves.items()}
            remedy = "Build it with the robot's commands as steps/action."
            raise layout_error(f"{root} is RLDS with no numbers under steps/action", shapes, remedy)
        required_rate(root, options.fps)  # before every record is read
        self._places: list[tuple[Path, int]] = []
        self._example = lru_cache(1)(read_example)
        inventory, redundant = self._list_episodes(root)
        features = FeatureMap(inventory)
        features.skip(redundant)
        unlisted = self._steps.keys() - features.arrays.keys()
        features.leave_out(unlisted, "they are empty, or vary in size from step to step")
        add_steps(features)
        super().__init__(root, options, features)

    def file(self, index: int) -> Path:
        return self._places[index][0]

    def _list_episodes(self, root: Path) -> tuple[Inventory, set[str]]:
        """The inventory, and the instruction features that only repeat their episode's task and need no column."""
        inventory = Inventory()
        redundant = {name for name in self._steps if "instruction" in name}
        for index, (split, example) in enumerate(self._records(root)):
            length = self._length(example)
            with reading(self.file(index)):
                instructions = self._instructions(example)
                fields = self._fields(example)
            task = next((texts[0] for texts in instructions.values() if texts[0]), stated_task(fields))
            inventory.add(index, length, task, self._specs(example, length) if length else {}, fields, split=split)
            if length:
                redundant &= {name for name, texts in instructions.items() if len(texts) == 1}
            redundant -= {name for name, texts in instructions.items() if texts[0] not in (task, "")}
        if not inventory.episodes:  # with only the metadata at hand, episodes can still be counted and chosen
            declared = {name: leaf.spec(name, [b""], 0)._replace(extra_rows=0) for name, leaf in self._steps.items()}
            inventory.add_arrays(-1, declared)
        return inventory, redundant

    def _records(self, root: Path) -> Iterator[tuple[str, Example]]:
        """Each episode's split and record. A missing record is empty, and is reported when it is read."""
        for split, path, count in _shards(root):
            offsets = list(record_offsets(path)) if path.is_file() else []
            end = path.stat().st_size if path.is_file() else 0
            for offset in offsets + [end] * (count - len(offsets)):
                example: Example = {}
                with suppress(OSError, ValueError):
                    example = read_example(path, offset)
                self._places.append((path, offset))
                yield split, example

    def _length(self, example: Example) -> int:
        action = self._actions[0]
        actions = len(example.get(action, ())) // self._steps[action].items_per_step
        return len(example.get("steps/is_first", ())) or actions

    def _specs(self, example: Example, length: int) -> Specs:
        return {name: leaf.spec(name, example[name], length) for name, leaf in self._steps.items() if example.get(name)}

    def _instructions(self, example: Example) -> dict[str, list[str]]:
        """The distinct texts of each feature that holds instructions, in their order."""
        names = [name for name in self._steps if "instruction" in name and example.get(name)]
        return {name: texts for name in names if (texts := _texts(self._steps[name], example[name]))}

    def _fields(self, example: Example) -> dict[str, Any]:
        fields = {}
        for name, leaf in self._details.items():
            if stored := example.get(name):
                small = leaf.kind in ("tensor", "text") and len(stored) <= WIDEST
                fields[name.removeprefix(_METADATA)] = field_value(name, leaf.values(stored)) if small else None
        # DROID says only by an episode's folder whether it succeeded.
        for path in example.get(f"{_METADATA}file_path", ()):
            if isinstance(path, bytes) and (verdict := re.search(rb"/(success|failure)/", path)):
                fields.setdefault("success", verdict[1] == b"success")
        return fields

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        example = self._example(*self._places[index])
        return {name: self._steps[name].values(example[name]) for name in names if example.get(name)}

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[Any]:
        (name,) = self._map.sources[camera]
        leaf = self._steps[name]
        stored = self._example(*self._places[index]).get(name, ())
        if self.meta.features[camera]["shape"][2] == 1:
            return (leaf.step(stored, frame) for frame in frames.tolist())
        if leaf.kind == "image":
            return (stored[frame] for frame in frames.tolist())
        return stored_frames(leaf.values(stored), frames)


def _texts(leaf: RldsFeature, stored: Any) -> list[str]:
    """language_table stores an instruction's UTF-8 bytes as integers, padded with zeros."""
    steps = stored if leaf.kind == "text" else []
    if leaf.kind == "tensor" and "int" in leaf.dtype and len(leaf.shape) == 1:
        codes = leaf.values(stored)
        if 0 <= codes.min() <= codes.max() < 256:
            steps = [row.tobytes().rstrip(b"\0") for row in codes.astype(np.uint8)]
        if any(min(step, default=32) < 9 for step in set(steps)):  # tokens or a mask
            return []
    return [step.decode(errors="replace") for step in dict.fromkeys(steps)]


def _shards(root: Path) -> list[tuple[str, Path, int]]:
    """Each shard's split, file and number of episodes."""
    path = root / "dataset_info.json"
    try:
        info = _DatasetInfo.model_validate(read_json(path))
    except ValidationError as error:
        entry = ".".join(map(str, error.errors()[0]["loc"])) or "content"
        remedy = "Give the folder that TensorFlow Datasets wrote when it finished building."
        raise DatasetError(f"{path} has no usable {entry}.\n{remedy}") from None
    if info.file_format != "tfrecord":
        raise DatasetError(f"{root} is stored as {info.file_format}.\nBuild it with --file_format=tfrecord.")
    check_episode_count(sum(sum(split.shard_lengths) for split in info.splits), root)
    shards = []
    for split in info.splits:
        for place, count in enumerate(split.shard_lengths):
            name = f"{info.name}-{split.name}.tfrecord-{place:05d}-of-{len(split.shard_lengths):05d}"
            shards.append((split.name, root / Path(name).name, count))
    return shards
