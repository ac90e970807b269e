"""One pass over a corpus that checks its numbers, fingerprints it and keeps a sample."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.columns import content_hash
from demosmith.corpus.shards import run_on, shards_of
from demosmith.errors import DatasetError
from demosmith.running.job import Job

SAMPLE_EPISODES = 64
SAMPLE_FRAMES = 60_000
FRAMES_PER_SHARD = 120_000


@dataclass(frozen=True)
class EpisodeSummary:
    """What identifies an episode. `spans` is how many frames each row lasted, if some were dropped."""

    length: int
    task: str
    actions_hash: str
    states_hash: str
    task_id: str
    spans: Floats | None


@dataclass(frozen=True)
class Survey:
    """`sample` is spread evenly over the corpus, and also shows every channel's widest motion and largest jump."""

    episodes: Mapping[int, EpisodeSummary]
    sample: tuple[Episode, ...]

    @property
    def texts(self) -> dict[int, str]:
        return {index: summary.task for index, summary in self.episodes.items()}

    @property
    def task_ids(self) -> dict[int, str]:
        return {index: summary.task_id for index, summary in self.episodes.items()}

    @property
    def gapped(self) -> frozenset[int]:
        return frozenset(index for index, summary in self.episodes.items() if summary.spans is not None)

    @property
    def frames(self) -> int:
        return sum(summary.length for summary in self.episodes.values())


def survey(corpus: Corpus, indices: Sequence[int], job: Job) -> Survey:
    shards = shards_of(corpus.lengths, indices, FRAMES_PER_SHARD)
    by_shard, extents = zip(*run_on(job, corpus, partial(_summarise, corpus), shards, "Reading"), strict=True)
    summaries = dict(zip(indices, itertools.chain(*by_shard), strict=True))
    mean_length = np.mean([summary.length for summary in summaries.values()])
    count = int(np.clip(SAMPLE_FRAMES // mean_length, 3, SAMPLE_EPISODES))
    rows = set(np.linspace(0, len(indices) - 1, count).round().astype(int).tolist())
    # The sample must show a quarter of each action's widest range, and a third of each channel's largest jump.
    actions = len(corpus.action.names)
    shares = np.repeat([1 / 4, 1 / 3], [actions, actions + len(corpus.state.names)])
    for channel, share in zip(np.vstack(extents).T, shares, strict=True):
        if channel[list(rows)].max() < share * channel.max() and len(rows) < 2 * SAMPLE_EPISODES:
            rows.add(int(channel.argmax()))
    return Survey(summaries, tuple(corpus.episode(indices[row]) for row in sorted(rows)))


def _summarise(corpus: Corpus, indices: Sequence[int]) -> tuple[list[EpisodeSummary], Floats]:
    """Each episode's summary, and its extents: its actions' ranges, then its actions' and states' largest jumps."""
    summaries = []
    extents = []
    for episode in map(corpus.episode, indices):
        _check_finite(corpus, episode)
        hashes = content_hash(episode.actions), content_hash(episode.states)
        summaries.append(EpisodeSummary(len(episode), episode.task, *hashes, episode.task_id, episode.spans))
        jumps = [np.abs(part[1:] - part[:-1]).max(axis=0, initial=0) for part in (episode.actions, episode.states)]
        extents.append(np.concatenate([np.ptp(episode.actions, axis=0), *jumps]))
    return summaries, np.array(extents, np.float32)


def _check_finite(corpus: Corpus, episode: Episode) -> None:
    for role, vector, values in (("action", corpus.action, episode.actions), ("state", corpus.state, episode.states)):
        if not np.isfinite(values).all():
            frame, column = np.argwhere(~np.isfinite(values))[0]
            value = "NaN" if np.isnan(values[frame, column]) else "infinite"
            problem = f"at frame {frame}, the {role}'s {vector.names[column]} is {value}"
            raise DatasetError(f"{problem}.\nRepair the value.", episode=episode.index)
