"""What the user asks of an export."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from demosmith.corpus import Place
from demosmith.corpus.lerobot.writing import Version
from demosmith.corpus.selection import Listing, Selection
from demosmith.corpus.targets import Target
from demosmith.errors import UsageError
from demosmith.exporting.pictures import PictureFormat
from demosmith.exporting.reshaping import Reshaping

MIN_FPS = 0.1
MAX_FPS = 1000
CODECS = ("av1", "h264")
MIN_SIDE = 32
MAX_SIDE = 4096


@dataclass(frozen=True)
class ExportRequest:
    """The arguments of `demosmith.export`, checked as far as is possible without opening a file."""

    datasets: Sequence[Place]
    out: Path
    plans: Sequence[Place]
    format: str
    fps: float | None
    cameras: Sequence[str] | None
    include: Sequence[str]
    channels: Place | None
    subset: Listing | None
    episodes: Selection | None
    exclude: Selection
    target: Target | None
    pictures: PictureFormat
    relative: int | None
    edits: Place | None
    reshaping: Reshaping
    robot: str | None

    def __post_init__(self) -> None:
        if self.format not in tuple(Version):
            raise UsageError(f"--format is {self.format}.\nChoose {' or '.join(Version)}.")
        if self.target:
            self._check_target(self.target)
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise UsageError(f"--fps is {self.fps:g}.\nGive a frame rate from {MIN_FPS} to {MAX_FPS}.")
        if not self.datasets:
            raise UsageError("there is no dataset to export.\nGive one, or several to merge.")
        if len(self.plans) not in (0, 1, len(self.datasets)):
            raise UsageError(
                f"there are {len(self.datasets)} sources and {len(self.plans)} plans.\n"
                "Give one --plan for all, or one for each, in order."
            )
        if self.plans and self.channels is not None:
            command = shlex.join(["demosmith", "debias", *map(str, self.datasets), "--channels", str(self.channels)])
            raise UsageError(
                "--channels cannot be combined with --plan, which has the channels that it was made with.\n"
                f"Leave it out, or plan again: {command} --out NEW_PLAN"
            )

    def _check_target(self, target: Target) -> None:
        if self.format not in target.versions:
            raise UsageError(f"{target.title} does not read {self.format}.\nLeave --format out.")
        if target.codec not in (None, self.pictures.codec):
            raise UsageError(f"{target.title} may not decode {self.pictures.codec}.\nLeave --codec out.")
        if self.relative and not target.relative:
            raise UsageError(f"{target.title} reads no stored statistics of relative actions.\nLeave --relative out.")


def picture_format(codec: str | None, resize: str | Sequence[int] | None) -> PictureFormat:
    """Check the two options, as they are typed."""
    spelt = codec and codec.lower().replace(".", "")
    if spelt not in (None, *CODECS):
        raise UsageError(f"--codec is {codec}.\nChoose {' or '.join(CODECS)}.")
    if resize is None:
        return PictureFormat(spelt)
    text = resize if isinstance(resize, str) else "x".join(map(str, resize))
    found = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)
    height, width = map(int, found.groups()) if found else (0, 0)
    if not all(MIN_SIDE <= side <= MAX_SIDE and side % 2 == 0 for side in (height, width)):
        raise UsageError(
            f"--resize is {text}.\nGive HEIGHTxWIDTH, such as 224x224, in even numbers from {MIN_SIDE} to {MAX_SIDE}."
        )
    return PictureFormat(spelt, (height, width))
