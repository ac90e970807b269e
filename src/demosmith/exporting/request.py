"""What the user asks of an export."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from demosmith.corpus import Place
from demosmith.corpus.lerobot.writing import Version
from demosmith.corpus.selection import Selection
from demosmith.errors import UsageError

MIN_FPS = 0.1
MAX_FPS = 1000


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
    subset: Place | None
    episodes: Selection | None
    exclude: Selection

    def __post_init__(self) -> None:
        if self.format not in tuple(Version):
            raise UsageError(f"--format is {self.format}.\nChoose {' or '.join(Version)}.")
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
