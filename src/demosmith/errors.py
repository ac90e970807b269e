"""Errors that a user can act on. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class DemosmithError(Exception):
    """Base of every error that demosmith raises on purpose."""


class DatasetError(DemosmithError):
    """The dataset is missing, damaged or unsuited to the job.

    An error about one `episode` names it, and says how to leave it out. `file` is the one at fault.
    Code that knows more, such as the episode's number among several datasets, may change the attributes.
    """

    def __init__(
        self, message: str, *, episode: int | None = None, camera: str | None = None, file: Path | None = None
    ) -> None:
        self.cause, _, self.remedy = message.partition("\n")
        self.episode = episode
        self.camera = camera
        self.file = file
        super().__init__(message)

    def __str__(self) -> str:
        if self.episode is None:
            return f"{self.cause}\n{self.remedy}".rstrip()
        subject = f"episode {self.episode}"
        leave_out = f"To go on without the episode, add --exclude {self.episode}"
        if self.camera:
            subject += f", camera {self.camera}"
            leave_out += ", or choose other --cameras"
        return f"{subject}: {self.cause}\n" + f"{self.remedy} {leave_out}.".lstrip()


class DamagedFileError(DatasetError):
    """A file of the dataset is missing, or cannot be read."""


class FrameCountError(DatasetError):
    """A video and its table differ in length."""


class ColumnError(DatasetError):
    """The action or the state is not in the column where it was looked for."""


class OffsetError(FrameCountError):
    """The metadata puts an episode past the end of its video."""


class MalformedError(ValueError):
    """Content that breaks its format. The `reading` block around it adds the file's name and the remedy."""


class InternalError(DemosmithError):
    """demosmith's own code failed while it read a file. It says nothing of the dataset itself."""


class RemoteError(DemosmithError):
    """A remote store cannot be reached, or refuses. It says nothing of the dataset itself."""


class ChannelError(DemosmithError):
    """The meaning of the channels is unclear, or a channels file is wrong."""


class EncoderError(DemosmithError):
    """The image encoder cannot be fetched or built."""


class PlanError(DemosmithError):
    """A plan is damaged, or does not belong to the dataset."""


class BenchmarkError(DemosmithError):
    """A goal, a result or another file of a benchmark is wrong."""


class UsageError(DemosmithError):
    """An option or an output path cannot be used."""


def missing_extra(subject: str, extra: str, module: str | None) -> UsageError:
    return UsageError(
        f"{subject} needs the extra `{extra}`, and {module} is not installed.\nFrom a clone: pip install '.[{extra}]'"
    )


def frame_count_error(episode: int, camera: str, video: Path, frames: int, rows: int) -> FrameCountError:
    cause = (
        "A discarded take is probably still in the video"
        if frames > rows
        else "The video is cut short, or its offsets are wrong"
    )
    return FrameCountError(
        f"the video has {frames} frames but the table has {rows} rows.\n{cause}.",
        episode=episode,
        camera=camera,
        file=video,
    )


def some_of(items: Iterable[object], most: int = 8) -> str:
    """A list short enough for a message: `0, 1, 2 and 40 more`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, known: Iterable[str]) -> str:
    """The known names that are most like `name`, or the first few if none is."""
    known = list(known)
    return some_of(difflib.get_close_matches(name, known, n=5, cutoff=0.5) or known) or "none"
