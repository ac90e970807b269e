"""`stats`."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from demosmith.api.arguments import refuse_unused
from demosmith.corpus import Corpus, Place, column_values, numeric_columns, open_corpus, reading_episode
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.relative import Relative, chosen_relative
from demosmith.corpus.selection import Listing, Selection, select_episodes
from demosmith.corpus.shards import fingerprint, run_on, shards_of
from demosmith.corpus.statistics import Batch, ShardWork, Statistics, as_lists, merged_statistics, shaped
from demosmith.errors import some_of
from demosmith.files.display import Shown
from demosmith.files.outputs import check_file, write_file
from demosmith.retiming.plan import load_plan
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent
from demosmith.trainers.samples import Samples

# A shard's histograms take megabytes, so it is worth several batches.
VALUES_PER_SHARD = 16_000_000


class DatasetStatistics(dict[str, Statistics], Shown):
    """Feature → its figures. `notes` say what the reader left out or worked around."""

    shown_by = "statistics"

    notes: Sequence[str] = ()


def stats(
    dataset: Place,
    out: str | Path | None = None,
    *,
    plan: Place | None = None,
    relative: int | None = None,
    subset: Listing | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> DatasetStatistics:
    """Feature → min, max, mean, std, count and true quantiles, from the rows. No video is opened.

    The new file `out` has the form of `meta/stats.json`, with the dataset's own figures for its cameras.
    With a `plan`, they are of the samples that it serves. The action's are of chunks `relative` to the state if that
    gives their size, or if the dataset stores such figures.
    """
    refuse_unused({"--cluster": plan and cluster}, "with --plan, whose samples one process works out")
    loaded = load_plan(plan, dataset) if plan else None
    corpus = loaded.corpus if loaded else open_corpus(dataset, fps=1)  # no figure here depends on the rate
    if out:
        check_file(Path(out), [corpus.root])
    meta = corpus.meta
    chosen = select_episodes(corpus, subset, episodes, [exclude, loaded.left_out if loaded else ()])
    chunks = chosen_relative(corpus, relative)
    if chunks and relative is None:
        corpus.notes.add(
            f"As in the dataset's own statistics, the action's are of chunks of {chunks.chunk} relative to the state. "
            "--relative 0 gives absolute ones."
        )
    if loaded:
        if relative:
            loaded.check_chunk(relative)
        statistics = DatasetStatistics(Samples(loaded, chosen).statistics(chunks))
    else:
        with Job(lambda: ("stats", fingerprint(corpus), chosen, chunks), Workers(workers, cluster), progress) as job:
            statistics = DatasetStatistics(_recorded(corpus, chosen, chunks, job))
    if absent := [key for key in numeric_columns(meta) if key not in statistics]:
        corpus.notes.add(f"Declared, but without a column, and so without statistics: {some_of(absent)}.")
    if out:
        cameras = stored_statistics(meta, meta.keys_of("video", "image"))
        if lacking := [key for key in meta.keys_of("video", "image") if key not in cameras]:
            corpus.notes.add(f"No figures are stored for {some_of(lacking)}. `demosmith export` computes them.")
        write_file(Path(out), json.dumps(as_lists(statistics | cameras), indent=2) + "\n")
    statistics.notes = sorted(corpus.notes)
    return statistics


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
