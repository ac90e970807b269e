"""Several datasets as one corpus. Their episodes are numbered from 0, one dataset after another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.catalog import Catalog, EpisodeList
from demosmith.corpus.skills import Segment
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, UsageError, some_of


class CombinedCorpus(Corpus):
    """It has the cameras that all its parts have."""

    def __init__(self, parts: Sequence[Corpus]) -> None:
        first = parts[0]
        if len({part.root for part in parts}) < len(parts):
            raise UsageError("a dataset is given twice.\nGive each one once.")
        for part in parts[1:]:
            _check_alike(first, part)
        self._parts, self._starts = parts, np.cumsum([0, *(len(part.meta.episodes) for part in parts)])
        lines = pa.table(
            {
                "episode_index": np.arange(self._starts[-1]),
                "length": np.concatenate([part.meta.episodes.lengths for part in parts]),
                "task_name": [
                    part.meta.episode_tasks.name(row) for part in parts for row in range(len(part.meta.episodes))
                ],
            }
        )
        features = {
            key: feature
            for key, feature in first.meta.features.items()
            if all(key in part.meta.features for part in parts)
        }
        robots = " + ".join(dict.fromkeys(part.robot for part in parts if part.robot))
        super().__init__(
            Catalog(first.root, "several", first.fps, robots, features, EpisodeList(lines, first.root), {}),
            Columns(first.action.columns, first.state.columns),
        )
        if lacking := sorted({key for part in parts for key in part.meta.keys_of("video", "image")} - features.keys()):
            self.notes.add(f"Cameras that not every dataset has are left out: {some_of(lacking)}.")

    @property
    def parts(self) -> Sequence[Corpus]:
        return self._parts

    def locate(self, index: int) -> tuple[Corpus, int]:
        if not 0 <= index < self._starts[-1]:
            raise UsageError(f"the datasets have no episode {index}.\nTogether they have 0 to {self._starts[-1] - 1}.")
        place = int(self._starts.searchsorted(index, side="right")) - 1
        part = self._parts[place]
        return part, int(part.meta.episodes.indices[index - self._starts[place]])

    def episode(self, index: int) -> Episode:
        part, own = self.locate(index)
        try:
            episode = part.episode(own)
        except DatasetError as error:
            raise DatasetError(str(error).replace(f"--exclude {own}", f"--exclude {index}")) from error
        self.notes.update(f"{part.root.name}: {note}" for note in part.notes)
        return replace(episode, index=index)

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        part, own = self.locate(index)
        return part.table(own, columns)

    def file(self, index: int) -> Path:
        part, own = self.locate(index)
        return part.file(own)

    def video_file(self, index: int, camera: str) -> Path | None:
        part, own = self.locate(index)
        return part.video_file(own, camera)

    def segments(self, index: int) -> list[Segment]:
        part, own = self.locate(index)
        return part.segments(own)

    def pictures(self, index: int, camera: str, frames: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
        part, own = self.locate(index)
        return part.pictures(own, camera, frames, size)

    def _has_files(self, camera: str) -> bool:
        return all(own.present for part in self._parts for own in part.cameras if own.name == camera)


def _check_alike(first: Corpus, other: Corpus) -> None:
    for what, one, two in (
        ("fps", [first.fps], [other.fps]),
        ("action", first.action.columns + first.action.names, other.action.columns + other.action.names),
        ("state", first.state.columns + first.state.names, other.state.columns + other.state.names),
    ):
        if list(one) != list(two):
            raise DatasetError(
                f"the datasets cannot form one corpus: {first.root} has the {what} {some_of(one, 30)}, and "
                f"{other.root} has {some_of(two, 30)}.\n"
                "Work on them one at a time, or match their frame rates with `demosmith export --fps`."
            )
