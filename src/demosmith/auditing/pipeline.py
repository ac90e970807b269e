"""The audit from end to end: the files, a sample, every episode, and then the corpus as a whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from demosmith.arrays import Ints
from demosmith.auditing.bookkeeping import check_bookkeeping
from demosmith.auditing.cameras import frozen, with_dead_cameras
from demosmith.auditing.composition import composition_of, short_episodes
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom, cause_of, findings_of, without_folders
from demosmith.auditing.inventory import check_files
from demosmith.auditing.normalisation import check_presence, check_spread, check_stored
from demosmith.auditing.norms import Norms, learn_norms, sample_of
from demosmith.auditing.result import AuditResult, EpisodeFacts
from demosmith.auditing.scan import Scanned, Scanner
from demosmith.auditing.shared_texts import shared_texts
from demosmith.auditing.success import failed_episodes
from demosmith.corpus import Corpus
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.shards import cut, run_on
from demosmith.errors import ChannelError, counted
from demosmith.method_fit.rules import Profile
from demosmith.motion.activity import fit_motion_reader
from demosmith.motion.channels import Channel, Kind
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.rate import fit_rate_metric
from demosmith.running.job import Job

FRAMES_PER_SHARD = 250_000
FILMED_FRAMES_PER_SHARD = 10_000
MAX_TIMED = 300
MAX_KEPT_VALUES = 2_000_000
_GONE = (Fault.MISSING_FILE, Fault.POINTER_FILE)


def audit_corpus(
    corpus: Corpus, labels: Labels, stated: ChannelsFile, profiles: Sequence[Profile], job: Job | None
) -> AuditResult:
    """With no `job`, only the metadata is read."""
    symptoms = [s for part, numbers in _numbered(corpus) for s in _renumbered(check_files(part), corpus, part, numbers)]
    norms, scans = _scan(corpus, labels, stated, job, symptoms) if job else (None, {})
    whole = Scanned()
    for part, numbers in _numbered(corpus):
        scanned = scans.get(part.root, Scanned())
        symptoms += _renumbered(_check_part(part, numbers, scanned), corpus, part, numbers)
        symptoms += _renumbered(failed_episodes(part, job), corpus, part, numbers)
        symptoms += _lost(corpus, part)
        scanned.symptoms = with_dead_cameras([*scanned.symptoms, *frozen(scanned.stillness)], scanned.judged)
        whole.add(scanned)
    symptoms = _reconciled(symptoms, whole) + list(_check_whole(corpus, whole, norms))
    labels = replace(labels, tasks=corpus.meta.corrected_tasks(labels.tasks, whole.tasks))
    lengths = _lengths(corpus, corpus.meta.episodes.indices, whole)
    facts = EpisodeFacts(corpus.meta.episodes.indices, lengths, labels, whole.movements)
    symptoms += short_episodes(facts, corpus.fps)
    symptoms += shared_texts(facts, whole.task_ids)
    symptoms += (
        Symptom(Fault.NO_LANGUAGE, "its task is empty", index)
        for index in facts.indices[
            corpus.meta.corrected_tasks(corpus.meta.episode_tasks, whole.tasks).codes < 0
        ].tolist()
    )
    channels = norms.channels if norms else None
    composition = composition_of(corpus, facts, channels, profiles)
    identity = Identity.of(corpus.parts, reads_rows=job is not None)
    return AuditResult(
        corpus,
        job is None,
        composition,
        findings_of(symptoms),
        facts,
        channels,
        identity,
        [*_notes(corpus), *labels.notes],
    )


def _notes(corpus: Corpus) -> list[str]:
    corpus.gather_notes()
    notes = sorted(corpus.notes)
    for part in corpus.parts:
        notes = [without_folders(note, part.root) for note in notes]
    return notes


def _lost(corpus: Corpus, part: Corpus) -> Iterator[Symptom]:
    """Episodes that are gone with their lines. A corpus of several datasets has no numbers for them."""
    lost = part.meta.repairs.lost if isinstance(part.meta, Metadata) else {}
    if part is corpus:
        yield from (Symptom(Fault.LOST_EPISODES, cause_of(cause, part.root), index) for index, cause in lost.items())
    elif lost:
        cause = cause_of(next(iter(lost.values())), part.root)
        yield Symptom(Fault.LOST_EPISODES, f"{part.root.name} lost {counted(len(lost), 'episode')}: {cause}")


def _scan(
    corpus: Corpus, labels: Labels, stated: ChannelsFile, job: Job, symptoms: list[Symptom]
) -> tuple[Norms | None, dict[object, Scanned]]:
    """What was found in each part of the corpus."""
    norms = motions = None
    if corpus.meta.episodes.lengths.sum() > 2 * FRAMES_PER_SHARD:
        job.warm_up(Scanner.__module__)
    if sample := sample_of(corpus):
        norms, sample, oddities = learn_norms(corpus, sample, stated)
        symptoms += oddities
        with suppress(ChannelError):  # nothing moves
            if norms.channels:
                motions = fit_motion_reader(fit_rate_metric(norms.channels, sample, corpus.fps), sample, corpus.fps)
    episodes = corpus.meta.episodes
    values = int(episodes.lengths.sum()) * (len(corpus.action.names) + len(corpus.state.names))
    scanner = Scanner(corpus, norms, motions, values // MAX_KEPT_VALUES + 1, _timed(episodes.indices, labels))
    shards = [
        (part.root, shard)
        for part, numbers in _numbered(corpus)
        for shard in cut(
            corpus.lengths, numbers.tolist(), FILMED_FRAMES_PER_SHARD if part.cameras else FRAMES_PER_SHARD
        )
    ]
    scans: dict[object, Scanned] = {}
    for (root, _), scanned in zip(
        shards, run_on(job, corpus, scanner, [own for _, own in shards], "Checking"), strict=True
    ):
        scans.setdefault(root, Scanned()).add(scanned)
    return norms, scans


def _timed(indices: Ints, labels: Labels) -> frozenset[int]:
    """Runs of ten within a task, since pace is compared between the episodes of one."""
    by_task = indices[np.argsort(labels.tasks.codes, kind="stable")]
    starts = np.linspace(0, max(len(indices) - 10, 0), MAX_TIMED // 10).astype(int)
    return frozenset(index for start in starts for index in by_task[start : start + 10].tolist())


def _check_part(part: Corpus, numbers: Ints, scanned: Scanned) -> Iterator[Symptom]:
    if not isinstance(meta := part.meta, Metadata):
        return
    rows = _lengths(part, numbers, scanned)
    yield from check_bookkeeping(meta, rows)
    yield from check_presence(meta)
    if not meta.joined and meta.episodes.indices[-1] == len(rows) - 1:
        starts = np.array([np.cumsum(lengths) - lengths for lengths in (rows, meta.episodes.lengths)]).T.tolist()
        for own, (number, right) in enumerate(zip(numbers.tolist(), starts, strict=True)):
            if (first := scanned.first_index.get(number, right[0])) not in right:
                yield Symptom(Fault.WRONG_INDICES, f"row 0 has the index {first}, not {right[0]}", own, "index")
    # Statistics of all the episodes cannot be held against some of them.
    if scanned.spreads and len(scanned.hashes) == len(numbers) and not _shows(scanned, Fault.OTHER_UNITS):
        yield from check_stored(part, scanned.merged_spreads())


def _check_whole(corpus: Corpus, whole: Scanned, norms: Norms | None) -> Iterator[Symptom]:
    firsts: dict[bytes, int] = {}
    for index, digest in whole.hashes.items():
        if firsts.setdefault(digest, index) != index:
            yield Symptom(Fault.DUPLICATE, f"its actions and states are those of episode {firsts[digest]}", index)
    if whole.spreads and norms:
        for role, spread in zip(("action", "state"), whole.merged_spreads(), strict=True):
            unknown = [Channel(name, Kind.UNKNOWN) for name in getattr(corpus, role).names]
            if unknown and len(spread.rows):
                yield from check_spread(role, getattr(norms.channels, role, unknown), spread)


def _reconciled(listed: Sequence[Symptom], whole: Scanned) -> list[Symptom]:
    """A file that is gone is not also unreadable, and rows that turned up elsewhere are not gone or unlisted."""
    gone = {(s.episode, s.subject) for s in listed if s.fault in _GONE}
    return [
        *(s for s in whole.symptoms if s.fault is not Fault.UNREADABLE or (s.episode, s.subject) not in gone),
        *(
            s
            for s in listed
            if not (s.fault in _GONE and not s.subject and s.episode in whole.rows)
            and not (s.fault is Fault.UNLISTED_DATA and _shows(whole, Fault.WRONG_FILE))
        ),
    ]


def _shows(scanned: Scanned, fault: Fault) -> bool:
    return any(symptom.fault is fault for symptom in scanned.symptoms)


def _lengths(part: Corpus, numbers: Ints, scanned: Scanned) -> Ints:
    lengths = part.meta.episodes.lengths.copy()
    lengths[np.searchsorted(numbers, list(scanned.rows))] = list(scanned.rows.values())
    return lengths


def _numbered(corpus: Corpus) -> Iterator[tuple[Corpus, Ints]]:
    """Each part, and the numbers that its episodes have in the corpus."""
    ends = np.cumsum([len(part.meta.episodes) for part in corpus.parts])
    return zip(corpus.parts, np.split(corpus.meta.episodes.indices, ends[:-1]), strict=True)


def _renumbered(symptoms: Iterable[Symptom], corpus: Corpus, part: Corpus, numbers: Ints) -> Iterator[Symptom]:
    for symptom in symptoms:
        if symptom.episode is not None:
            yield replace(symptom, episode=int(numbers[part.meta.episodes.row_of(symptom.episode)]))
        else:
            yield symptom if part is corpus else replace(symptom, measured=f"in {part.root.name}, {symptom.measured}")
