"""Whether a LeRobot dataset's metadata can be read, and agrees with itself."""

import re
from collections.abc import Iterator

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.check import Check, CorpusData, DatasetData, Fault, Occurrence, cause_of
from demosmith.auditing.remedies import EXPORT, Remedy, Step
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.errors import counted, some_of

_REBUILD = Remedy("Write a copy, with what the rows prove rebuilt:", Step.REPAIR)
_SAVE = Remedy("Save the rest:", Step.REPAIR)
DAMAGED_METADATA = Fault("damaged-metadata", "error", "Metadata cannot be read", _REBUILD)
LOST_EPISODES = Fault("lost-episodes", "error", "Episodes are lost, as when a recorder crashes", _SAVE, spoils=True)
WRONG_TOTALS = Fault("wrong-totals", "error", "The stated totals are not those of the episodes", EXPORT)
STALE_COUNTS = Fault("stale-counts", "note", "Counts that loaders do not rely on are wrong", EXPORT)
NUMBERING = Fault("numbering", "warning", "Episodes are not numbered from 0 without gaps, as lerobot assumes", EXPORT)
ROW_RANGES = Fault("row-ranges", "error", "Row ranges in the metadata are wrong", EXPORT, explains=("wrong-indices",))
INFO = "meta/info.json"


class MetadataCheck(Check):
    faults = DAMAGED_METADATA, LOST_EPISODES, WRONG_TOTALS, STALE_COUNTS, NUMBERING, ROW_RANGES
    of_files = True

    def check_dataset(self, data: DatasetData, summary: object) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata):
            return
        for path, problem in meta.damage.items():
            file = path.relative_to(meta.root).as_posix()
            yield Occurrence(DAMAGED_METADATA, cause_of(problem, meta.root), file=file)
        if not (meta.damage or meta.repairs.lost):
            yield from _totals(meta, data)
        if meta.joined:
            yield from _row_ranges(meta, data)

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        for dataset in data.corpus.parts:
            lost = dataset.meta.repairs.lost if isinstance(dataset.meta, Metadata) else {}
            causes = {index: cause_of(cause, dataset.root) for index, cause in lost.items()}
            if dataset is data.corpus:
                yield from (Occurrence(LOST_EPISODES, cause, index) for index, cause in causes.items())
            elif causes:  # a corpus of several datasets has no numbers for them
                first = next(iter(causes.values()))
                yield Occurrence(LOST_EPISODES, f"{dataset.root.name} lost {counted(len(lost), 'episode')}: {first}")


def _totals(meta: Metadata, data: DatasetData) -> Iterator[Occurrence]:
    indices = meta.episodes.indices
    count = len(meta.episodes)
    for name, fault, accepted in (
        ("total_episodes", WRONG_TOTALS, [count]),
        ("total_frames", WRONG_TOTALS, [data.lengths.sum(), meta.episodes.lengths.sum()]),
        ("total_tasks", STALE_COUNTS, [len(meta.tasks)]),
        ("total_videos", STALE_COUNTS, [count * len(meta.keys_of("video"))]),
    ):
        if name in meta.info and meta.info[name] not in accepted:
            yield Occurrence(fault, f"{name} is {meta.info[name]}, not {accepted[0]}", file=INFO)
    splits = meta.info.get("splits")
    for name, span in splits.items() if isinstance(splits, dict) else ():
        if (match := re.fullmatch(r"\d+:(\d{1,18})", str(span))) and int(match[1]) > indices[-1] + 1:
            yield Occurrence(STALE_COUNTS, f"the split {name} is {span}, of {count} episodes", file=INFO)
    if len(gaps := np.flatnonzero(np.diff(indices, prepend=-1) != 1)):
        yield Occurrence(NUMBERING, f"there is a gap before {some_of(indices[gaps])}")


def _row_ranges(meta: Metadata, data: DatasetData) -> Iterator[Occurrence]:
    starts = listed_numbers(meta, "dataset_from_index")
    stops = listed_numbers(meta, "dataset_to_index")
    # A start may agree with any of three kinds of length, so that one wrong length does not blame all later episodes.
    candidates = np.array([data.lengths, meta.episodes.lengths, stops - starts])
    placed = (starts == candidates.cumsum(axis=1) - candidates).any(axis=0) | bool(meta.damage or meta.repairs.lost)
    wrong = ~placed | (stops - starts != meta.episodes.lengths)
    for row in np.flatnonzero(wrong & ~np.isnan(stops - starts)).tolist():
        start = np.sum(data.lengths[:row]) if row < 10_000 else starts[row]
        measured = f"its range is {starts[row]:.0f} to {stops[row]:.0f}, for {data.lengths[row]} rows from {start:.0f}"
        yield Occurrence(ROW_RANGES, measured, int(data.numbers[row]), file="meta/episodes")


def listed_numbers(meta: Metadata, name: str) -> Floats:
    """Return a column of the list of episodes, with NaN where it states nothing."""
    if name not in meta.episodes.names:
        return np.full(len(meta.episodes), np.nan)
    return meta.episodes.column(name).to_numpy().astype(float)
