"""Read each episode of a shard once, and give it to every check."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from demosmith.auditing.baseline import Baseline, is_finite
from demosmith.auditing.check import EpisodeData, Occurrence, cause_of, checked_cameras
from demosmith.auditing.checks import CHECKS
from demosmith.auditing.checks.files import UNREADABLE
from demosmith.auditing.facts import Movement, movement_of
from demosmith.auditing.signals import EpisodeSignals
from demosmith.auditing.takes.sketch import Sketch, sketch_of
from demosmith.auditing.thumbnails import thumbnails_of
from demosmith.corpus import BOOKKEEPING, Corpus, column_values, numeric_columns, reading_episode
from demosmith.corpus.files import file_name
from demosmith.errors import DatasetError, MalformedError
from demosmith.motion.activity import MotionReader

SHORTEST_SKETCHED = 5  # frames


@dataclass
class ScanResult:
    """What some episodes showed. `summaries` has one entry for each of the `CHECKS`."""

    occurrences: list[Occurrence] = field(default_factory=list)
    lengths: dict[int, int] = field(default_factory=dict)
    row_tasks: dict[int, str] = field(default_factory=dict)
    movements: dict[int, Movement] = field(default_factory=dict)
    sketches: dict[int, Sketch] = field(default_factory=dict)
    summaries: list[dict[Any, Any]] = field(default_factory=lambda: [{} for _ in CHECKS])


def merged(results: Sequence[ScanResult]) -> ScanResult:
    total = ScanResult()
    for result in results:
        total.occurrences += result.occurrences
        total.lengths |= result.lengths
        total.row_tasks |= result.row_tasks
        total.movements |= result.movements
        total.sketches |= result.sketches
    total.summaries = [check.merge([result.summaries[i] for result in results]) for i, check in enumerate(CHECKS)]
    return total


@dataclass(frozen=True)
class Scanner:
    """One row in `row_stride` is kept for statistics. The `timed` episodes have their movement measured.

    Only the named `cameras` are checked, or all.
    """

    corpus: Corpus
    baseline: Baseline | None
    motion_reader: MotionReader | None
    row_stride: int
    timed: frozenset[int]
    cameras: Collection[str] | None

    def __call__(self, numbers: Sequence[int]) -> ScanResult:
        result = merged([self._scan(number) for number in numbers])
        self.corpus.gather_notes()
        return result

    def _scan(self, number: int) -> ScanResult:
        dataset, index = self.corpus.locate(number)  # a corpus may join several datasets, each indexed from 0
        try:
            stored = self._read(number, dataset.recorded, index)
            data = self._read(number, dataset, index) if index in dataset.edits.trim else stored
        except DatasetError as error:
            result = ScanResult([Occurrence(UNREADABLE, cause_of(error.cause, dataset.root))])
        else:
            result = self._check(stored, data if data is stored else replace(data, occurrences=stored.occurrences))
        file = file_name(dataset, dataset.file(index)) if result.occurrences else ""
        result.occurrences = [replace(o, episode=number, file=o.file or file) for o in result.occurrences]
        return result

    def _check(self, stored: EpisodeData, data: EpisodeData) -> ScanResult:
        episode = data.episode
        for check in CHECKS:
            data.occurrences.extend(check.check_episode(stored if check.of_files else data))
            if data.signals and len(episode) > 2:
                data.occurrences.extend(check.check_signals(data.signals))
        summaries = [check.summarize(stored if check.of_files else data) for check in CHECKS]
        result = ScanResult(data.occurrences, {data.number: len(stored.episode)}, summaries=summaries)
        task = stored.episode.task
        if task != stored.dataset.meta.task_of(episode.index) and data.number not in self.corpus.edits.tasks:
            result.row_tasks[data.number] = task
        if data.sketch and data.usable_for_statistics:
            result.sketches[data.number] = data.sketch
        if self.motion_reader and data.number in self.timed and data.usable_for_statistics and len(episode) > 2:
            result.movements[data.number] = movement_of(episode, self.motion_reader)
        return result

    def _read(self, number: int, dataset: Corpus, index: int) -> EpisodeData:
        keys = [*numeric_columns(dataset.meta), *BOOKKEEPING]
        rows = dataset.table(index, [*keys, *dataset.episode_columns])
        episode = dataset.episode_from(index, rows)
        with reading_episode(dataset.file(index), index):
            columns = {key: column_values(rows[key]) for key in rows.column_names if key in keys}
            if texts := [key for key in BOOKKEEPING if key in columns and columns[key].dtype == object]:
                raise MalformedError(f"its column {texts[0]} does not hold numbers")
        # The prime varies the first row, so that the sample does not favour the episodes' starts.
        sampled_rows = slice(number * 7919 % self.row_stride, None, self.row_stride)
        finite = is_finite(episode)
        signals = EpisodeSignals(episode, self.baseline) if self.baseline and finite else None
        body = self.baseline.body if self.baseline else None
        sketch = sketch_of(episode, body) if body and finite and len(episode) >= SHORTEST_SKETCHED else None
        data = EpisodeData(number, dataset, episode, finite, columns, sampled_rows, self.baseline, signals, sketch)
        for camera in (camera for camera in checked_cameras(dataset, self.cameras) if camera.present):
            try:
                data.clips[camera.name] = clip = dataset.clip(index, camera.name)
                thumbnails = thumbnails_of(dataset, episode, camera.name, clip)
            except DatasetError as error:
                data.clip_errors[camera.name] = error
            else:
                data.thumbnails.update({} if camera.depth else {camera.name: thumbnails})
        return data
