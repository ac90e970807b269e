"""A LeRobot folder as a `Corpus`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from demosmith.corpus.base import Corpus, ReadOptions
from demosmith.corpus.columns import column_values
from demosmith.corpus.files import episode_files
from demosmith.corpus.lerobot.clips import ClipFinder
from demosmith.corpus.lerobot.metadata import Metadata, read_metadata
from demosmith.corpus.lerobot.tables import EpisodeTables
from demosmith.corpus.lerobot.truncation import may_be_truncated
from demosmith.corpus.places import as_remote
from demosmith.corpus.reading import EXPORT_SAVES, read_json, read_json_lines, reading_episode
from demosmith.corpus.skills import Segment, behavior_segments, listed_segments
from demosmith.corpus.video import Clip
from demosmith.errors import DamagedFileError, DatasetError

MAX_FETCHED_FOR_TASKS = 200  # tables


class LeRobotCorpus(Corpus):
    meta: Metadata
    metadata_files = ("meta/",)

    def __init__(self, root: Path, options: ReadOptions) -> None:
        super().__init__(read_metadata(root, options.lenient), options.columns)
        self.tables = EpisodeTables(self.meta, self.usual_columns, self.notes)
        self._clip_finder = cache(lambda camera: ClipFinder(self.meta, camera, episode_files(self, [camera])[1].codes))
        self._lenient = options.lenient
        self._unreadable = cache(self._find_unreadable)
        self.notes.update(self.meta.repairs.notes)

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        if not self._lenient:
            return {}
        lost = dict(self.meta.repairs.lost)
        # A remote file is not fetched just to be checked, unless the metadata shows a crash.
        if self.meta.damage or not as_remote(self.root):
            filmed = [name for name in cameras if name in self.meta.paths.cameras and self._has_files(name)]
            for camera in (None, *filmed):
                lost = self._unreadable(camera) | lost
        return {index: cause.replace(f"{self.root}/", "") for index, cause in sorted(lost.items())}

    def task_spellings(self) -> Mapping[int, Sequence[str]]:
        """BEHAVIOR-1K has each task's name and sentence in `tasks.jsonl`, also beside v3.0's own list."""
        spellings = {number: list(own) for number, own in super().task_spellings().items()}
        if (path := self.root / "meta/tasks.jsonl").is_file():
            for line in read_json_lines(path):
                if line.get("task_name") and line.get("task_index") in spellings:
                    spellings[line["task_index"]] += [str(line["task_name"]), str(line.get("task") or "")]
        return spellings

    def tasks_in_rows(self) -> Mapping[int, str]:
        meta = self.meta
        if meta.states_tasks or not meta.tasks or meta.listed_texts == set(meta.tasks.values()):
            return {}
        if as_remote(self.root) and episode_files(self, [])[0].count > MAX_FETCHED_FOR_TASKS:
            return {}
        tasks = {}
        for index in meta.episodes:
            with suppress(DatasetError):  # only the metadata may be there
                tasks[index] = self.task_in(index, self.table(index, ["task_index"]))
        return tasks

    @contextmanager
    def _advising_export(self) -> Iterator[None]:
        try:
            yield
        except DamagedFileError as error:
            file = error.file
            if file and not self._lenient and not as_remote(file) and file.is_file() and may_be_truncated(file):
                error.remedy = f"It was not written to its end. {EXPORT_SAVES}"
            raise

    def _find_unreadable(self, camera: str | None) -> dict[int, str]:
        """The episodes, with causes, that a truncated file or a missing video or last table has taken."""
        files = episode_files(self, [camera] if camera else [])[-1]
        causes: dict[int, str] = {}
        for code in range(files.count):
            path = files.path(code)
            missing = path is not None and not path.exists()
            if path is not None and not missing and not may_be_truncated(path):
                continue
            episodes = self.meta.episodes.indices[files.codes == code].tolist()
            if missing and camera:  # a recorder may put off encoding, and never get to it
                causes |= dict.fromkeys(episodes, f"the video of {camera} was never encoded, or was not copied here.")
            elif not missing or 0 < code == files.codes[-1]:
                causes |= {index: cause for index in episodes if (cause := self._read_error(index, camera))}
        return causes

    def _read_error(self, index: int, camera: str | None) -> str:
        """Why the episode's rows or last picture cannot be read, or '' if they can."""
        try:
            rows = self.table(index, self.action.columns[:1])
            if camera:
                list(self.pictures(index, camera, np.array([len(rows) - 1]), 16))
        except DatasetError as error:
            return error.cause
        return ""

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        with self._advising_export():
            return self.tables.rows(index, columns)

    def file(self, index: int) -> Path:
        return self.meta.data_file(index)

    def video_file(self, index: int, camera: str) -> Path | None:
        filmed = self.meta.features[camera]["dtype"] == "video" and self.meta.locates_video(index, camera)
        return self.meta.file(index, camera) if filmed else None

    def clip(self, index: int, camera: str) -> Clip | None:
        if self.meta.features[camera]["dtype"] != "video":
            return None
        rows = self.table(index, ["timestamp", self.action.columns[0]])
        stamped = "timestamp" in rows.column_names
        with reading_episode(self.file(index), index):
            timestamps = column_values(rows["timestamp"])[:, 0] if stamped else np.arange(len(rows)) / self.fps
        with self._advising_export():
            return self._clip_finder(camera).clip(index, timestamps.astype(np.float64))

    def segments(self, index: int) -> list[Segment]:
        fields = self.meta.episodes[index].fields
        if path := self._annotations.get(fields.get("raw_episode_id", index)):
            with reading_episode(path, index):
                return behavior_segments(read_json(path))
        listed = self.meta.info.get("instruction_segments")
        with reading_episode(self.root / "meta", index):
            segments = listed_segments(listed.get(str(index)) if isinstance(listed, dict) else None)
        return segments or super().segments(index)

    @property
    def annotated(self) -> Iterable[int]:
        has_segments = self._annotations or self.meta.info.get("instruction_segments")
        return self.meta.episodes if has_segments else super().annotated

    @cached_property
    def _annotations(self) -> dict[int, Path]:
        paths = (self.root / "annotations").rglob("episode_*.json")
        return {int(number): path for path in paths if (number := path.stem.removeprefix("episode_")).isdecimal()}

    def _has_files(self, camera: str) -> bool:
        if camera not in self.meta.paths.cameras:
            return bool(self.meta.features[camera]["dtype"] == "image")
        files = (self.video_file(index, camera) for index in self.meta.episodes)
        return any(path and path.exists() for path in files) or bool(self.meta.paths.existing(camera))
