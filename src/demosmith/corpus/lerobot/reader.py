"""A LeRobot folder as a `Corpus`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from demosmith.corpus.base import Corpus
from demosmith.corpus.columns import column_values
from demosmith.corpus.files import episode_files
from demosmith.corpus.lerobot.metadata import Metadata, read_metadata
from demosmith.corpus.lerobot.tables import EpisodeTables
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.skills import Segment, behavior_segments, listed_segments
from demosmith.corpus.vectors import Columns

if TYPE_CHECKING:
    from demosmith.corpus.lerobot.clips import ClipFinder
    from demosmith.corpus.video import Clip


class LeRobotCorpus(Corpus):
    meta: Metadata
    metadata_files = ("meta/",)

    def __init__(self, root: Path, columns: Columns, lenient: bool = False) -> None:
        super().__init__(read_metadata(root, lenient), columns)
        self.tables = EpisodeTables(self.meta, self.usual_columns, self.notes)
        self._clip_finders: dict[str, ClipFinder] = {}

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        return self.tables.rows(index, columns)

    def file(self, index: int) -> Path:
        return self.meta.data_file(index)

    def video_file(self, index: int, camera: str) -> Path | None:
        filmed = self.meta.features[camera]["dtype"] == "video" and self.meta.locates_video(index, camera)
        return self.meta.video_file(index, camera) if filmed else None

    def clip(self, index: int, camera: str) -> "Clip | None":
        if self.meta.features[camera]["dtype"] != "video":
            return None
        from demosmith.corpus.lerobot.clips import ClipFinder

        if camera not in self._clip_finders:
            self._clip_finders[camera] = ClipFinder(self.meta, camera, episode_files(self, [camera])[1].codes)
        rows = self.tables.rows(index, ["timestamp", self.action.columns[0]])
        stamped = "timestamp" in rows.column_names
        timestamps = column_values(rows["timestamp"])[:, 0] if stamped else np.arange(len(rows)) / self.fps
        return self._clip_finders[camera].clip(index, timestamps.astype(np.float64))

    def segments(self, index: int) -> list[Segment]:
        fields = self.meta.episodes[index].fields
        if path := self._annotations.get(fields.get("raw_episode_id", index)):
            with reading(path, f"episode {index}: "):
                return behavior_segments(read_json(path))
        with reading(self.root / "meta", f"episode {index}: "):
            return listed_segments(
                (self.meta.info.get("instruction_segments") or {}).get(str(index))
            ) or super().segments(index)

    @property
    def annotated(self) -> Iterable[int]:
        return (
            self.meta.episodes if self._annotations or self.meta.info.get("instruction_segments") else super().annotated
        )

    @cached_property
    def _annotations(self) -> dict[int, Path]:
        files = {
            path.stem.removeprefix("episode_"): path for path in (self.root / "annotations").rglob("episode_*.json")
        }
        return {int(number): path for number, path in files.items() if number.isdecimal()}

    def _has_files(self, camera: str) -> bool:
        files = (self.video_file(index, camera) for index in self.meta.episodes)
        return self.meta.features[camera]["dtype"] == "image" or any(path and path.exists() for path in files)
