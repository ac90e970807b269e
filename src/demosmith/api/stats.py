"""`stats`."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from demosmith.api.arguments import refuse_unused
from demosmith.corpus import Corpus, Place, Places, column_values, numeric_columns, reading_episode
from demosmith.corpus.combined import part_starts
from demosmith.corpus.edits_file import beside_plan, with_edits
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.mixture import Mixture, source_names
from demosmith.corpus.opening import joined
from demosmith.corpus.relative import Relative, chosen_relative
from demosmith.corpus.selection import Listing, Selection, by_source, select_episodes
from demosmith.corpus.shards import fingerprint, run_on, shards_of
from demosmith.corpus.sources import Sources, open_sources
from demosmith.corpus.statistics import (
    Batch,
    DatasetStatistics,
    ShardWork,
    Statistics,
    as_lists,
    merged_statistics,
    shaped,
)
from demosmith.errors import DatasetError, some_of
from demosmith.files.outputs import check_file, write_file
from demosmith.retiming.plan import Plan, load_plan
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent
from demosmith.trainers.samples import Samples

# A shard's histograms take megabytes, so it is worth several batches.
VALUES_PER_SHARD = 16_000_000
MIXTURE_FORMAT_VERSION = 1


def stats(
    dataset: Places,
    out: str | Path | None = None,
    *,
    plan: Place | None = None,
    relative: int | None = None,
    fps: float | None = None,
    subset: Listing | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    edits: Place | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> DatasetStatistics:
    """Feature → min, max, mean, std, count and true quantiles, from the rows. No video is opened.

    The new file `out` has the form of `meta/stats.json`, with the dataset's own figures for its cameras.
    With a `plan`, they are of the samples that it serves. The action's are of chunks `relative` to the state if that
    gives their size, or if the dataset stores such figures. Of several datasets, `sources` has the figures of each.
    """
    refuse_unused({"--cluster": plan and cluster}, "with --plan, whose samples this machine works out")
    loaded = load_plan(plan, dataset) if plan else None
    if loaded:
        refuse_unused({"--fps": fps}, "with --plan, which has the rate")
        sources = Sources(loaded.corpus, {})
        corpus = loaded.corpus = joined(beside_plan(loaded.corpus.parts, edits)) if edits else loaded.corpus
    else:
        # No figure depends on the rate, but the seconds of a trim do.
        sources = open_sources(dataset, None, fps or (None if edits else 1), checks_rate=bool(fps))
        corpus = with_edits(sources.corpus, edits)
    if out:
        check_file(Path(out), [part.root for part in corpus.parts])
    if loaded and relative:
        loaded.check_chunk(relative)
    chosen = select_episodes(corpus, subset, episodes, [exclude, loaded.left_out if loaded else ()])
    with Job(lambda: ("stats", fingerprint(corpus), chosen, relative), Workers(workers, cluster), progress) as job:
        whole = {} if isinstance(corpus, Mixture) else _figures(corpus, chosen, relative, loaded, job)
        statistics = DatasetStatistics(whole)
        if len(corpus.parts) > 1:
            statistics.sources = list(_sources(corpus, chosen, relative, loaded, job))
    if out:
        write_file(Path(out), json.dumps(_stored_form(statistics, corpus), indent=2) + "\n")
    corpus.gather_notes()
    statistics.notes = [*sources.notes, *sorted(corpus.notes)]
    return statistics


def _figures(
    corpus: Corpus, chosen: Sequence[int], relative: int | None, plan: Plan | None, job: Job
) -> dict[str, Statistics]:
    chunks = chosen_relative(corpus, relative)
    if chunks and relative is None:
        corpus.notes.add(
            f"As in the dataset's own statistics, the action's are of chunks of {chunks.chunk} relative to the state. "
            "--relative 0 gives absolute ones."
        )
    figures = Samples(plan, chosen, job.width).statistics(chunks) if plan else _recorded(corpus, chosen, chunks, job)
    if absent := [key for key in numeric_columns(corpus.meta) if key not in figures]:
        corpus.notes.add(f"Declared, but without a column, and so without statistics: {some_of(absent)}.")
    return {key: figures[key] for key in corpus.meta.features if key in figures}


def _sources(
    corpus: Corpus, chosen: Sequence[int], relative: int | None, plan: Plan | None, job: Job
) -> Iterator[dict[str, Any]]:
    parts = corpus.parts
    starts = part_starts(parts).tolist()
    for part, name, own, start in zip(parts, source_names(parts), by_source(parts, chosen), starts, strict=False):
        figures = {}
        if own and plan:
            figures = _figures(
                corpus, [number for number in chosen if corpus.locate(number)[0] is part], relative, plan, job
            )
        elif own:
            try:
                figures = _figures(part, own, relative, None, job)
            except DatasetError as error:  # its remedy must have the number that --exclude takes
                error.episode = None if error.episode is None else start + part.meta.episodes.row_of(error.episode)
                raise
        yield {"name": name, "robot": part.robot or None, "episodes": len(own), "statistics": figures}


def _stored_form(statistics: DatasetStatistics, corpus: Corpus) -> dict[str, Any]:
    """That of `meta/stats.json`, unless the sources have no figures in common."""
    if isinstance(corpus, Mixture):
        return {"format_version": MIXTURE_FORMAT_VERSION, **statistics.to_dict()}
    keys = corpus.meta.keys_of("video", "image")
    cameras = stored_statistics(corpus.meta, keys)
    if lacking := [key for key in keys if key not in cameras]:
        corpus.notes.add(f"No figures are stored for {some_of(lacking)}. `demosmith export` computes them.")
    return as_lists(statistics | cameras)


def _recorded(corpus: Corpus, chosen: Sequence[int], relative: Relative | None, job: Job) -> dict[str, Statistics]:
    meta = corpus.meta
    keys = [key for key in corpus.table(chosen[0], numeric_columns(meta)).column_names if key in meta.features]
    shapes = {key: meta.features[key].get("shape") or [1] for key in keys}
    width = sum(map(math.prod, shapes.values()))
    shards = shards_of(corpus.lengths, chosen, VALUES_PER_SHARD // max(width, 1) + 1)

    def for_each_shard(work: ShardWork) -> Iterable[object]:
        return run_on(job, corpus, partial(_on_rows, corpus, keys, work), shards, "Reading")

    merged = merged_statistics(for_each_shard)
    if relative:
        merged[relative.action] = relative.statistics(sum(corpus.lengths[index] for index in chosen), for_each_shard)
    return {key: shaped(figures, shapes[key]) for key, figures in merged.items()}


def _on_rows(corpus: Corpus, keys: Sequence[str], work: ShardWork, episodes: Sequence[int]) -> object:
    def values(index: int) -> Batch:
        rows = corpus.table(index, keys)
        with reading_episode(corpus.file(index), index):
            return {key: column_values(rows[key]) for key in keys}

    return work(map(values, episodes))
