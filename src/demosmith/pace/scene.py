"""When the scene, a reward or a flag changes. Such a frame is no pause, however still the arm is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.compat import Self
from demosmith.motion.activity import Motion
from demosmith.motion.channels import Channel, Channels, Kind, Part, Rule
from demosmith.motion.channels.evidence import NEGLIGIBLE
from demosmith.motion.channels.names import is_command
from demosmith.motion.steps import steps_of
from demosmith.numerics.series import running_max, runs, smoothed
from demosmith.retiming.discrete import switches

STATE = "(state)"
# A value changes if it moves by this many deviations of its noise, and by this share of its range a second.
DEVIATIONS = 5.0
SLOWEST_CHANGE = 0.01
# A noisy value is smoothed for longer, so that a change of this share a second still shows.
SMOOTHING_SECONDS = 0.06
NOISY_SMOOTHING_SECONDS = 0.5
VISIBLE_CHANGE = 0.05
EVENT_CHANGE = 0.25  # of the range, a second
# What is carried or pushed moves with the arm: by up to this many times as much, each as a share of its range.
CARRIED = 3.0
CARRIED_SECONDS = 0.25
# A process goes on for this long, and this share of its range, while the arm holds still and has settled.
PROCESS_SECONDS = 0.5
PROCESS_SHARE = 0.25
SETTLING_SECONDS = 0.5

# A column's key, or `STATE` → its (N, D) values.
Values = Mapping[str, Floats]


@dataclass(frozen=True)
class SceneValue:
    """Value `place` of a `column`. Smoothed over `frames`, a step above `threshold` is a change.

    A `process`, such as the level in a cup, goes on at its own pace whatever the arm does.
    """

    column: str
    place: int
    span: float
    frames: float
    threshold: float
    process: bool = False


@dataclass(frozen=True)
class SceneChanges:
    """Steps in which anything is `moving`, is `changing` by more than the arm explains, or is a `running` process.

    In an `event`, the scene changes so plainly that the operator may have been waiting for it.
    """

    moving: Mask
    changing: Mask
    running: Mask
    events: Mask


@dataclass(frozen=True)
class Scene:
    """`reach` is the size of a typical path, in typical steps."""

    values: tuple[SceneValue, ...]
    reach: float

    @classmethod
    def fit(cls, channels: Channels, sample: Sequence[Values], motions: Sequence[Motion]) -> Self:
        """Objects are always watched. Any other value that no command sets is watched if it acts like a process."""
        fps = motions[0].fps
        watched = []
        holds = [motion.still & ~motion.busy for motion in motions]
        for column, places in _candidates(channels).items():
            if not all(column in values for values in sample):
                continue
            vector = _vector(channels, column)
            steps = [steps_of(values[column], vector) for values in sample]
            for place in places:
                tracks = [episode_steps[:, place] for episode_steps in steps]
                if value := _measured(column, place, tracks, holds, fps):
                    value = replace(value, process=_is_process(value, tracks, holds, fps))
                    watched += [value] if value.process or vector[place].part is Part.SCENE else []
        reach = np.median([np.linalg.norm(np.ptp(motion.path, axis=0)) for motion in motions])
        return cls(tuple(watched), max(float(reach), 1e-9))

    @property
    def has_objects(self) -> bool:
        return not all(value.process for value in self.values)

    def changes(self, channels: Channels, values: Values, motion: Motion) -> SceneChanges:
        changing = _flag_changes(channels, values, len(motion), _is_flag)
        events = _flag_changes(channels, values, len(motion), lambda c: _is_flag(c) and c.part is Part.SCENE)
        moving, running = np.zeros((2, len(motion)), bool)
        steps = {key: steps_of(values[key], _vector(channels, key)) for key in self._columns & values.keys()}
        # An object trembles with the hand that holds it, and a little later.
        delay = round(CARRIED_SECONDS * motion.fps)
        arm = running_max(motion.distances, delay, delay)
        for value in self.values:
            if value.column in steps:
                speeds = np.abs(smoothed(steps[value.column][:, value.place], value.frames))
                unexplained = speeds - value.threshold - CARRIED * value.span * arm / self.reach
                moving |= speeds > value.threshold
                changing |= unexplained > VISIBLE_CHANGE * value.span / motion.fps
                events |= unexplained > EVENT_CHANGE * value.span / motion.fps
                running |= value.process & (speeds > value.threshold)
        return SceneChanges(moving, changing | running, running, events)

    def other_columns(self, channels: Channels) -> list[str]:
        """Those that `changes` looks at."""
        flagged = (key for key, column in channels.other.items() if any(map(_is_flag, column)))
        return sorted({*flagged, *self._columns} - {STATE})

    @property
    def _columns(self) -> set[str]:
        return {value.column for value in self.values}


def candidate_columns(channels: Channels) -> list[str]:
    return [column for column in _candidates(channels) if column != STATE]


def _vector(channels: Channels, column: str) -> Sequence[Channel]:
    return channels.state if column == STATE else channels.other[column]


def _is_flag(channel: Channel) -> bool:
    return channel.rule in (Rule.CODE, Rule.EVENT) and channel.part is not Part.HAND


def _candidates(channels: Channels) -> dict[str, list[int]]:
    followers = {channel.follows for channel in channels.action}

    def may_be_scene(channel: Channel, column: str) -> bool:
        if channel.name in followers or channel.part not in (Part.SCENE, Part.ARM, Part.OTHER) or not channel.active:
            return False
        return channel.kind in (Kind.POSITION, Kind.ROTATION) or (channel.rule is Rule.HELD and column != STATE)

    columns = [STATE, *(key for key in channels.other if not is_command(key))]
    found = {key: [at for at, c in enumerate(_vector(channels, key)) if may_be_scene(c, key)] for key in columns}
    return {key: places for key, places in found.items() if places}


def _measured(
    column: str, place: int, tracks: Sequence[Floats], holds: Sequence[Mask], fps: float
) -> SceneValue | None:
    """White noise of deviation d has second differences of d √6, and smoothed steps of d / √(4 √π frames³)."""
    span = max(float(np.ptp(np.cumsum(track))) for track in tracks)
    bends = np.concatenate([np.abs(np.diff(track)) for track in tracks])
    held = np.concatenate([hold[1:] & hold[:-1] for hold in holds])
    if span <= (NEGLIGIBLE if column == STATE else 0) or not len(bends):
        return None
    noise = np.quantile(bends[held] if held.any() else bends, 0.9) / (1.645 * np.sqrt(6))
    for seconds in (SMOOTHING_SECONDS, NOISY_SMOOTHING_SECONDS):
        frames = max(seconds * fps, 1.0)
        threshold = DEVIATIONS * noise / np.sqrt(4 * np.sqrt(np.pi) * frames**3)
        if threshold <= VISIBLE_CHANGE * span / fps:
            break
    return SceneValue(column, place, span, frames, float(max(threshold, SLOWEST_CHANGE * span / fps)))


def _is_process(value: SceneValue, tracks: Sequence[Floats], holds: Sequence[Mask], fps: float) -> bool:
    """It changes during holds, and not only by the way; and unlike a clock or a battery, it also rests."""
    seen = resting = 0
    for track, whole_hold in zip(tracks, holds, strict=True):
        # The robot's own joints go on settling for a while.
        hold = whole_hold.copy()
        for run in runs(whole_hold):
            hold[run][: round(SETTLING_SECONDS * fps)] = False
        changing = np.abs(smoothed(track, value.frames)) > value.threshold
        lasts = np.count_nonzero(changing & hold) >= PROCESS_SECONDS * fps
        seen += bool(lasts and abs(track[changing & hold].sum()) >= PROCESS_SHARE * value.span)
        resting += int(np.sum(~changing))
    changed = sum(np.ptp(np.cumsum(track)) >= PROCESS_SHARE * value.span for track in tracks)
    return seen >= min(3, changed / 2) and resting > 0.1 * sum(map(len, tracks))


def _flag_changes(channels: Channels, values: Values, count: int, counts: Callable[[Channel], bool]) -> Mask:
    changes = np.zeros(count, bool)
    for column, track in values.items():
        vector = _vector(channels, column)
        if len(vector) == track.shape[1] and (flags := [at for at, channel in enumerate(vector) if counts(channel)]):
            marks = track[:, flags]
            # An episode has a first and a last frame on any clock.
            marks[:: max(len(marks) - 1, 1), [vector[at].rule is Rule.EVENT for at in flags]] = 0
            changes[:-1] |= switches(marks)
    return changes
