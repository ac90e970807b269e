"""One pass over a corpus that checks its numbers, fingerprints it and keeps a sample."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus.base import Corpus, Episode
from demosmith.errors import DatasetError
from demosmith.progress import Progress, silent

SAMPLE_EPISODES = 64
SAMPLE_FRAMES = 60_000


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


def content_hash(values: Floats) -> str:
    """Of the values as float32, so that it survives a change of format or of precision."""
    return hashlib.blake2b(np.ascontiguousarray(values, dtype="<f4").tobytes(), digest_size=12).hexdigest()


def survey(corpus: Corpus, indices: Sequence[int], progress: Progress = silent) -> Survey:
    summaries = {}
    ranges = np.empty((len(indices), len(corpus.action.names)), np.float32)
    for row, index in enumerate(progress(indices, "Reading", len(indices))):
        episode = corpus.episode(index)
        _check_finite(corpus, episode)
        hashes = content_hash(episode.actions), content_hash(episode.states)
        summaries[index] = Summary(len(episode), episode.task, *hashes)
        ranges[row] = np.ptp(episode.actions, axis=0)
    mean_length = np.mean([summary.length for summary in summaries.values()])
    count = int(np.clip(SAMPLE_FRAMES // mean_length, 3, SAMPLE_EPISODES))
    rows = set(np.linspace(0, len(indices) - 1, count).round().astype(int).tolist())
    for channel in ranges.T:
        if channel[list(rows)].max() < channel.max() / 4:
            rows.add(int(channel.argmax()))
    return Survey(summaries, tuple(corpus.episode(indices[row]) for row in sorted(rows)))


def _check_finite(corpus: Corpus, episode: Episode) -> None:
    for role, vector, values in (("action", corpus.action, episode.actions), ("state", corpus.state, episode.states)):
        if not np.isfinite(values).all():
            frame, column = np.argwhere(~np.isfinite(values))[0]
            value = "NaN" if np.isnan(values[frame, column]) else "infinite"
            raise DatasetError(
                f"episode {episode.index}, frame {frame}: the {role}'s {vector.names[column]} is {value}.\n"
                f"Repair the value, or leave the episode out with --exclude {episode.index}."
            )
