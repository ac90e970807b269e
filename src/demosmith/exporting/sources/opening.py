"""Open the sources of an export, and choose their episodes."""

import itertools
from collections.abc import Iterator, Sequence

from demosmith.arrays import group_by
from demosmith.corpus import Columns
from demosmith.corpus.places import as_remote
from demosmith.corpus.selection import select_episodes
from demosmith.errors import UsageError, some_of
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.sources.lerobot import open_after_crash, unlisted_notes
from demosmith.exporting.sources.source import Source
from demosmith.retiming.plan import load_plan


def open_sources(request: ExportRequest, columns: Columns) -> list[Source]:
    sources: list[Source] = []
    for position, place in enumerate(request.datasets):
        plan = load_plan(request.plans[position % len(request.plans)], place) if request.plans else None
        corpus = plan.corpus if plan else open_after_crash(place, columns, request.fps, request.cameras)
        earlier = sum(len(source.corpus.lengths) for source in sources)
        sources.append(Source(corpus, place, plan, earlier if len(request.datasets) > 1 else None))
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
