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
from demosmith.running.job import Job

SAMPLE_EPISODES = 64
SAMPLE_FRAMES = 60_000
FRAMES_PER_SHARD = 120_000


@dataclass(frozen=True)
class Summary:
    """What identifies an episode, and how many frames each row `spans` if some were dropped."""

    length: int
    task: str
    actions_hash: str
    states_hash: str
    task_id: str
    spans: Floats | None


@dataclass(frozen=True)
class Survey:
    """`sample` is spread evenly over the corpus, and also shows every channel's widest motion and largest jump."""

    episodes: Mapping[int, Summary]
    sample: tuple[Episode, ...]

    @property
    def texts(self) -> dict[int, str]:
        return {index: summary.task for index, summary in self.episodes.items()}

    @property
    def task_ids(self) -> dict[int, str]:
        return {index: summary.task_id for index, summary in self.episodes.items()}

    @property
    def frames(self) -> int:
        return sum(summary.length for summary in self.episodes.values())


def survey(corpus: Corpus, indices: Sequence[int], job: Job) -> Survey:
    parts = list(
        run_on(job, corpus, partial(_summaries, corpus), cut(corpus.lengths, indices, FRAMES_PER_SHARD), "Reading")
    )
    summaries = dict(zip(indices, (summary for own, _ in parts for summary in own), strict=True))
    ranges = np.vstack([own for _, own in parts])
    widths = len(corpus.action.names), len(corpus.action.names) + len(corpus.state.names)
    shares = np.repeat([1 / 4, 1 / 3], widths)
    mean_length = np.mean([summary.length for summary in summaries.values()])
    count = int(np.clip(SAMPLE_FRAMES // mean_length, 3, SAMPLE_EPISODES))
    rows = set(np.linspace(0, len(indices) - 1, count).round().astype(int).tolist())
    for channel, share in zip(ranges.T, shares, strict=True):
        if channel[list(rows)].max() < share * channel.max() and len(rows) < 2 * SAMPLE_EPISODES:
            rows.add(int(channel.argmax()))
    return Survey(summaries, tuple(corpus.episode(indices[row]) for row in sorted(rows)))


def _summaries(corpus: Corpus, indices: Sequence[int]) -> tuple[list[Summary], Floats]:
    """And, for each episode, the range of its actions and the largest jump of its actions and states."""
    summaries = []
    ranges = []
    for episode in map(corpus.episode, indices):
        _check_finite(corpus, episode)
        hashes = content_hash(episode.actions), content_hash(episode.states)
        summaries.append(Summary(len(episode), episode.task, *hashes, episode.task_id, episode.spans))
        jumps = [np.abs(np.diff(own, axis=0)).max(axis=0, initial=0) for own in (episode.actions, episode.states)]
        ranges.append(np.concatenate([np.ptp(episode.actions, axis=0), *jumps]))
    return summaries, np.array(ranges, np.float32)


def _check_finite(corpus: Corpus, episode: Episode) -> None:
    for role, vector, values in (("action", corpus.action, episode.actions), ("state", corpus.state, episode.states)):
        if not np.isfinite(values).all():
            frame, column = np.argwhere(~np.isfinite(values))[0]
            value = "NaN" if np.isnan(values[frame, column]) else "infinite"
            raise DatasetError(
                f"at frame {frame}, the {role}'s {vector.names[column]} is {value}.\nRepair the value.",
                episode=episode.index,
            )
