"""A drop-in for `LeRobotDataset` that serves retimed samples."""

import bisect
import operator
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from demosmith.corpus import Place
from demosmith.errors import PlanError, UsageError
from demosmith.retiming.plan import load_plan
from demosmith.trainers.loaders import Pictures
from demosmith.trainers.metadata import served_meta
from demosmith.trainers.samples import Samples
from demosmith.trainers.served_rows import SOURCE_FRAME, SOURCE_TIME, Chunker

MAX_OPEN_EPISODES = 20_000
# These would give rows as they were recorded.
_NOT_FORWARDED = ("reader", "get_raw_item", "select_columns")


class Debiased:
    """`dataset` as `plan` retimes it, with no copy of the videos. Other attributes are the dataset's.

    Under a whole-episode plan it has the samples of `demosmith export --plan`, and so another length.
    Under `paper` it has the recorded observations, with retimed action chunks.
    `stats`, which is also `meta.stats`, describes what it serves: normalise with these.
    """

    def __init__(self, dataset: Any, plan: Place) -> None:
        if isinstance(dataset, Debiased) or not hasattr(dataset, "root") or not hasattr(dataset, "__len__"):
            raise UsageError(
                f"Debiased wraps one LeRobotDataset, not a {type(dataset).__name__}.\n"
                "Wrap each dataset once, and do not stream it."
            )
        self.dataset = dataset
        self.plan = load_plan(plan, dataset.root)
        source = self.plan.corpus.meta
        self._offsets = {
            key: np.rint(np.array(seconds) * source.fps).astype(np.int64)
            for key, seconds in (dataset.delta_timestamps or {}).items()
        }
        self._chunked = {} if self.plan.whole_episode else dict(self.plan.corpus.action.slices)
        self._check_chunk_size()
        self._chunk_offsets = {key: self._offsets.pop(key) for key in self._chunked}
        self._looks_back = any(offsets.min() < 0 for offsets in self._chunk_offsets.values())

        chosen = getattr(dataset, "episodes", None)
        left_out = set(self.plan.left_out)
        served = sorted(set(source.episodes if chosen is None else map(int, chosen)) - left_out)
        if not served:
            raise PlanError(f"the plan left out every chosen episode.\n{self.plan.remedy()}")
        self._samples = Samples(self.plan, served)
        self._tasks = source.tasks
        self._starts: list[int] = self._samples.starts.tolist()
        self._pictures = Pictures(dataset, source.keys_of("video"), source.keys_of("image"))
        self._open: dict[int, tuple[dict[str, Any], Chunker | None]] = {}

        self.episodes = None if chosen is None and not left_out else served
        self.num_episodes = len(served)
        self.num_frames = self._starts[-1]
        # Samples are numbered as they are served, so lerobot's sampler needs no translation.
        self.absolute_to_relative_idx = None
        self.meta = served_meta(dataset.meta, self._samples)
        self.stats = self.meta.stats

    def __len__(self) -> int:
        return self.num_frames

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        index = range(self.num_frames)[operator.index(index)]
        position = bisect.bisect_right(self._starts, index) - 1
        episode = self._samples.episodes[position]
        row = index - self._starts[position]
        columns, chunker = self._opened(position)
        frames = columns[SOURCE_FRAME]
        times = columns[SOURCE_TIME]
        rows: dict[str, Any] = {}
        item: dict[str, Any] = {}
        for key, offsets in self._offsets.items():
            wanted = offsets + row
            rows[key] = np.minimum(np.maximum(wanted, 0), len(frames) - 1)
            item[f"{key}_is_pad"] = rows[key] != wanted
        for key, column in columns.items():
            if key in self._chunked or key in (SOURCE_FRAME, SOURCE_TIME):
                continue
            if not isinstance(column, np.ndarray):
                item[key] = column.take(rows[key]).to_pylist() if key in rows else column[row].as_py()
            else:
                item[key] = column[rows[key]] if key in rows else column[row, ...].copy()
        if chunker:
            item |= self._chunk(chunker, columns, row)
        task = self._tasks[int(columns["task_index"][row])]
        if torch := sys.modules.get("torch"):
            item |= {key: torch.from_numpy(value) for key, value in item.items() if isinstance(value, np.ndarray)}
        if self._pictures.keys:
            camera_rows = {key: rows.get(key, row) for key in self._pictures.keys}
            item |= self._pictures.read(episode, frames + self.plan.corpus.first_frame(episode), times, camera_rows)
        item["task"] = task
        if "subtask_index" in columns and (subtasks := getattr(self.meta, "subtasks", None)) is not None:
            item["subtask"] = subtasks.index[int(columns["subtask_index"][row])]  # as lerobot 0.4 and 0.5 do
        return item

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in _NOT_FORWARDED or "dataset" not in vars(self):
            raise AttributeError(f"Debiased has no attribute {name!r}")
        return getattr(self.dataset, name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "hf_dataset"} | {"_open": {}}

    def __repr__(self) -> str:
        return f"Debiased({self.num_episodes} episodes, {self.num_frames} frames, {self.plan!r})"

    @property
    def root(self) -> Path:
        """A temporary folder with the served rows and no pictures. The recording is at `dataset.root`."""
        return self.meta.root

    @property
    def episode_data_index(self) -> dict[str, Any]:
        """Where each served episode starts and ends, as v2 samplers ask."""
        bounds = sys.modules["torch"].tensor(self._starts)
        return {"from": bounds[:-1], "to": bounds[1:]}

    @cached_property
    def hf_dataset(self) -> Any:
        """The served rows, without pictures."""
        return type(self.dataset.hf_dataset)(self._samples.table(), fingerprint="debiased")

    def _opened(self, position: int) -> tuple[dict[str, Any], Chunker | None]:
        if position not in self._open:
            if len(self._open) == MAX_OPEN_EPISODES:
                self._open.clear()
            self._open[position] = self._samples.episode(position)
        return self._open[position]

    def _chunk(self, chunker: Chunker, columns: dict[str, Any], row: int) -> dict[str, Any]:
        """The retimed actions, and their padding. Past actions stay as recorded, like the observations."""
        frames = columns[SOURCE_FRAME]
        actions, is_pad = chunker.chunks(frames.item(row))
        item: dict[str, Any] = {}
        for key, place in self._chunked.items():
            offsets = self._chunk_offsets[key]
            # Clipping makes each past offset 0.
            chunk, pads = actions[:, place].take(offsets, axis=0, mode="clip"), is_pad.take(offsets, mode="clip")
            if self._looks_back:
                past = offsets < 0
                chunk[past] = chunker.recorded[frames[np.maximum(offsets[past] + row, 0)], place]
                pads[past] = offsets[past] + row < 0
            item |= {key: chunk.reshape(len(chunk), *columns[key].shape[1:]), f"{key}_is_pad": pads}
        return item

    def _check_chunk_size(self) -> None:
        for key in self._chunked:
            if key not in self._offsets:
                raise PlanError(
                    "a plan by the paper's rule retimes chunks, and the dataset's delta_timestamps ask for no chunk "
                    f"of {key}.\n"
                    "Ask for one, or make a plan with --method warp, which retimes single actions too."
                )
            ahead = int(self._offsets[key].max()) + 1
            if self.plan.chunk_size < ahead or self.plan.chunk_size not in (ahead, len(self._offsets[key])):
                raise PlanError(
                    f"the plan is for chunks of {self.plan.chunk_size} actions, and the policy takes {ahead}.\n"
                    f"{self.plan.remedy(ahead)}"
                )
