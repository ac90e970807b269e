"""What a dataset that is being written looks like, and where its files go."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from demosmith.compat import StrEnum
from demosmith.corpus.lerobot.paths import pointer_columns
from demosmith.errors import DatasetError

CHUNK_SIZE = 1000
DATA_MEGABYTES = 100
VIDEO_MEGABYTES = 200
# Loaders compare frame times as float32, which past this many seconds is too coarse for their tolerance.
LONGEST_VIDEO = 500
LONGEST_FILE_NAME = 255  # bytes
# Names that escape a folder on some system: a root or a drive, a part made of dots, a backslash, a control character.
_NO_FOLDER_NAME = re.compile(r"^$|^/|^[A-Za-z]:|(^|/)[. ]+(/|$)|[\\\x00-\x1f\ud800-\udfff]")


class Version(StrEnum):
    V3 = "v3.0"
    V2 = "v2.1"


@dataclass(frozen=True)
class Layout:
    """`features` are as in `info.json`, less the five columns of bookkeeping, which the writer adds."""

    version: Version
    fps: float
    robot: str | None
    features: Mapping[str, Mapping[str, Any]]

    def __post_init__(self) -> None:
        """Loaders put a camera's name into the paths of its videos, so each must name a folder of its own."""
        folders: set[PurePosixPath] = set()
        for camera in self.keys_of("video"):
            folder = PurePosixPath(camera.lower())
            if _NO_FOLDER_NAME.search(camera) or len(camera.encode()) > LONGEST_FILE_NAME or folder in folders:
                raise DatasetError(
                    f"the camera {camera[:80]!r} has a name that cannot be a folder of its own inside the export.\n"
                    "Rename it in the dataset, or choose other --cameras."
                )
            folders.add(folder)

    @property
    def joined(self) -> bool:
        return self.version is Version.V3

    @property
    def data_path(self) -> str:
        if self.joined:
            return "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
        return "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"

    @property
    def video_path(self) -> str:
        if self.joined:
            return "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
        return "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"

    def file(self, number: int, camera: str = "") -> str:
        """The path of the table or video with this running number, which in v2.1 is its episode's."""
        chunk, file = divmod(number, CHUNK_SIZE)
        numbers = {"chunk_index": chunk, "file_index": file, "episode_chunk": chunk, "episode_index": number}
        return (self.video_path if camera else self.data_path).format(video_key=camera, **numbers)

    def pointers(self, number: int, camera: str | None) -> dict[str, int]:
        """The values in a v3.0 episode's line that point to that file."""
        return dict(zip(pointer_columns(camera), divmod(number, CHUNK_SIZE), strict=True))

    def keys_of(self, *dtypes: str) -> list[str]:
        return [key for key, feature in self.features.items() if feature["dtype"] in dtypes]
