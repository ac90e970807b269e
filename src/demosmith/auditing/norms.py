"""What a typical episode of the corpus is like, learnt from a sample. Each episode is then held against it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import fft

from demosmith.arrays import Floats, Ints, Mask
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.survey import SAMPLE_EPISODES
from demosmith.errors import ChannelError, DatasetError, some_of
from demosmith.motion.channels import Channel, Channels, Kind, Part
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.infer import infer_channels
from demosmith.motion.channels.presets import read_hints

MIN_SAMPLED = 9
SAMPLE_FRAMES = 30_000
# Radians and degrees differ by 57, metres and centimetres by 100. No way of doing a task differs by this much.
UNITS_APART = 8.0
LONGEST_SHIFT = 3.0
STEP_SECONDS = 0.1


@dataclass(frozen=True)
class Habits:
    """Of each value of a vector: the median over episodes of its largest `size` and of its `span`.

    `low` and `high` bound all that it was seen to take. It `always_varies` if hardly an episode holds it constant.
    """

    size: Floats
    span: Floats
    low: Floats
    high: Floats
    always_varies: Mask

    @classmethod
    def of(cls, episodes: Sequence[Floats]) -> "Habits":
        lows, highs = (np.array([end(values, axis=0) for values in episodes]) for end in (np.min, np.max))
        constant = np.sum(lows == highs, axis=0)
        return cls(
            np.median(np.maximum(-lows, highs), axis=0),
            np.median(highs - lows, axis=0),
            lows.min(axis=0),
            highs.max(axis=0),
            (constant <= max(len(episodes) // 20, 1)) & (len(episodes) >= 5),
        )


@dataclass(frozen=True)
class Followers:
    """The action values that are `commanded`, and the `measured` state value that follows each."""

    commanded: Ints
    measured: Ints
    relative: Mask
    hands: Mask

    @classmethod
    def of(cls, channels: Channels | None) -> "Followers":
        pairs = [
            (
                column,
                follower,
                channel.kind.relative and not channels.state[follower].kind.relative,
                channel.part is Part.HAND,
            )
            for column, follower in (channels.pairs().items() if channels else ())
            if channels and not ((channel := channels.action[column]).form or channel.wraps)
        ]
        commanded, measured, relative, hands = np.array(pairs, int).reshape(-1, 4).T
        return cls(commanded, measured, relative > 0, hands > 0)

    def tracks(self, episode: Episode) -> tuple[Floats, Floats]:
        """(N, P) each: where each value is told to be, and where it is."""
        told = episode.actions[:, self.commanded]
        if self.relative.any():
            told[:, self.relative] = np.cumsum(told[:, self.relative], axis=0)
        return told, episode.states[:, self.measured]

    def likeness(self, tracks: tuple[Floats, Floats], fps: float) -> Floats | None:
        """How alike the arm's commanded and measured steps are, at each delay from −L to L frames."""
        span = max(round(STEP_SECONDS * fps), 1)
        reach = round(LONGEST_SHIFT * fps)
        if self.hands.all() or len(tracks[0]) < max(fps, 20):
            return None
        told, went = (
            (steps := (track[span:] - track[:-span]).T[~self.hands].astype(np.float32)) / (np.linalg.norm(steps) or 1)
            for track in tracks
        )
        size = fft.next_fast_len(told.shape[1] + 2 * reach, real=True)
        circular = fft.irfft(np.sum(fft.rfft(told, size).conj() * fft.rfft(went, size), axis=0), size)
        return np.concatenate([circular[-reach:], circular[: reach + 1]])


@dataclass(frozen=True)
class Norms:
    """`lag` and `likeness` are the typical delay of the state, in frames, and how well it then matches."""

    fps: float
    channels: Channels | None
    action: Habits
    state: Habits
    followers: Followers
    lag: float
    likeness: float


def sample_of(corpus: Corpus) -> list[Episode]:
    """Spread evenly over the episodes that can be read."""
    indices = corpus.meta.episodes.indices
    count = int(np.clip(SAMPLE_FRAMES // max(corpus.meta.episodes.lengths.mean(), 1), MIN_SAMPLED, SAMPLE_EPISODES))
    sample = []
    for neighbours in np.array_split(indices, min(count, len(indices))):
        for index in neighbours[:: len(neighbours) // 4 + 1].tolist():
            with suppress(DatasetError):
                episode = corpus.episode(index)
                if len(episode) > 1 and np.isfinite(episode.actions).all() and np.isfinite(episode.states).all():
                    sample.append(episode)
                    break
    return sample


def learn_norms(
    corpus: Corpus, sample: Sequence[Episode], stated: ChannelsFile
) -> tuple[Norms, list[Episode], list[Symptom]]:
    """The norms, the ordinary episodes that they come from, and what is odd about the corpus as a whole."""
    sizes = np.array([[np.abs(e.actions).mean(), np.abs(e.states).sum() / len(e)] for e in sample]) + 1e-30
    ordinary = np.abs(np.log(sizes / np.quantile(sizes, 0.5, axis=0, method="lower"))).max(axis=1) < np.log(UNITS_APART)
    sample = [episode for episode, kept in zip(sample, ordinary, strict=True) if kept] or list(sample)
    channels = None
    symptoms = []
    try:
        channels = infer_channels(corpus, sample, stated)
    except ChannelError as error:
        if stated != ChannelsFile():
            raise
        symptoms.append(Symptom(Fault.UNCLEAR_CHANNELS, str(error).partition("\n")[0].rstrip(".")))
    followers = Followers.of(channels)
    curves = [curve for e in sample if (curve := followers.likeness(followers.tracks(e), corpus.fps)) is not None]
    lag, likeness = np.median(
        [(curve.argmax() - len(curve) // 2, curve.max()) for curve in curves or [np.zeros(1)]], axis=0
    )
    habits = Habits.of([e.actions for e in sample]), Habits.of([e.states for e in sample])
    norms = Norms(corpus.fps, channels, *habits, followers, lag, likeness)
    return norms, sample, [*symptoms, *_oddities(corpus, norms, sample)]


def comparable(channels: Sequence[Channel], habits: Habits) -> list[Ints]:
    """Groups of values that share a unit and move in a typical episode."""
    groups: list[Ints] = []
    for unit in dict.fromkeys(channel.unit for channel in channels):
        own = np.array([c.unit == unit and c.active and c.part is not Part.SCENE for c in channels])
        if own.any() and habits.span[own].max() > 0:
            groups.append(np.flatnonzero(own & (habits.span > 0.05 * habits.span[own].max())))
    return groups


def _oddities(corpus: Corpus, norms: Norms, sample: Sequence[Episode]) -> Iterator[Symptom]:
    if norms.lag < -max(0.1 * norms.fps, 1) and norms.likeness > 0.5:
        yield Symptom(
            Fault.OUT_OF_STEP, f"the state moves {-norms.lag:.0f} frames before it is told to", subject="throughout"
        )
    if not norms.channels:
        return
    told, went = (np.vstack(tracks) for tracks in zip(*map(norms.followers.tracks, sample), strict=True))
    if (copies := (told == went).all(axis=0)).any():
        names = (norms.channels.action[column].name for column in norms.followers.commanded[copies])
        yield Symptom(Fault.ACTION_IS_STATE, f"the state of the same frame equals {some_of(names, 4)}")
    hints = read_hints(corpus.action, corpus.robot, is_action=True)
    subjects = [hint.subject for hint in read_hints(corpus.state, corpus.robot, is_action=False)]
    for column, (channel, hint) in enumerate(zip(norms.channels.action, hints, strict=True)):
        absolute = channel.active and channel.kind in (Kind.POSITION, Kind.UNKNOWN)
        if absolute and not channel.follows and subjects.count(hint.subject) == 1:
            at = subjects.index(hint.subject)
            action = norms.action
            state = norms.state
            if state.high[at] - state.low[at] < 0.2 * (action.high[column] - action.low[column]):
                measured = (
                    f"{channel.name} is told {action.low[column]:.3g} to {action.high[column]:.3g}, "
                    f"and reads {state.low[at]:.3g} to {state.high[at]:.3g}"
                )
                yield Symptom(Fault.UNFOLLOWED_COMMAND, measured)
