"""Decide whether a source needs new clocks, and by which rules its columns follow them."""

from collections.abc import Sequence
from functools import partial

from demosmith.corpus import BOOKKEEPING, Columns, Corpus, reading_episode
from demosmith.corpus.gaps import TIMESTAMPS, spans_in
from demosmith.corpus.shards import run_on, shards_of
from demosmith.corpus.survey import survey
from demosmith.corpus.targets import GROOT
from demosmith.errors import UsageError, some_of
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.sources.lerobot import stored_columns
from demosmith.exporting.sources.source import Source
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.infer import infer_all_channels
from demosmith.motion.channels.other_columns import other_columns
from demosmith.retiming.apply import Retimer
from demosmith.retiming.check import check_retiming
from demosmith.retiming.clock import Clock
from demosmith.running.job import Job

# One column is read so fast that starting workers pays only for a very large corpus.
FRAMES_PER_SHARD = 5_000_000


def choose_retimers(sources: Sequence[Source], request: ExportRequest, stated: ChannelsFile, job: Job) -> None:
    for source in sources:
        with source.renumbering_errors():
            source.retimer = _retimer(source, request.fps, stated, job)
    has_effect = request.target is GROOT or stated.columns != Columns() or any(source.retimer for source in sources)
    if request.channels is not None and not has_effect:
        raise UsageError(
            "--channels has no effect here, since no frame is resampled.\n"
            "Leave it out, or give it to `demosmith debias`, or resample with --fps."
        )


def _retimer(source: Source, fps: float | None, stated: ChannelsFile, job: Job) -> Retimer | None:
    """None unless a plan, another frame rate or dropped frames give the episodes new clocks."""
    corpus = source.corpus
    episodes = source.episodes
    ratio = (fps or corpus.fps) / corpus.fps
    if source.plan:
        return Retimer(corpus, source.plan.channels, ratio).with_rules_for(_extra_columns(source), episodes)
    shards = shards_of(corpus.lengths, episodes, FRAMES_PER_SHARD) if corpus.meta.features.keys() & TIMESTAMPS else []
    results = run_on(job, corpus, partial(_with_dropped_frames, corpus), shards, "Reading times")
    if gapped := [index for indices in results for index in indices]:
        corpus.notes.add(f"Episodes whose timestamps show dropped frames, which are filled in: {some_of(gapped, 20)}.")
    elif ratio == 1:
        return None

    sample = survey(corpus, episodes, job).sample
    retimer = Retimer(corpus, infer_all_channels(corpus, sample, stated), ratio)
    retimer = retimer.with_rules_for(_extra_columns(source), episodes)
    check_retiming(retimer, sample, [Clock.recorded(len(episode), episode.spans).scaled(ratio) for episode in sample])
    return retimer


def _with_dropped_frames(corpus: Corpus, episodes: Sequence[int]) -> list[int]:
    gapped = []
    for index in episodes:
        with reading_episode(corpus.file(index), index):
            spans = spans_in(corpus.table(index, TIMESTAMPS), corpus.fps)
        if spans is not None and corpus.episode(index).spans is not None:
            gapped.append(index)
    return gapped


def _extra_columns(source: Source) -> list[str]:
    """The columns beside the action and the state, including those that the metadata does not declare."""
    declared = {*source.corpus.meta.features, *BOOKKEEPING}
    stored = stored_columns(source.corpus, source.episodes[0])
    return [*other_columns(source.corpus), *(key for key in stored if key not in declared)]
