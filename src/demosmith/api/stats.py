"""`stats`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from demosmith.corpus import open_corpus
from demosmith.corpus.columns import column_values
from demosmith.corpus.features import is_numeric
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.selection import select_episodes
from demosmith.corpus.statistics import Batch, Statistics, as_lists, corpus_statistics, shaped
from demosmith.progress import Progress, silent
from demosmith.storage import check_output, write_file


def stats(
    dataset: str | Path,
    out: str | Path | None = None,
    *,
    subset: str | Path | None = None,
    episodes: Iterable[int] | None = None,
    exclude: Iterable[int] = (),
    progress: Progress = silent,
) -> dict[str, Statistics]:
    """Feature → min, max, mean, std, count and true quantiles, from the rows. No video is opened.

    The new file `out` has the form of `meta/stats.json`, with the dataset's own figures for its cameras.
    """
    corpus = open_corpus(dataset, fps=1)  # no figure here depends on the rate
    if out:
        check_output(Path(out), [corpus.root])
    meta, chosen = corpus.meta, select_episodes(corpus.lengths, subset, episodes, exclude)
    keys = corpus.table(chosen[0], [key for key, feature in meta.features.items() if is_numeric(feature)]).column_names

    def read() -> Iterator[Batch]:
        for index in progress(chosen, "Reading", len(chosen)):
            rows = corpus.table(index, keys)
            with reading_episode(corpus.file(index), index):
                batch = {key: column_values(rows[key]) for key in keys}
            yield batch

    found = {key: shaped(figures, meta.features[key]["shape"]) for key, figures in corpus_statistics(read).items()}
    if out:
        cameras = stored_statistics(meta, meta.keys_of("video", "image"))
        write_file(Path(out), json.dumps(as_lists(found | cameras), indent=2) + "\n")
    return found
