"""The base class of the audit's checks, the data that they are given, and the faults that they report."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from numpy.typing import NDArray

from demosmith.arrays import Ints, distinct
from demosmith.auditing.baseline import Baseline
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.remedies import Remedy
from demosmith.auditing.signals import EpisodeSignals
from demosmith.auditing.takes.peers import Peers
from demosmith.auditing.takes.sketch import Sketch
from demosmith.auditing.thumbnails import Thumbnails
from demosmith.corpus import Camera, Corpus, Episode
from demosmith.corpus.files import file_name
from demosmith.corpus.targets import Target
from demosmith.corpus.video import Clip
from demosmith.errors import DatasetError


@dataclass(frozen=True)
class Fault:
    """A kind of fault. Users' programs rely on its `id`."""

    id: str
    severity: Literal["error", "warning", "note"]
    title: str
    remedy: Remedy
    spoils: bool = False  # `export` cannot repair it, so its episodes are to be left out
    convention: bool = False  # several episodes with it are one of two groups, and neither is spoilt
    explains: tuple[str, ...] = ()  # the ids of its consequences, which are not reported for the same episode
    watched: bool = False  # it is of one take, which a person should see
    skews_statistics: bool = False
    shows_in_pictures: bool = False


@dataclass(frozen=True)
class Occurrence:
    """One place where a fault was found, and what was `measured` there."""

    fault: Fault
    measured: str
    episode: int | None = None
    subject: str = ""  # such as a camera; each subject gets a separate finding
    file: str = ""
    frame: int | None = None
    frames: tuple[range, ...] = ()  # where it is more than that one
    camera: str = ""  # to show, if it is not the subject
    channel: tuple[str, int] | None = None  # "action" or "state", and the column to plot
    source: int | None = None  # the place of its dataset among several, if it is of no episode
    remedy: Remedy | None = None  # replaces the fault's remedy

    @property
    def ranges(self) -> tuple[range, ...]:
        return self.frames or (() if self.frame is None else (range(self.frame, self.frame + 1),))


@dataclass(frozen=True)
class EpisodeData:
    """One episode, read once for all checks. `number` is its index in the corpus, `episode.index` in its `dataset`."""

    number: int
    dataset: Corpus
    episode: Episode
    finite: bool  # whether the actions and states are free of NaN and infinity
    columns: Mapping[str, NDArray[Any]]  # the numeric ones, each (N, D)
    sampled_rows: slice  # few enough that those of all episodes fit in memory
    baseline: Baseline | None
    signals: EpisodeSignals | None  # None without a baseline, or if it is not finite
    sketch: Sketch | None  # None if the robot cannot be followed, or the episode is too short or not finite
    clips: dict[str, Clip | None] = field(default_factory=dict)  # None for a camera that is not stored as video
    clip_errors: dict[str, DatasetError] = field(default_factory=dict)
    thumbnails: dict[str, Thumbnails] = field(default_factory=dict)  # of the colour cameras
    occurrences: list[Occurrence] = field(default_factory=list)  # found by the checks that have run

    @cached_property
    def task_numbers(self) -> list[int]:
        """Those that its rows name."""
        return distinct(self.columns["task_index"][:, 0]) if "task_index" in self.columns else []

    @property
    def usable_for_statistics(self) -> bool:
        return self.finite and not any(occurrence.fault.skews_statistics for occurrence in self.occurrences)

    def in_camera(self, camera: str, occurrence: Occurrence) -> Occurrence:
        """Attribute an occurrence to this episode's video from `camera`."""
        path = self.dataset.video_file(self.episode.index, camera) or self.dataset.file(self.episode.index)
        return replace(occurrence, episode=self.number, subject=camera, file=file_name(self.dataset, path))


@dataclass(frozen=True)
class DatasetData:
    """One of the corpus's datasets, after its episodes were scanned."""

    dataset: Corpus
    numbers: Ints  # each episode's index in the corpus
    lengths: Ints  # counted for the episodes that were read, and otherwise as stated
    read: Collection[int]  # the numbers of those that were read
    occurrences: Sequence[Occurrence]  # found in single episodes
    cameras: Sequence[Camera]  # those that are checked

    def number(self, index: int) -> int:
        return int(self.numbers[self.dataset.meta.episodes.row_of(index)])


@dataclass(frozen=True)
class CorpusData:
    """The whole corpus, after its episodes were scanned. The `baseline` was fitted to the `sample`.

    `target` is the trainer that is to load it, if one was named.
    """

    corpus: Corpus
    facts: EpisodeFacts
    row_tasks: Mapping[int, str]  # episode → the task of its rows, where the metadata states another
    baseline: Baseline | None
    sample: Sequence[Episode]
    target: Target | None
    peers: Sequence[Peers]
    cameras: Collection[str] | None  # the names of those that are checked, if not all are


class Check:
    """A check lists the `faults` that it finds, and overrides the methods that it needs. It keeps no state.

    Episodes are scanned in shards, perhaps in other processes. To compare episodes, `summarize` each one:
    `check_dataset` and `check_corpus` get the merged summaries. With `--meta-only` only those two run.
    """

    faults: ClassVar[tuple[Fault, ...]]
    of_files: ClassVar[bool] = False  # it judges what is stored, and so is given episodes without their edits

    def check_episode(self, data: EpisodeData) -> Iterable[Occurrence]:
        """Find faults in one episode. The caller fills in the episode's number and file."""
        return ()

    def check_signals(self, signals: EpisodeSignals) -> Iterable[Occurrence]:
        """Compare one episode with a typical one. It has at least three frames, and finite actions and states."""
        return ()

    def summarize(self, data: EpisodeData) -> dict[Any, Any]:
        """Return the little that must be kept of one episode, usually `{data.number: value}`."""
        return {}

    def merge(self, summaries: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
        """Combine summaries, of episodes or of whole shards, which come in the order of the episodes."""
        return {key: value for summary in summaries for key, value in summary.items()}

    def check_dataset(self, data: DatasetData, summary: dict[Any, Any]) -> Iterable[Occurrence]:
        """Find faults in one dataset's metadata, or across its episodes."""
        return ()

    def check_corpus(self, data: CorpusData, summary: dict[Any, Any]) -> Iterable[Occurrence]:
        """Find faults across the episodes of all datasets."""
        return ()


def checked_cameras(dataset: Corpus, names: Collection[str] | None) -> list[Camera]:
    return [camera for camera in dataset.cameras if names is None or camera.name in names]


def cause_of(message: str, root: Path) -> str:
    """Turn a reader's error message into the `measured` text of an occurrence."""
    return without_folders(message, root).rstrip(".")


def without_folders(text: str, root: Path) -> str:
    """Make paths relative to the dataset, since a report gets passed on."""
    return text.replace(f"{root}{os.sep}", "").replace(f"{root}/", "").replace(str(root), root.name)
