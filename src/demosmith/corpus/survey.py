"""One pass over a corpus that checks its numbers, fingerprints it and keeps a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.columns import content_hash
from demosmith.corpus.shards import cut, run_on
from demosmith.errors import DatasetError
from demosmith.jobs import Job

SAMPLE_EPISODES = 64
SAMPLE_FRAMES = 60_000
FRAMES_A_SHARD = 120_000


@dataclass(frozen=True)
class Summary:
    """What identifies an episode."""

    length: int
    task: str
    actions_hash: str
    states_hash: str


@dataclass(frozen=True)
class Survey:
    """`sample` is spread evenly over the corpus, and also shows every action channel in motion."""

    episodes: Mapping[int, Summary]
    sample: tuple[Episode, ...]

    @property
    def frames(self) -> int:
        return sum(summary.length for summary in self.episodes.values())


def survey(corpus: Corpus, indices: Sequence[int], job: Job) -> Survey:
    parts = list(
        run_on(job, corpus, partial(_summaries, corpus), cut(corpus.lengths, indices, FRAMES_A_SHARD), "Reading")
    )
    summaries = dict(zip(indices, (summary for own, _ in parts for summary in own), strict=True))
    ranges = np.vstack([own for _, own in parts])
    mean_length = np.mean([summary.length for summary in summaries.values()])
    count = int(np.clip(SAMPLE_FRAMES // mean_length, 3, SAMPLE_EPISODES))
    rows = set(np.linspace(0, len(indices) - 1, count).round().astype(int).tolist())
    for channel in ranges.T:
        if channel[list(rows)].max() < channel.max() / 4:
            rows.add(int(channel.argmax()))
    return Survey(summaries, tuple(corpus.episode(indices[row]) for row in sorted(rows)))


def _summaries(corpus: Corpus, indices: Sequence[int]) -> tuple[list[Summary], Floats]:
    """And the range of each episode's actions."""
    summaries, ranges = [], []
    for episode in map(corpus.episode, indices):
        _check_finite(corpus, episode)
        summaries.append(
            Summary(len(episode), episode.task, content_hash(episode.actions), content_hash(episode.states))
        )
        ranges.append(np.ptp(episode.actions, axis=0))
    return summaries, np.array(ranges, np.float32)


def _check_finite(corpus: Corpus, episode: Episode) -> None:
    for role, vector, values in (("action", corpus.action, episode.actions), ("state", corpus.state, episode.states)):
        if not np.isfinite(values).all():
            frame, column = np.argwhere(~np.isfinite(values))[0]
            value = "NaN" if np.isnan(values[frame, column]) else "infinite"
            raise DatasetError(
                f"episode {episode.index}, frame {frame}: the {role}'s {vector.names[column]} is {value}.\n"
                f"Repair the value, or leave the episode out with --exclude {episode.index}."
            )
