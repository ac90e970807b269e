"""Where a LeRobot dataset's files are, by the templates in its `meta/info.json`."""

import glob
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any, TypeAlias

from demosmith.corpus.reading import is_hidden
from demosmith.errors import DatasetError

# A file's chunk number and file number.
FileNumber: TypeAlias = tuple[int, int]
_PLACEHOLDER = re.compile(r"\{(\w+)(?::\d{0,3}d?)?\}")
_NUMBERS = ("episode_index", "episode_chunk", "chunk_index", "file_index")


def pointer_columns(camera: str | None) -> tuple[str, str]:
    """The columns of a v3.0 episode table that number an episode's table, or its video."""
    prefix = f"videos/{camera}" if camera else "data"
    return f"{prefix}/chunk_index", f"{prefix}/file_index"


def offset_columns(camera: str) -> tuple[str, str]:
    return f"videos/{camera}/from_timestamp", f"videos/{camera}/to_timestamp"


class Paths:
    """Fills in the path templates. A `camera` of None stands for the tables of rows."""

    def __init__(self, root: Path, info: Mapping[str, Any]) -> None:
        self.root = root
        self.info = info
        self.joined = info["codebase_version"] == "v3.0"
        self.episode_list = root / "meta" / ("episodes" if self.joined else "episodes.jsonl")
        self.task_list = root / "meta" / ("tasks.parquet" if self.joined else "tasks.jsonl")
        self._chunk_size = str(info.get("chunks_size") or 1000).removesuffix(".0")
        # Many episodes in a row share a file, and making its path takes longer than slicing its rows.
        self.numbered = lru_cache(16)(self._numbered)
        for key in ("data_path", "video_path"):
            template = str(info.get(key) or "")
            plain = template.replace("{video_key}", "") if key == "video_path" else template
            rest = _PLACEHOLDER.sub(lambda match: "" if match[1] in _NUMBERS else "{", plain)
            if "{" in rest or "}" in rest:
                remedy = "Use placeholders like {file_index:03d}."
                raise DatasetError(f"{key} in {root / 'meta/info.json'} is not a plain path template.\n{remedy}")

    @property
    def cameras(self) -> list[str]:
        """The cameras that are stored as video."""
        filmed = [key for key, feature in self.info["features"].items() if feature["dtype"] == "video"]
        return filmed if self.info.get("video_path") else []

    def of_episode(self, episode: int, camera: str | None) -> Path:
        """The episode's file in v2, where no two episodes share one."""
        if not self._chunk_size.isdecimal() or not int(self._chunk_size):
            raise DatasetError(f"chunks_size in meta/info.json is {self._chunk_size}.\nSet it to a whole number.")
        return self.numbered(episode // int(self._chunk_size), episode, camera)

    def existing(self, camera: str | None) -> dict[FileNumber, Path]:
        """The files that are there, in order."""
        template = self._checked(self._template(camera).replace("{video_key}", camera or ""), camera).as_posix()
        pieces = _PLACEHOLDER.split(template)
        texts = pieces[::2]
        names = pieces[1::2]
        pattern = re.compile(r"(\d{1,18})".join(map(re.escape, texts)))
        files = {}
        for path in self.root.glob("[0-9]*".join(map(glob.escape, texts))):
            match = pattern.fullmatch(path.relative_to(self.root).as_posix())
            if match and not is_hidden(path.name):
                numbers = dict(zip(names, map(int, match.groups()), strict=True))
                chunk = numbers.get("chunk_index", numbers.get("episode_chunk", 0))
                files[chunk, numbers.get("file_index", numbers.get("episode_index", 0))] = path
        return dict(sorted(files.items()))

    def _numbered(self, chunk: int, file: int, camera: str | None) -> Path:
        numbers = {"episode_chunk": chunk, "chunk_index": chunk, "episode_index": file, "file_index": file}
        return self.root / self._checked(self._template(camera).format(video_key=camera, **numbers), camera)

    def _template(self, camera: str | None) -> str:
        template = self.info.get("video_path" if camera else "data_path")
        if not template:
            raise DatasetError(f"meta/info.json declares the video {camera}, and has no video_path.\nAdd it there.")
        return str(template)

    def _checked(self, name: str, camera: str | None) -> PurePath:
        relative = PurePath(name)
        # Links are not resolved, because files in a Hub cache are links that lead elsewhere.
        if relative.is_absolute() or ".." in relative.parts:
            raise DatasetError(
                f"{'video_path' if camera else 'data_path'} in meta/info.json leads outside the dataset, to "
                f"{relative}.\nMake it relative to the dataset's folder."
            )
        return relative
