"""What to do about a finding, with a command that can be pasted."""

import itertools
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from demosmith.compat import Self
from demosmith.corpus import Corpus, Place
from demosmith.corpus.episode_lists import as_ranges
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.places import as_remote


class Step(Enum):
    NONE = auto()
    REPAIR = auto()
    LEAVE_OUT = auto()
    SEPARATE = auto()
    DEBIAS = auto()


@dataclass(frozen=True)
class Remedy:
    """With a `step`, the `advice` leads up to its command, which has the further `options`."""

    advice: str
    step: Step = Step.NONE
    options: tuple[str, ...] = ()


EXPORT = Remedy("Write a repaired copy:", Step.REPAIR)
LEAVE_OUT = Remedy("Leave the episodes out:", Step.LEAVE_OUT)
SEPARATE = Remedy("Train on the group that is as the robot is today, or convert one. To part them:", Step.SEPARATE)


@dataclass(frozen=True)
class Commands:
    """`datasets` and `options` open the corpus as the audit did. New folders are named after `stem`.

    If the datasets differ in their cameras, `shared` names those that all have.
    """

    datasets: Sequence[str]
    options: Sequence[str]
    stem: str
    shared: str

    @classmethod
    def for_corpus(cls, corpus: Corpus, fps: float | None, channels: Place | None, edits: Place | None = None) -> Self:
        """A new folder goes into the working one, unless that is inside a dataset."""
        roots = [part.place for part in corpus.parts]
        lacks_rate = fps is not None and any(not isinstance(part.meta, Metadata) for part in corpus.parts)
        options = [
            *(["--fps", f"{corpus.fps:g}"] if lacks_rate else []),
            *(["--channels", str(channels)] if channels else []),
        ]
        options += ["--edits", str(edits)] if edits else []
        stem = re.sub(r"^-|[^\w-]", "_", roots[0].name.partition(".")[0])
        cameras = [{camera.name for camera in part.cameras} for part in corpus.parts]
        shared = (
            "" if all(own == cameras[0] for own in cameras) else ",".join(sorted(set.intersection(*cameras))) or "none"
        )
        around = [root for root in roots if not as_remote(root) and Path.cwd().is_relative_to(root)]
        return cls(list(map(str, roots)), options, str(around[0].parent / stem) if around else stem, shared)

    def of(self, remedy: Remedy, episodes: Sequence[int], broken: Sequence[int] = ()) -> str:
        """The command for a finding in these `episodes`, or ''. It leaves out the `broken` ones too."""
        if remedy.step is Step.SEPARATE:
            first = self._line("export", "group1", [*episodes, *broken])
            return f"{first} && {self._line('export', 'group2', broken, ['--episodes', as_ranges(episodes)])}"
        if remedy.step is Step.DEBIAS:
            return self._line("debias", "plan", broken)
        if remedy.step is Step.LEAVE_OUT and episodes:
            return self._line("export", "clean", [*episodes, *broken])
        return self._line("export", "clean", broken, remedy.options) if remedy.step is Step.REPAIR else ""

    def merged(self, options: Sequence[str]) -> str:
        return replace(self, shared="")._line("export", "merged", (), options)

    def _line(self, command: str, ending: str, excluded: Iterable[int], more: Sequence[str] = ()) -> str:
        names = (f"{self.stem}_{ending}{number if number > 1 else ''}" for number in itertools.count(1))
        out = next(name for name in names if not Path(name).exists())
        more = [*more, "--cameras", self.shared] if self.shared and "--cameras" not in more else more
        left_out = ["--exclude", ranges] if (ranges := as_ranges(set(excluded))) else []
        return shlex.join(["demosmith", command, *self.datasets, *self.options, *more, *left_out, "--out", out])
