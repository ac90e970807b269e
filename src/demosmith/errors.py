"""Errors that a user can act on. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class DemosmithError(Exception):
    """Base of every error that demosmith raises on purpose."""


class DatasetError(DemosmithError):
    """The dataset is missing, damaged or unsuited to the job."""


class DamagedFileError(DatasetError):
    """A file of the dataset is missing, or cannot be read."""


class FrameCountError(DatasetError):
    """A video and its table differ in length."""


class OffsetError(FrameCountError):
    """The metadata puts an episode past the end of its video."""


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
