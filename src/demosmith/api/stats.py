"""`stats`."""

import json
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from demosmith.corpus import Corpus, column_values, numeric_columns, open_corpus, reading_episode
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.selection import Selection, select_episodes
from demosmith.corpus.shards import fingerprint, run_on, shards_of
from demosmith.corpus.statistics import Batch, ShardWork, Statistics, as_lists, merged_statistics, shaped
from demosmith.errors import some_of
from demosmith.files.outputs import check_file, write_file
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent

# A shard's histograms take megabytes, so it is worth several batches.
VALUES_PER_SHARD = 16_000_000


class DatasetStatistics(dict[str, Statistics]):
    """Feature → its figures. `notes` say what the reader left out or worked around."""

    notes: Sequence[str] = ()


def stats(
    dataset: str | Path,
    out: str | Path | None = None,
    *,
    subset: str | Path | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> DatasetStatistics:
    """Feature → min, max, mean, std, count and true quantiles, from the rows. No video is opened.

    The new file `out` has the form of `meta/stats.json`, with the dataset's own figures for its cameras.
    """
    corpus = open_corpus(dataset, fps=1)  # no figure here depends on the rate
    if out:
        check_file(Path(out), [corpus.root])
    meta = corpus.meta
    chosen = select_episodes(corpus, subset, episodes, exclude)
    first = corpus.table(chosen[0], numeric_columns(meta))
    keys = [key for key in first.column_names if key in meta.features]
    shapes = {key: meta.features[key].get("shape") or [1] for key in keys}
    width = sum(map(math.prod, shapes.values()))
    shards = shards_of(corpus.lengths, chosen, VALUES_PER_SHARD // max(width, 1) + 1)
    with Job(lambda: ("stats", fingerprint(corpus), chosen), Workers(workers, cluster), progress) as job:
        merged = merged_statistics(
            lambda work: run_on(job, corpus, partial(_on_rows, corpus, keys, work), shards, "Reading")
        )
    statistics = DatasetStatistics({key: shaped(figures, shapes[key]) for key, figures in merged.items()})
    if absent := [key for key in numeric_columns(meta) if key not in keys]:
        corpus.notes.add(f"Declared, but without a column, and so without statistics: {some_of(absent)}.")
    if out:
        cameras = stored_statistics(meta, meta.keys_of("video", "image"))
        if lacking := [key for key in meta.keys_of("video", "image") if key not in cameras]:
            corpus.notes.add(f"No figures are stored for {some_of(lacking)}. `demosmith export` computes them.")
        write_file(Path(out), json.dumps(as_lists(statistics | cameras), indent=2) + "\n")
    statistics.notes = sorted(corpus.notes)
    return statistics


def _on_rows(corpus: Corpus, keys: Sequence[str], work: ShardWork, episodes: Sequence[int]) -> object:
    def values(index: int) -> Batch:
        rows = corpus.table(index, keys)
        with reading_episode(corpus.file(index), index):
            return {key: column_values(rows[key]) for key in keys}

    return work(map(values, episodes))
