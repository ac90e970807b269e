"""Cut a corpus into shards, and work on them."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import partial

from demosmith.corpus.base import Corpus
from demosmith.corpus.files import listing
from demosmith.running.job import Job, Result, Results, Shard
from demosmith.running.packing import Packed


def shards_of(lengths: Mapping[int, int], episodes: Iterable[int], frames: int) -> list[list[int]]:
    """Runs of whole episodes, of about `frames` frames each. A short last run joins the one before it."""
    shards: list[list[int]] = []
    size = frames
    for index in episodes:
        if size >= frames:
            shards.append([])
            size = 0
        shards[-1].append(index)
        size += lengths[index]
    if len(shards) > 1 and size < frames / 2:
        shards[-2:] = [shards[-2] + shards[-1]]
    return shards


def regrouped(items: Iterable[Shard], shards: Iterable[Sized]) -> Iterator[list[Shard]]:
    """Group one item an episode in the sizes of the `shards`."""
    source = iter(items)
    return (Packed(itertools.islice(source, len(shard))) for shard in shards)


def fingerprint(corpus: Corpus) -> str:
    """A hash that changes whenever a file of the corpus does, or the way in which it was opened."""
    digest = hashlib.sha256(repr((corpus.fps, corpus.action.columns, corpus.state.columns)).encode())
    digest.update(repr((sorted(corpus.edits.exclude), corpus.edits.trim, corpus.edits.tasks)).encode())
    for part in corpus.parts:
        digest.update(repr((str(part.root), sorted(listing(part.root).items()))).encode())
    return digest.hexdigest()


def run_on(
    job: Job,
    corpus: Corpus,
    work: Callable[[Shard], Result],
    shards: Iterable[Shard],
    label: str,
    count: int | None = None,
) -> Results[Result]:
    """Run `work` on each shard, and add the notes of the workers' readers to those of the corpus."""
    results = job.run(partial(with_notes, corpus, work), shards, label, count)
    return Results(len(results), lambda number: collect_notes(corpus, results.read(number)))


def with_notes(corpus: Corpus, work: Callable[[Shard], Result], shard: Shard) -> tuple[Result, set[str]]:
    return work(shard), set(corpus.notes)


def collect_notes(corpus: Corpus, outcome: tuple[Result, set[str]]) -> Result:
    corpus.notes.update(outcome[1])
    return outcome[0]
