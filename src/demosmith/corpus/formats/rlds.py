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
from demosmith.corpus.catalog import check_episode_count
from demosmith.corpus.formats.arrays import ArrayCorpus, required_rate
from demosmith.corpus.formats.fields import field_value, stated_task
from demosmith.corpus.formats.inventory import Array, Inventory, found_arrays
from demosmith.corpus.formats.layout import Layout
from demosmith.corpus.formats.pictures import stored_frames
from demosmith.corpus.formats.rlds_features import Leaf, leaves_of
from demosmith.corpus.formats.rlds_layout import ACTION, add_steps
from demosmith.corpus.formats.tfrecord import read_example, record_offsets
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.vectors import WIDEST, Columns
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

    metadata_files = ("features.json", "dataset_info.json")

    def __init__(self, root: Path, columns: Columns, fps: float | None) -> None:
        with reading(root / "features.json"):
            leaves = dict(sorted(leaves_of(read_json(root / "features.json"))))
        self._steps = {name: leaf for name, leaf in leaves.items() if name.startswith("steps/")}
        self._details = {name: leaf for name, leaf in leaves.items() if name not in self._steps}
        self._actions = [name for name, leaf in self._steps.items() if ACTION.match(name) and leaf.kind == "tensor"]
        if not self._actions:
            raise DatasetError(
                f"{root} is RLDS with no numbers under steps/action. "
                f"{found_arrays({name: leaf.shape for name, leaf in leaves.items()})}\n"
                "Build it with the robot's commands as steps/action."
            )
        required_rate(root, fps)  # before every record is read
        self._places: list[tuple[Path, int]] = []
        self._example = lru_cache(1)(read_example)
        inventory = Inventory()
        lines = []
        fields: dict[int, dict[str, Any]] = {}
        # Instructions that only ever repeat their episode's task need no column.
        repeats = {name for name in self._steps if "instruction" in name}
        for index, (split, example) in enumerate(self._records(root)):
            length = self._length(example)
            with reading(self.file(index)):
                instructions = self._instructions(example)
                fields[index] = self._fields(example)
            if length:
                inventory.add(index, self._forms(example, length))
                repeats &= {name for name, texts in instructions.items() if len(texts) == 1}
            task = next((texts[0] for texts in instructions.values() if texts[0]), stated_task(fields[index]))
            repeats -= {name for name, texts in instructions.items() if texts[0] not in (task, "")}
            lines.append({"episode_index": index, "length": length, "tasks": [task], "split": split})
        if not inventory.episodes:
            # With only the metadata at hand, episodes can still be counted and chosen.
            inventory.add(-1, {name: leaf.form(name, [b""], 0)._replace(spare=0) for name, leaf in self._steps.items()})
        layout = Layout(inventory)
        layout.skip(repeats)
        layout.leave_out(self._steps.keys() - layout.arrays.keys(), "they are empty, or vary in size from step to step")
        add_steps(layout)
        super().__init__(root, "rlds", fps, "", lines, fields, layout, columns)

    def file(self, index: int) -> Path:
        return self._places[index][0]

    def _records(self, root: Path) -> Iterator[tuple[str, Example]]:
        """Each episode's split and record. One that cannot be found stays, empty, to be reported when it is read."""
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
        actions = len(example.get(action, ())) // self._steps[action].items_a_step
        return len(example.get("steps/is_first", ())) or actions

    def _forms(self, example: Example, length: int) -> dict[str, Array]:
        return {name: leaf.form(name, example[name], length) for name, leaf in self._steps.items() if example.get(name)}

    def _instructions(self, example: Example) -> dict[str, list[str]]:
        """The distinct texts of each feature that holds instructions, in their order."""
        found = {
            name: _texts(leaf, example[name])
            for name, leaf in self._steps.items()
            if "instruction" in name and example.get(name)
        }
        return {name: texts for name, texts in found.items() if texts}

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
        (name,) = self._layout.sources[camera]
        leaf = self._steps[name]
        stored = self._example(*self._places[index]).get(name, ())
        if self.meta.features[camera]["shape"][2] == 1:
            return (leaf.step(stored, frame) for frame in frames.tolist())
        if leaf.kind == "image":
            return (stored[frame] for frame in frames.tolist())
        return stored_frames(leaf.values(stored), frames)


def open_dataset(root: Path, columns: Columns, fps: float | None) -> RldsCorpus:
    return RldsCorpus(root, columns, fps)


def _texts(leaf: Leaf, stored: Any) -> list[str]:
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
        raise DatasetError(
            f"{path} has no usable {entry}.\nGive the folder that TensorFlow Datasets wrote when it finished building."
        ) from None
    if info.file_format != "tfrecord":
        raise DatasetError(f"{root} is stored as {info.file_format}.\nBuild it with --file_format=tfrecord.")
    check_episode_count(sum(sum(split.shard_lengths) for split in info.splits), root)
    shards = []
    for split in info.splits:
        for place, count in enumerate(split.shard_lengths):
            name = f"{info.name}-{split.name}.tfrecord-{place:05d}-of-{len(split.shard_lengths):05d}"
            shards.append((split.name, root / Path(name).name, count))
    return shards
