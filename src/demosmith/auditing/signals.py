"""Faults in the numbers of one episode."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.auditing.norms import UNITS_APART, Habits, Norms, comparable
from demosmith.corpus import Episode
from demosmith.errors import some_of
from demosmith.motion.activity import runs
from demosmith.motion.channels import Channel, Kind, Part, Rule, rotation_groups
from demosmith.motion.channels.evidence import Signals
from demosmith.motion.channels.names import read_name
from demosmith.motion.rotations import Form

# A reading is stuck if it repeats exactly for this long, while its command covers this share of its range.
STUCK_SECONDS = 1.0
STUCK_TRAVEL = 0.2
# Below this share of its usual span, a value has not moved.
UNMOVED = 0.02
OPENING_SECONDS = 1.0


@dataclass(frozen=True)
class _Vector:
    role: str
    channels: Sequence[Channel]
    habits: Habits
    # Values that no name and no command shows to be the robot's, and not an object's.
    unexplained: Collection[str] = ()

    @cached_property
    def groups(self) -> list[Ints]:
        return comparable(self.channels, self.habits)

    @cached_property
    def quaternions(self) -> list[slice]:
        return [group.columns for group in rotation_groups(self.channels) if group.form.width == 4]

    @cached_property
    def angles(self) -> Ints:
        """The robot's values that may wrap."""
        return np.flatnonzero(
            [
                (c.rule in (Rule.BLENDED, Rule.WRAPPING) or (c.rule is Rule.ROTATION and c.form is Form.EULER))
                and c.part not in (Part.HAND, Part.SCENE, Part.OTHER)
                and c.name not in self.unexplained
                for c in self.channels
            ]
        )


class SignalChecks:
    def __init__(self, norms: Norms, action_names: Sequence[str], state_names: Sequence[str]) -> None:
        self._norms = norms
        action, state = (
            (norms.channels.action, norms.channels.state)
            if norms.channels
            else ([Channel(name, Kind.UNKNOWN) for name in names] for names in (action_names, state_names))
        )
        unexplained = {c.name for c in state if not read_name(c.name).is_angle} - {c.follows for c in action}
        self._action = _Vector("action", action, norms.action)
        self._state = _Vector("state", state, norms.state, unexplained)
        self._moving = np.concatenate([np.zeros(0, int), *self._action.groups])
        self._relative = np.array([channel.kind.relative for channel in action])[self._moving]
        sensors = [at for group in self._state.groups for at in group if state[at].part is not Part.HAND]
        self._unpaired = np.array(
            [
                at
                for at in sensors
                if norms.state.always_varies[at] and at not in norms.followers.measured and not state[at].on_off
            ],
            int,
        )

    def check(self, episode: Episode) -> Iterator[Symptom]:
        for vector, values in ((self._action, episode.actions), (self._state, episode.states)):
            yield from _other_units(vector, values)
            yield from _flips(vector, values)
            yield from _wraps(vector, values)
        yield from self._stillness(episode)
        tracks = self._norms.followers.tracks(episode)
        yield from self._stuck(episode, *tracks)
        yield from self._out_of_step(tracks)

    def moves_between(self, episode: Episode, frames: Ints) -> Mask:
        """Whether the robot is told to go somewhere else from each of these frames to the next."""
        shares = self._shares(episode)[frames]
        return np.abs(np.diff(shares, axis=0)).max(axis=1, initial=0) > 5 * UNMOVED

    def _shares(self, episode: Episode) -> Floats:
        """How far each moving value has come since the start, in its usual spans. A delta's span is a second's."""
        values = episode.actions[:, self._moving]
        if self._relative.any():
            values[:, self._relative] = np.cumsum(values[:, self._relative], axis=0) / self._norms.fps
        return (values - values[0]) / self._norms.action.span[self._moving]

    def _stillness(self, episode: Episode) -> Iterator[Symptom]:
        if not len(self._moving):
            return
        moved = np.abs(self._shares(episode)) > UNMOVED
        first = int(moved.argmax()) // len(self._moving)
        # Another task may use only values that are usually at rest.
        if not moved.any() and np.all(np.ptp(episode.actions, axis=0) <= UNMOVED * self._norms.action.span.max()):
            yield Symptom(Fault.NO_MOTION, f"in {len(episode)} frames no action covers {UNMOVED:.0%} of its usual span")
        elif first >= OPENING_SECONDS * self._norms.fps:
            yield Symptom(Fault.OPENING_PAUSE, f"nothing moves for {first / self._norms.fps:.1f} s", frame=first)

    def _stuck(self, episode: Episode, told: Floats, went: Floats) -> Iterator[Symptom]:
        followers = self._norms.followers
        stuck = dict.fromkeys(
            self._unpaired[np.ptp(episode.states[:, self._unpaired], axis=0) == 0].tolist(), slice(0, len(episode))
        )
        window = min(round(STUCK_SECONDS * self._norms.fps), len(episode) - 1)
        repeats = went[window:] == went[: len(went) - window]
        reach = (self._norms.action.high - self._norms.action.low)[followers.commanded]
        reach = np.where(followers.relative, reach * self._norms.fps, reach)
        suspects = repeats & (np.abs(told[window:] - told[: len(told) - window]) > 0.1 * STUCK_TRAVEL * reach)
        # A gripper rests most of the time, and counts only if it never moves.
        for pair in np.flatnonzero(suspects.any(axis=0) & (~followers.hands | repeats.all(axis=0))).tolist():
            for run in runs(np.diff(went[:, pair]) == 0):
                if self._ignored_travel(pair, told[:, pair], went[:, pair], run, window) > STUCK_TRAVEL * reach[pair]:
                    stuck.setdefault(followers.measured[pair], run)
        if stuck and self.moves_between(episode, np.arange(0, len(episode), max(window, 1))).any():
            at, run = min(stuck.items())
            names = some_of((self._state.channels[at].name for at in sorted(stuck)), 3)
            measured = f"{names} reads {episode.states[run.start, at]:.4g} from frame {run.start} to {run.stop}"
            yield Symptom(Fault.STUCK_SENSOR, measured, frame=run.start, channel=("state", int(at)))

    def _ignored_travel(self, pair: int, told: Floats, went: Floats, run: slice, window: int) -> float:
        """How far a value was told to go while its reading stayed the same, unless something may have held it."""
        followers = self._norms.followers
        state = self._norms.state
        # The last commands of a run have had no time to take effect.
        heard = told[run.start : max(run.stop - max(round(self._norms.lag), 0) - window // 4, run.start + 1)]
        if run.stop - run.start == len(went) - 1:
            return float(np.ptp(heard))
        if run.stop - run.start < window or followers.hands[pair] or followers.relative[pair]:
            return 0
        # A joint at one of its stops can only move away from it.
        at = followers.measured[pair]
        place = (went[run.start] - state.low[at]) / (state.high[at] - state.low[at])
        return max((heard.max() - heard[0]) * (place < 0.95), (heard[0] - heard.min()) * (place > 0.05))

    def _out_of_step(self, tracks: tuple[Floats, Floats]) -> Iterator[Symptom]:
        norms = self._norms
        curve = norms.followers.likeness(tracks, norms.fps) if norms.likeness > 0.6 else None
        if curve is None:
            return
        lag = int(curve.argmax()) - len(curve) // 2
        usual = curve[round(norms.lag) + len(curve) // 2]
        place = ("state", int(norms.followers.measured[0]))
        if abs(lag - norms.lag) > max(0.15 * norms.fps, 2) and curve.max() > max(0.6, usual):
            measured = f"its state trails its actions by {lag} frames, and the usual lag is {norms.lag:g}"
            yield Symptom(Fault.OUT_OF_STEP, measured, channel=place)
        elif usual < 0.25 * norms.likeness:
            measured = (
                f"its state's steps match its actions' by {usual:.2f}, and the usual match is {norms.likeness:.2f}"
            )
            yield Symptom(Fault.OUT_OF_STEP, measured, channel=place)


def _other_units(vector: _Vector, values: Floats) -> Iterator[Symptom]:
    """A change of unit multiplies the size and the span of every value alike."""
    low = values.min(axis=0)
    high = values.max(axis=0)
    for group in vector.groups:
        sizes = np.sort(np.maximum(-low, high)[group] / vector.habits.size[group])
        spans = (high - low)[group] / vector.habits.span[group]
        size = sizes[len(sizes) // 2]
        first = vector.channels[group[0]]
        # A hand may stay shut, and a base at rest.
        may_rest = first.part in (Part.HAND, Part.BASE, Part.BODY)
        larger = size > UNITS_APART and spans.max() > UNITS_APART
        smaller = (
            not may_rest and sizes[-1] < 1 / UNITS_APART and spans.max() > size / 4 > 0 and _is_smooth(values[:, group])
        )
        if larger or smaller:
            measured = f"{some_of((vector.channels[at].name for at in group), 2)} are {size:.3g} times their usual size"
            yield Symptom(Fault.OTHER_UNITS, f"its {vector.role}'s {measured}", channel=(vector.role, int(group[0])))


def _is_smooth(values: Floats) -> bool:
    """As motion is, and the noise of a robot at rest is not."""
    return bool(np.sum(np.diff(values, axis=0) ** 2) < len(values) * values.var(axis=0).sum())


def _flips(vector: _Vector, values: Floats) -> Iterator[Symptom]:
    for columns in vector.quaternions:
        if len(flips := np.flatnonzero(np.sum(values[1:, columns] * values[:-1, columns], axis=1) < -0.5)):
            measured = f"{vector.channels[columns.start].name} flips {len(flips)} times, first at frame {flips[0] + 1}"
            place = (vector.role, columns.start + int(np.abs(values[flips[0], columns]).argmax()))
            yield Symptom(Fault.QUATERNION_FLIPS, measured, subject=vector.role, frame=int(flips[0]) + 1, channel=place)


def _wraps(vector: _Vector, values: Floats) -> Iterator[Symptom]:
    jumps = np.abs(np.diff(values[:, vector.angles], axis=0))
    reach = (vector.habits.high - vector.habits.low)[vector.angles]
    for place in np.flatnonzero(jumps.max(axis=0) > 0.7 * reach).tolist():
        column = int(vector.angles[place])
        channel = vector.channels[column]
        if channel.wraps or Signals([values]).period(column):
            frame = int(jumps[:, place].argmax()) + 1
            before, after = values[frame - 1 : frame + 1, column]
            measured = f"its {vector.role}'s {channel.name} goes from {before:.4g} to {after:.4g} at frame {frame}"
            yield Symptom(Fault.ANGLE_WRAPS, measured, frame=frame, channel=(vector.role, column))
