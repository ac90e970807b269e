"""Open the sources of an export, and choose their episodes."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from demosmith.arrays import group_by
from demosmith.corpus import Columns
from demosmith.corpus.combined import part_starts
from demosmith.corpus.edited import edited_parts
from demosmith.corpus.edits_file import beside_plan, read_edits
from demosmith.corpus.places import as_remote
from demosmith.corpus.selection import select_episodes
from demosmith.errors import UsageError, some_of
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.sources.lerobot import open_after_crash, unlisted_notes
from demosmith.exporting.sources.source import Source
from demosmith.retiming.plan import load_plan


def open_sources(request: ExportRequest, columns: Columns) -> list[Source]:
    reshaping, places = request.reshaping, request.datasets
    cameras = partial(reshaping.cameras, names=request.cameras)
    plans = [load_plan(plan, place) for plan, place in zip(itertools.cycle(request.plans), places)]
    corpora = [plan.corpus for plan in plans] or [
        open_after_crash(own, columns, request.fps, cameras) for own in places
    ]
    if request.edits:
        corpora = (
            beside_plan(corpora, request.edits) if plans else edited_parts(corpora, read_edits(request.edits, corpora))
        )
    starts = part_starts(corpora).tolist() if len(corpora) > 1 else [None]
    sources = [
        Source(corpus, place, plan, start, cameras(corpus), reshaping.renaming(corpus))
        for corpus, place, plan, start in zip(corpora, places, plans or itertools.repeat(None), starts, strict=False)
    ]
    _check_distinct(sources)
    return sources


def choose_episodes(sources: Sequence[Source], request: ExportRequest, cameras: list[str], notes: list[str]) -> None:
    """Set each source's `lost` and `episodes`. Those that a plan left out stay out."""
    exclude = [request.exclude]
    if len(request.plans) == 1 < len(sources):
        exclude.append(load_plan(request.plans[0], request.datasets).left_out)
    for source in sources:
        source.lost = source.corpus.lost_with(cameras)
        notes += map(source.note, _loss_notes(source))
    for source in sources:
        notes += map(source.note, unlisted_notes(source.corpus))
    corpora = [source.corpus for source in sources]
    wanted = select_episodes(corpora, request.subset, request.episodes, exclude, cameras)
    unplanned = {
        source.number(index)
        for source in sources
        if source.plan
        for index in source.corpus.lengths.keys() & source.plan.left_out
    }
    if skipped := sorted(unplanned.intersection(wanted)):
        notes.append(f"Episodes left out, as they were from the plan: {some_of(skipped, 20)}.")
    kept = select_episodes(corpora, episodes=wanted, exclude=skipped, cameras=cameras)
    for source in sources:
        indices = source.corpus.lengths
        numbers = indices if source.first_number is None else itertools.count(source.first_number)
        index_of = dict(zip(numbers, indices, strict=False))
        source.episodes = [index_of[number] for number in kept if number in index_of]


def _check_distinct(sources: Sequence[Source]) -> None:
    """Two sources are the same if their first episodes are the same rows of one file, under whatever name."""
    seen: dict[tuple[object, int], int] = {}
    for position, source in enumerate(sources if len(sources) > 1 else (), 1):
        index = next(iter(source.corpus.lengths))
        path = source.corpus.file(index)
        file = path if as_remote(path) or not path.exists() else (path.stat().st_dev, path.stat().st_ino)
        if (first := seen.setdefault((file, index), position)) != position:
            raise UsageError(
                f"sources {first} and {position} are the same dataset, {source.corpus.root}, so its episodes would be "
                "written twice.\nGive it once."
            )


def _loss_notes(source: Source) -> Iterator[str]:
    corpus = source.corpus
    by_cause = group_by(source.lost, lambda index: (source.lost[index], index in corpus.lengths))
    for (cause, is_listed), indices in by_cause.items():
        # An episode that the metadata has lost too has no number in a merge.
        numbers = some_of(map(source.number, indices) if is_listed else indices, 50)
        numbering = "" if is_listed or source.first_number is None else ", by this source's own numbers"
        yield f"Episodes that are lost, and left out{numbering}: {numbers}. The cause: {cause}"
    total = corpus.meta.info.get("total_episodes")
    known = len(source.lost.keys() | corpus.lengths.keys())
    if isinstance(total, int) and total > known:
        yield f"info.json counts {total:,} episodes, but the dataset lists only {known:,}."
