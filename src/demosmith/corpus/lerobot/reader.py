"""A LeRobot folder as a `Corpus`. Video and picture libraries load only when pictures are asked for."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats, Ints, Picture
from demosmith.corpus.base import Camera, Columns, Episode, Vector
from demosmith.corpus.lerobot.features import find_vectors, is_depth
from demosmith.corpus.lerobot.metadata import read_metadata
from demosmith.corpus.lerobot.tables import EpisodeTables, column_values, reading_episode
from demosmith.errors import DatasetError, UsageError, some_of

if TYPE_CHECKING:
    from demosmith.corpus.lerobot.clips import ClipFinder
    from demosmith.corpus.video import Clip


class LeRobotCorpus:
    def __init__(self, root: Path, columns: Columns) -> None:
        self.root = root
        self.meta = read_metadata(root)
        self.fps = self.meta.fps
        self.robot = str(self.meta.info.get("robot_type") or "")
        self.action, self.state = find_vectors(self.meta, columns)
        self.lengths: Mapping[int, int] = {index: record.length for index, record in self.meta.episodes.items()}
        self.notes: list[str] = []
        self.tables = EpisodeTables(self.meta, self.notes)
        self._clip_finders: dict[str, ClipFinder] = {}

    @cached_property
    def cameras(self) -> tuple[Camera, ...]:
        def present(key: str) -> bool:
            if self.meta.features[key]["dtype"] == "image":
                return True
            located = (index for index in self.lengths if self.meta.locates_video(index, key))
            return any(self.meta.video_file(index, key).exists() for index in located)

        keys = self.meta.keys_of("video", "image")
        return tuple(Camera(key, is_depth(key, self.meta.features[key]), present(key)) for key in keys)

    def episode(self, index: int) -> Episode:
        if index not in self.lengths:
            raise UsageError(f"{self.root} has no episode {index}.\nIt has {some_of(self.lengths)}.")
        rows = self.tables.rows(index, [*self.action.columns, *self.state.columns, "task_index"])
        if len(rows) != self.lengths[index]:
            note = f"Episode {index} has {len(rows)} rows, not the {self.lengths[index]} that the metadata says."
            if note not in self.notes:
                self.notes.append(note)
        return self.episode_from(index, rows)

    def episode_from(self, index: int, rows: pa.Table) -> Episode:
        """The episode in rows that are already read."""
        actions = self._values(index, rows, self.action)
        states = self._values(index, rows, self.state)
        return Episode(index, self._task(index, rows), actions, states)

    def rows(self, index: int, columns: Sequence[str]) -> pa.Table:
        """Those of the episode's `columns` that exist, with a `task_index` even if the file has none."""
        rows = self.tables.rows(index, [*columns, "task_index"])
        if "task_index" in rows.column_names:
            return rows
        listed = self.meta.episodes[index].tasks
        number = next((number for number, text in self.meta.tasks.items() if text in listed[:1]), None)
        if number is None and len(self.meta.tasks) != 1:
            raise DatasetError(
                f"episode {index} has no task_index column, and no known task in the metadata.\n"
                f"List its task there, or leave it out with --exclude {index}."
            )
        return rows.append_column(
            "task_index", pa.array(np.full(len(rows), min(self.meta.tasks) if number is None else number))
        )

    def clip(self, index: int, camera: str) -> "Clip":
        """Where the episode's frames lie in the camera's video."""
        from demosmith.corpus.lerobot.clips import ClipFinder

        if camera not in self._clip_finders:
            self._clip_finders[camera] = ClipFinder(self.meta, camera)
        rows = self.tables.rows(index, ["timestamp", self.action.columns[0]])
        stamped = "timestamp" in rows.column_names
        timestamps = column_values(rows["timestamp"])[:, 0] if stamped else np.arange(len(rows)) / self.fps
        return self._clip_finders[camera].clip(index, timestamps.astype(np.float64))

    def pictures(self, index: int, camera: str, frames: Ints, size: int | None = None) -> Iterator[Picture]:
        if self.meta.features[camera]["dtype"] == "image":
            return self._stored_pictures(self.tables.rows(index, [camera]).take(frames), index, camera, size)
        return self._video_pictures(self.clip(index, camera), index, camera, frames, size)

    def _video_pictures(
        self, clip: "Clip", index: int, camera: str, frames: Ints, size: int | None
    ) -> Iterator[Picture]:
        from demosmith.corpus.lerobot.clips import reading_video
        from demosmith.corpus.video import decode_pictures

        with reading_video(clip.video.path, index, camera):
            yield from decode_pictures(clip.video, clip.numbers[frames], size)

    def _stored_pictures(self, rows: pa.Table, index: int, camera: str, size: int | None) -> Iterator[Picture]:
        from PIL import Image

        with reading_episode(self.meta.data_file(index), index):
            for stored in rows[camera].to_pylist():
                picture = Image.open(io.BytesIO(stored["bytes"])).convert("RGB")
                yield np.asarray(picture.resize((size, size), Image.Resampling.BICUBIC) if size else picture)

    def _values(self, index: int, rows: pa.Table, vector: Vector) -> Floats:
        values = np.empty((len(rows), len(vector.names)))
        for column, place in vector.slices.items():
            with reading_episode(self.meta.data_file(index), index):
                stored = column_values(rows[column])
            if stored.shape[1] != place.stop - place.start:
                raise DatasetError(
                    f"episode {index}: {column} has {stored.shape[1]} values a frame, but meta/info.json "
                    f"declares {place.stop - place.start}.\nCorrect its shape there, or use --exclude {index}."
                )
            values[:, place] = stored
        return values

    def _task(self, index: int, rows: pa.Table) -> str:
        """Of the labels that the rows carry, the one that most episodes share: the others are sub-steps."""
        used = rows["task_index"].unique().to_pylist() if "task_index" in rows.column_names else []
        labels = [self.meta.tasks[number] for number in sorted(set(used) & self.meta.tasks.keys())]
        return max(labels or self.meta.episodes[index].tasks, key=self._listings.__getitem__, default="")

    @cached_property
    def _listings(self) -> Counter[str]:
        return Counter(task for record in self.meta.episodes.values() for task in record.tasks)
