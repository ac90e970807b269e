"""Decide whether a source needs new clocks, and by which rules its columns follow them."""

from collections.abc import Sequence
from functools import partial

from demosmith.corpus.base import Corpus
from demosmith.corpus.features import BOOKKEEPING
from demosmith.corpus.gaps import TIMESTAMPS, spans_in
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.shards import cut, run_on
from demosmith.corpus.survey import survey
from demosmith.errors import some_of
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.infer import infer_all_channels
from demosmith.motion.channels.other_columns import other_columns
from demosmith.retiming.apply import Retimer
from demosmith.retiming.check import check_retiming
from demosmith.retiming.clock import Clock
from demosmith.retiming.plan import Plan
from demosmith.running.job import Job

# One column is read so fast that starting workers pays only for a very large corpus.
FRAMES_PER_SHARD = 5_000_000


def retimer_for(
    corpus: Corpus, episodes: Sequence[int], plan: Plan | None, fps: float, stated: ChannelsFile, job: Job
) -> Retimer | None:
    """None if the rows stay as they are."""
    ratio = fps / corpus.fps
    if plan:
        return Retimer(corpus, plan.channels, ratio).covering(_columns(corpus, episodes[0]), episodes)
    shards = cut(corpus.lengths, episodes, FRAMES_PER_SHARD) if corpus.meta.features.keys() & TIMESTAMPS else []
    gapped = [
        index for own in run_on(job, corpus, partial(_with_gaps, corpus), shards, "Reading times") for index in own
    ]
    if gapped:
        corpus.notes.add(f"Episodes whose timestamps show dropped frames, which are filled in: {some_of(gapped, 20)}.")
    elif ratio == 1:
        return None

    surveyed = survey(corpus, episodes, job)
    retimer = Retimer(corpus, infer_all_channels(corpus, surveyed.sample, stated), ratio)
    retimer = retimer.covering(_columns(corpus, episodes[0]), episodes)
    clocks = [Clock.recorded(len(e), e.spans).scaled(ratio) for e in surveyed.sample]
    check_retiming(retimer, surveyed.sample, clocks)
    return retimer


def _with_gaps(corpus: Corpus, episodes: Sequence[int]) -> list[int]:
    found = []
    for index in episodes:
        with reading_episode(corpus.file(index), index):
            spans = spans_in(corpus.table(index, TIMESTAMPS), corpus.fps)
        if spans is not None and corpus.episode(index).spans is not None:
            found.append(index)
    return found


def _columns(corpus: Corpus, episode: int) -> list[str]:
    """The other columns, with those that the rows have and the metadata does not declare."""
    stored = corpus.table(episode).column_names
    return [*other_columns(corpus), *(key for key in stored if key not in (*corpus.meta.features, *BOOKKEEPING))]
