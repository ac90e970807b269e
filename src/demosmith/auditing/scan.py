"""Run every check on the episodes of one shard, and sum up what must be compared between shards."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from demosmith.auditing.cameras import Stillness, check_clip, look
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom, cause_of
from demosmith.auditing.movement import Movement, movement_of
from demosmith.auditing.normalisation import Spread
from demosmith.auditing.norms import Norms
from demosmith.auditing.rows import Values, check_rows, dropped_frames
from demosmith.auditing.signals import SignalChecks
from demosmith.corpus import Camera, Corpus, Episode
from demosmith.corpus.columns import column_values
from demosmith.corpus.features import BOOKKEEPING
from demosmith.corpus.files import file_name
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.vectors import numeric_columns
from demosmith.errors import DatasetError, FrameCountError, MalformedError, OffsetError
from demosmith.motion.activity import MotionReader

# Such episodes would distort the corpus's statistics and its figures of motion.
_DISTORTING = (Fault.NOT_FINITE, Fault.OTHER_UNITS)


@dataclass
class Scanned:
    """By episode: the `rows` counted, their first `index`, a hash, and `tasks` that are not the listed ones.

    `spreads` are of the action and the state. `judged` counts, by camera, the episodes that could show it to be dead.
    """

    symptoms: list[Symptom] = field(default_factory=list)
    rows: dict[int, int] = field(default_factory=dict)
    first_index: dict[int, int] = field(default_factory=dict)
    hashes: dict[int, bytes] = field(default_factory=dict)
    tasks: dict[int, str] = field(default_factory=dict)
    task_ids: dict[int, str] = field(default_factory=dict)
    judged: Counter[str] = field(default_factory=Counter)
    movements: dict[int, Movement] = field(default_factory=dict)
    stillness: list[Stillness] = field(default_factory=list)
    spreads: list[tuple[Spread, Spread]] = field(default_factory=list)

    def add(self, other: "Scanned") -> None:
        self.symptoms += other.symptoms
        self.rows |= other.rows
        self.first_index |= other.first_index
        self.hashes |= other.hashes
        self.tasks |= other.tasks
        self.task_ids |= other.task_ids
        self.judged += other.judged
        self.movements |= other.movements
        self.stillness += other.stillness
        self.spreads += other.spreads

    def merged_spreads(self) -> tuple[Spread, Spread]:
        actions, states = zip(*self.spreads, strict=True)
        return Spread.merged(actions), Spread.merged(states)


@dataclass(frozen=True)
class Scanner:
    """One row in `row_stride` is kept for statistics. The `timed` episodes have their movement measured."""

    corpus: Corpus
    norms: Norms | None
    motions: MotionReader | None
    row_stride: int
    timed: frozenset[int]

    def __call__(self, indices: Sequence[int]) -> Scanned:
        found = Scanned()
        for index in indices:
            part, own = self.corpus.locate(index)
            try:
                episode, values = _read(part, own)
            except DatasetError as error:
                found.symptoms += _placed([_unreadable(error, part)], index, part, part.file(own))
                continue
            self._scan_rows(index, part, episode, values, found)
            for camera in (camera for camera in part.cameras if camera.present):
                self._scan_camera(index, part, episode, camera, found)
        self.corpus.gather_notes()
        found.spreads = [found.merged_spreads()] if found.spreads else []
        return found

    @cached_property
    def _signals(self) -> SignalChecks | None:
        return SignalChecks(self.norms, self.corpus.action.names, self.corpus.state.names) if self.norms else None

    def _scan_rows(self, index: int, part: Corpus, episode: Episode, values: Values, found: Scanned) -> None:
        own = episode.index
        symptoms = [*check_rows(part, own, values), *_annotation_ranges(part, own, len(episode))]
        symptoms += dropped_frames(episode, part.fps)
        if episode.task_id:
            found.task_ids[index] = episode.task_id
        if episode.task != part.meta.task_of(own):
            found.tasks[index] = episode.task
        found.rows[index] = len(episode)
        if "index" in values:
            found.first_index[index] = int(np.nan_to_num(values["index"][0, 0]))
        vectors = episode.actions, episode.states
        if all(np.isfinite(vector).all() for vector in vectors):
            found.hashes[index] = hashlib.sha256(np.hstack(vectors, dtype=np.float32).tobytes("F")).digest()[:16]
            symptoms += self._signals.check(episode) if self._signals and len(episode) > 2 else ()
            if not any(symptom.fault in _DISTORTING for symptom in symptoms):
                taken = slice(index * 7919 % self.row_stride, None, self.row_stride)
                actions, states = (Spread(v[taken].copy(), v.min(axis=0), v.max(axis=0)) for v in vectors)
                found.spreads.append((actions, states))
                if self.motions and index in self.timed and len(episode) > 2:
                    found.movements[index] = movement_of(episode, self.motions)
        found.symptoms += _placed(symptoms, index, part, part.file(own))

    def _scan_camera(self, index: int, part: Corpus, episode: Episode, camera: Camera, found: Scanned) -> None:
        own = episode.index
        stillness = None
        symptoms: list[Symptom] = []
        moves = partial(self._signals.moves_between, episode) if self._signals else lambda frames: frames[1:] < 0
        try:
            if clip := part.clip(own, camera.name):
                symptoms += check_clip(part, own, camera.name, clip)
            seen, stillness = look(part, own, camera, clip, len(episode), moves)
            symptoms += seen
            found.judged[camera.name] += bool(seen or stillness)
        except FrameCountError as error:
            symptoms.append(
                Symptom(
                    Fault.VIDEO_OFFSETS if isinstance(error, OffsetError) else Fault.VIDEO_LENGTH, _cause(error, part)
                )
            )
        except DatasetError as error:
            symptoms.append(_unreadable(error, part))
        place = partial(_placed, index=index, part=part, path=part.video_file(own, camera.name) or part.file(own))
        found.symptoms += place(replace(symptom, subject=camera.name) for symptom in symptoms)
        if stillness:
            (symptom,) = place([replace(stillness.symptom, subject=camera.name)])
            found.stillness.append(replace(stillness, symptom=symptom))


def _read(part: Corpus, index: int) -> tuple[Episode, Values]:
    keys = [*numeric_columns(part.meta), *BOOKKEEPING]
    rows = part.table(index, [*keys, *part.episode_columns])
    episode = part.episode_from(index, rows)
    with reading_episode(part.file(index), index):
        values = {key: column_values(rows[key]) for key in rows.column_names if key in keys}
        if texts := [key for key in BOOKKEEPING if key in values and values[key].dtype == object]:
            raise MalformedError(f"its column {texts[0]} does not hold numbers")
    # Channel by channel in memory, since every check runs along time.
    return replace(
        episode, actions=np.asfortranarray(episode.actions), states=np.asfortranarray(episode.states)
    ), values


def _annotation_ranges(corpus: Corpus, index: int, rows: int) -> Iterator[Symptom]:
    try:
        segments = corpus.segments(index)
    except DatasetError as error:
        yield Symptom(Fault.ANNOTATION_RANGES, _cause(error, corpus))
        return
    # Some annotators count the last frame in, and some start from 1.
    if wrong := [segment for segment in segments if not 0 <= segment.start < segment.stop <= rows + 1]:
        measured = f"{wrong[0].skill!r} runs from frame {wrong[0].start} to {wrong[0].stop}, of {rows}"
        yield Symptom(Fault.ANNOTATION_RANGES, measured + (f", and {len(wrong) - 1} more are off" if wrong[1:] else ""))


def _placed(symptoms: Iterable[Symptom], index: int, part: Corpus, path: Path) -> list[Symptom]:
    return [replace(symptom, episode=index, file=file_name(part, path)) for symptom in symptoms]


def _unreadable(error: DatasetError, corpus: Corpus) -> Symptom:
    return Symptom(Fault.UNREADABLE, _cause(error, corpus))


def _cause(error: DatasetError, corpus: Corpus) -> str:
    return cause_of(error.cause, corpus.root)
