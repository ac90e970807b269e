"""The audit from end to end: a baseline from a sample, then every episode, each dataset, and the whole corpus."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from demosmith.arrays import Ints
from demosmith.auditing.baseline import Baseline, typical_sample
from demosmith.auditing.check import CorpusData, DatasetData, Occurrence, without_folders
from demosmith.auditing.checks import CHECKS, FAULTS
from demosmith.auditing.composition import composition_of
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.findings import findings_of
from demosmith.auditing.result import AuditResult
from demosmith.auditing.scan import Scanner, ScanResult, merged
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels
from demosmith.corpus.shards import run_on, shards_of
from demosmith.corpus.targets import Target
from demosmith.errors import ChannelError
from demosmith.method_fit.rules import Profile
from demosmith.motion.activity import fit_motion_reader
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.rate import fit_rate_metric
from demosmith.running.job import Job

FRAMES_PER_SHARD = 250_000
FILMED_FRAMES_PER_SHARD = 10_000
MAX_TIMED = 300
MAX_KEPT_VALUES = 2_000_000


def audit_corpus(
    corpus: Corpus,
    labels: Labels,
    stated: ChannelsFile,
    profiles: Sequence[Profile],
    target: Target | None,
    job: Job | None,
) -> AuditResult:
    """With no `job`, only the metadata is read."""
    if job and corpus.meta.episodes.lengths.sum() > 2 * FRAMES_PER_SHARD:
        job.warm_up(Scanner.__module__)
    sample = typical_sample(corpus) if job else []
    baseline = Baseline(corpus, sample, stated) if sample else None
    scans = _scan(_scanner(corpus, labels, baseline, sample), job) if job else [ScanResult() for _ in corpus.parts]
    whole = merged(scans)

    indices = corpus.meta.episodes.indices
    labels = replace(labels, tasks=corpus.meta.corrected_tasks(labels.tasks, whole.row_tasks))
    facts = EpisodeFacts(indices, _lengths(corpus, indices, whole), labels, whole.movements)
    occurrences = [*whole.occurrences, *_check_datasets(corpus, scans)]
    data = CorpusData(corpus, facts, whole.row_tasks, baseline, sample, target)
    for check, summary in zip(CHECKS, whole.summaries, strict=True):
        occurrences += check.check_corpus(data, summary)

    channels = baseline.channels if baseline else None
    composition = composition_of(corpus, facts, channels, profiles)
    findings = findings_of(occurrences, FAULTS)
    identity = Identity.of(corpus.parts, reads_rows=job is not None)
    return AuditResult(corpus, job is None, composition, findings, facts, channels, identity, _notes(corpus, labels))


def _scanner(corpus: Corpus, labels: Labels, baseline: Baseline | None, sample: Sequence[Episode]) -> Scanner:
    reader = None
    with suppress(ChannelError):  # nothing moves
        if baseline and baseline.channels:
            reader = fit_motion_reader(fit_rate_metric(baseline.channels, sample, corpus.fps), sample, corpus.fps)
    episodes = corpus.meta.episodes
    values = int(episodes.lengths.sum()) * (len(corpus.action.names) + len(corpus.state.names))
    return Scanner(corpus, baseline, reader, values // MAX_KEPT_VALUES + 1, _timed(episodes.indices, labels))


def _timed(indices: Ints, labels: Labels) -> frozenset[int]:
    """Choose the episodes whose movement is measured. They come in tens, since pace is compared within a task."""
    by_task = indices[np.argsort(labels.tasks.codes, kind="stable")]
    starts = np.linspace(0, max(len(indices) - 10, 0), MAX_TIMED // 10).astype(int)
    return frozenset(index for start in starts for index in by_task[start : start + 10].tolist())


def _scan(scanner: Scanner, job: Job) -> list[ScanResult]:
    """Scan every episode, and return one result for each dataset."""
    corpus = scanner.corpus
    shards = [
        shards_of(corpus.lengths, numbers.tolist(), FILMED_FRAMES_PER_SHARD if dataset.cameras else FRAMES_PER_SHARD)
        for dataset, numbers in _datasets(corpus)
    ]
    results = iter(run_on(job, corpus, scanner, list(chain(*shards)), "Checking"))
    return [merged(list(islice(results, len(dataset_shards)))) for dataset_shards in shards]


def _check_datasets(corpus: Corpus, scans: Sequence[ScanResult]) -> Iterator[Occurrence]:
    for (dataset, numbers), scan in zip(_datasets(corpus), scans, strict=True):
        data = DatasetData(dataset, numbers, _lengths(dataset, numbers, scan), scan.lengths.keys(), scan.occurrences)
        for check, summary in zip(CHECKS, scan.summaries, strict=True):
            for occurrence in check.check_dataset(data, summary):
                if occurrence.episode is None and dataset is not corpus:
                    occurrence = replace(occurrence, measured=f"in {dataset.root.name}, {occurrence.measured}")
                yield occurrence


def _datasets(corpus: Corpus) -> Iterator[tuple[Corpus, Ints]]:
    """Yield each dataset, with the numbers that its episodes have in the corpus."""
    ends = np.cumsum([len(part.meta.episodes) for part in corpus.parts])
    return zip(corpus.parts, np.split(corpus.meta.episodes.indices, ends[:-1]), strict=True)


def _lengths(corpus: Corpus, numbers: Ints, scan: ScanResult) -> Ints:
    lengths = corpus.meta.episodes.lengths.copy()
    lengths[np.searchsorted(numbers, list(scan.lengths))] = list(scan.lengths.values())
    return lengths


def _notes(corpus: Corpus, labels: Labels) -> list[str]:
    corpus.gather_notes()
    notes = sorted(corpus.notes)
    for part in corpus.parts:
        notes = [without_folders(note, part.root) for note in notes]
    return [*notes, *labels.notes]
