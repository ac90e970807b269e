"""The audit from end to end: a baseline from a sample, then every episode, each dataset, and the whole corpus."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import chain, islice
from pathlib import Path

import numpy as np

from demosmith.arrays import Ints
from demosmith.auditing.baseline import Baseline, typical_sample
from demosmith.auditing.check import CorpusData, DatasetData, Occurrence, checked_cameras, without_folders
from demosmith.auditing.checks import CHECKS, FAULTS
from demosmith.auditing.composition import composition_of
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.findings import findings_of, unexplained, with_commands
from demosmith.auditing.merging import Typical, merges_of
from demosmith.auditing.mixed import MixedAudit
from demosmith.auditing.remedies import Commands
from demosmith.auditing.result import AuditResult
from demosmith.auditing.scan import Scanner, ScanResult, merged
from demosmith.auditing.takes.coverage import coverage_of
from demosmith.auditing.takes.peers import peers_of
from demosmith.auditing.takes.watch import CERTAIN, Reason, watch_list
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels, read_labels
from demosmith.corpus.mixture import Mixture
from demosmith.corpus.selection import by_source
from demosmith.corpus.shards import run_on, shards_of
from demosmith.corpus.sources import Sources, comparable_groups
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


@dataclass(frozen=True)
class AuditRequest:
    """`cameras` names those to check, or is None for all. `commands` gives those for one corpus."""

    stated: ChannelsFile
    profiles: Sequence[Profile]
    target: Target | None
    cameras: frozenset[str] | None
    commands: Callable[[Corpus], Commands]


def audit_sources(
    sources: Sources, labels: str | Path | None, request: AuditRequest, job: Job | None
) -> AuditResult | MixedAudit:
    """With no `job`, only the metadata is read."""
    corpus = sources.corpus
    audits = [_audit_corpus(group, read_labels(group, labels), request, job) for group in comparable_groups(corpus)]
    samples = [typical_sample(part) if job and len(corpus.parts) > 1 else [] for part in corpus.parts]
    typical = [Typical.of([episode.actions for episode in sample]) if sample else None for sample in samples]
    merges = list(merges_of(corpus.parts, typical, _changes(audits), request.commands))
    if isinstance(corpus, Mixture):
        return MixedAudit(corpus, job is None, audits, merges, sources.skipped, Identity.of(corpus.parts, bool(job)))
    return replace(audits[0], merges=merges, skipped=sources.skipped)


def _changes(audits: Sequence[AuditResult]) -> dict[Corpus, list[str]]:
    """Each source → the ids of the changes between sessions that set most of it apart."""
    changes: dict[Corpus, list[str]] = {}
    for audit in audits:
        for finding in (finding for finding in audit.findings if finding.others):
            for part, own in zip(audit.corpus.parts, by_source(audit.corpus.parts, finding.episodes), strict=True):
                if 2 * len(own) > len(part.meta.episodes):
                    changes.setdefault(part, []).append(finding.id)
    return changes


def _audit_corpus(corpus: Corpus, labels: Labels, request: AuditRequest, job: Job | None) -> AuditResult:
    if job:
        shards = int(corpus.meta.episodes.lengths.sum()) // FRAMES_PER_SHARD
        job.warm_up(partial(import_module, Scanner.__module__), shards)
    sample = typical_sample(corpus) if job else []
    baseline = Baseline(corpus, sample, request.stated) if sample else None
    scanner = _scanner(corpus, labels, baseline, sample, request.cameras)
    scans = _scan(scanner, job) if job else [ScanResult() for _ in corpus.parts]
    whole = merged(scans)

    indices = corpus.meta.episodes.indices
    labels = replace(labels, tasks=corpus.meta.corrected_tasks(labels.tasks, whole.row_tasks))
    counted = {number: length for number, length in whole.lengths.items() if number not in corpus.edits.trim}
    facts = EpisodeFacts(indices, _lengths(corpus, indices, counted), labels, whole.movements)
    occurrences = [*whole.occurrences, *_check_datasets(corpus, scans, request.cameras)]
    peers = list(peers_of(facts, whole.sketches))
    data = CorpusData(corpus, facts, whole.row_tasks, baseline, sample, request.target, peers, request.cameras)
    for check, summary in zip(CHECKS, whole.summaries, strict=True):
        occurrences += check.check_corpus(data, summary)
    occurrences = unexplained([own for own in occurrences if own.episode not in corpus.edits.exclude])
    facts = facts.without(corpus.edits.exclude) if corpus.edits.exclude else facts
    commands = request.commands(corpus)
    findings = with_commands(
        findings_of(occurrences, FAULTS, facts, list(whole.sketches or whole.lengths)), commands, facts
    )

    channels = baseline.channels if baseline else None
    body = baseline.body if baseline else None
    # What is spoilt, or in the smaller of two groups, would only stand out for that.
    apart = {
        index for f in findings if f.spoils or (f.fault.convention and f.severity != "note") for index in f.episodes
    }
    if apart:
        peers = list(peers_of(facts, {number: own for number, own in whole.sketches.items() if number not in apart}))
    return AuditResult(
        corpus,
        job is None,
        composition_of(corpus, facts, channels, request.profiles),
        findings,
        watch_list(peers, body, list(_found_reasons(occurrences)), len(facts.indices)) if body else [],
        list(coverage_of(peers, body)) if body else [],
        facts,
        channels,
        Identity.of(corpus.parts, reads_rows=job is not None),
        _notes(corpus, labels),
        commands,
        occurrences,
        whole.sketches,
    )


def _found_reasons(occurrences: Sequence[Occurrence]) -> Iterator[Reason]:
    watched = {(o.episode, o.fault): o for o in reversed(occurrences) if o.fault.watched}
    for (episode, fault), occurrence in sorted(watched.items(), key=lambda item: item[0][0] or 0):
        if episode is not None:
            frames = (occurrence.ranges or [range(1)])[0]
            yield Reason(episode, fault.id, fault.title[0].lower() + fault.title[1:], frames, CERTAIN)


def _scanner(
    corpus: Corpus, labels: Labels, baseline: Baseline | None, sample: Sequence[Episode], cameras: frozenset[str] | None
) -> Scanner:
    reader = None
    with suppress(ChannelError):  # nothing moves
        if baseline and baseline.channels:
            reader = fit_motion_reader(fit_rate_metric(baseline.channels, sample, corpus.fps), sample, corpus.fps)
    episodes = corpus.meta.episodes
    values = int(episodes.lengths.sum()) * (len(corpus.action.names) + len(corpus.state.names))
    return Scanner(corpus, baseline, reader, values // MAX_KEPT_VALUES + 1, _timed(episodes.indices, labels), cameras)


def _timed(indices: Ints, labels: Labels) -> frozenset[int]:
    """Choose the episodes whose movement is measured. They come in tens, since pace is compared within a task."""
    by_task = indices[np.argsort(labels.tasks.codes, kind="stable")]
    starts = np.linspace(0, max(len(indices) - 10, 0), MAX_TIMED // 10).astype(int)
    return frozenset(index for start in starts for index in by_task[start : start + 10].tolist())


def _scan(scanner: Scanner, job: Job) -> list[ScanResult]:
    """Scan every episode, and return one result for each dataset."""
    corpus = scanner.corpus
    shards = [
        shards_of(
            corpus.lengths,
            [number for number in numbers.tolist() if number not in corpus.edits.exclude],
            FILMED_FRAMES_PER_SHARD if checked_cameras(dataset, scanner.cameras) else FRAMES_PER_SHARD,
        )
        for dataset, numbers in _datasets(corpus)
    ]
    results = iter(run_on(job, corpus, scanner, list(chain(*shards)), "Checking"))
    return [merged(list(islice(results, len(dataset_shards)))) for dataset_shards in shards]


def _check_datasets(
    corpus: Corpus, scans: Sequence[ScanResult], cameras: frozenset[str] | None
) -> Iterator[Occurrence]:
    for at, ((dataset, numbers), scan) in enumerate(zip(_datasets(corpus), scans, strict=True)):
        lengths = _lengths(dataset.recorded, numbers, scan.lengths)
        data = DatasetData(
            dataset.recorded, numbers, lengths, scan.lengths.keys(), scan.occurrences, checked_cameras(dataset, cameras)
        )
        for check, summary in zip(CHECKS, scan.summaries, strict=True):
            for occurrence in check.check_dataset(data, summary):
                if occurrence.episode is None and dataset is not corpus:
                    occurrence = replace(
                        occurrence, measured=f"in {dataset.root.name}, {occurrence.measured}", source=at
                    )
                yield occurrence


def _datasets(corpus: Corpus) -> Iterator[tuple[Corpus, Ints]]:
    """Yield each dataset, with the numbers that its episodes have in the corpus."""
    ends = np.cumsum([len(part.meta.episodes) for part in corpus.parts])
    return zip(corpus.parts, np.split(corpus.meta.episodes.indices, ends[:-1]), strict=True)


def _lengths(corpus: Corpus, numbers: Ints, counted: Mapping[int, int]) -> Ints:
    lengths = corpus.meta.episodes.lengths.copy()
    lengths[np.searchsorted(numbers, list(counted))] = list(counted.values())
    return lengths


def _notes(corpus: Corpus, labels: Labels) -> list[str]:
    corpus.gather_notes()
    notes = sorted(corpus.notes)
    for part in corpus.parts:
        notes = [without_folders(note, part.root) for note in notes]
    return [*notes, *labels.notes]
