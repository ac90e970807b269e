"""Test a retiming on a sample of episodes, so that a wrong kind stops the run and reaches no training.

What must hold comes from the recorded numbers, and not from the kinds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats
from demosmith.corpus import Episode, column_values
from demosmith.errors import ChannelError, some_of
from demosmith.motion import rotations
from demosmith.motion.channels import Channel, Part, Rule
from demosmith.motion.channels.agreement import CERTAIN, DERIVATIVE, LIKELY, Agreement
from demosmith.motion.channels.evidence import NEGLIGIBLE, Signals, baseline
from demosmith.motion.channels.orientations import absolute_triples
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock
from demosmith.retiming.discrete import switches
from demosmith.retiming.values import retime

# At half the speed, a value of the wrong kind is off by a factor of two. More than this counts as that.
LARGEST_RATIO = 1.4
OFF_PATH = np.radians(2)


class Violation(NamedTuple):
    """What went wrong with a channel, and the `line` that would mend it."""

    section: str
    name: str
    problem: str
    line: str


@dataclass(frozen=True)
class _BeforeAndAfter:
    """One vector of the sample, as recorded and on each of the `clocks`."""

    section: str
    channels: Sequence[Channel]
    before: Signals
    after: Signals
    clocks: Sequence[Clock]

    def pairs(self, column: int) -> Iterator[tuple[Floats, Floats]]:
        for before, after in zip(self.before.episodes, self.after.episodes, strict=True):
            yield before[:, column], after[:, column]

    def violation(self, column: int, problem: str, line: str) -> Violation:
        return Violation(self.section, self.channels[column].name, problem, line)


def check_retiming(retimer: Retimer, sample: Sequence[Episode], clocks: Sequence[Clock]) -> None:
    """Apply each episode's clock, and one of half the speed, on which a wrong kind cannot hide."""
    violations = list(_Checker(retimer, sample, clocks).violations())
    if not violations:
        return
    section, name, problem, line = violations[0]
    others = list(dict.fromkeys(violation.name for violation in violations if violation.name != name))
    likewise = f" Also wrong: {some_of(others)}." if others else ""
    raise ChannelError(
        f"retiming would corrupt {name}: {problem}.{likewise}\n"
        f"Write `{section}: {{{name}: {line}}}` in a file, and pass it with --channels FILE. "
        "If its kind is right as it is, give it `check: false` there."
    )


class _Checker:
    def __init__(self, retimer: Retimer, sample: Sequence[Episode], clocks: Sequence[Clock]) -> None:
        self._retimer = retimer
        self._sample = sample
        self._clocks = clocks
        self._channels = retimer.channels
        self._actions = Signals([episode.actions for episode in sample])
        self._states = Signals([episode.states for episode in sample])

    def violations(self) -> Iterator[Violation]:
        actions = self._slowed("action", self._actions)
        states = self._slowed("state", self._states)
        orientations = list(_orientations(actions, states))
        yield from orientations
        yield from _relations(actions, states, self._agreement)
        for vector in (actions, *self._as_written()):
            for column, channel in enumerate(vector.channels):
                if channel.check and not vector.before.constant[column]:
                    yield from _values(vector, column, self._is_followed(vector, column))

    @cached_property
    def _agreement(self) -> Agreement:
        return Agreement.of_controller(self._actions, self._states, self._retimer.corpus.fps)

    def _is_followed(self, vector: _BeforeAndAfter, column: int) -> bool:
        return vector.section != "action" or self._agreement.level[column].max(initial=0) >= LIKELY

    def _slowed(self, section: str, signals: Signals) -> _BeforeAndAfter:
        channels = getattr(self._channels, section)
        clocks = [Clock(2.0 * np.arange(len(values))) for values in signals.episodes]
        pairs = zip(signals.episodes, clocks, strict=True)
        after = [retime(values, channels, clock, section == "action") for values, clock in pairs]
        return _BeforeAndAfter(section, channels, signals, Signals(after), clocks)

    def _as_written(self) -> Iterator[_BeforeAndAfter]:
        """Every column that is not simply held, as an export would store it."""
        corpus = self._retimer.corpus
        channels = self._channels
        other = [key for key, columns in channels.other.items() if any(c.rule is not Rule.HELD for c in columns)]
        keys = [*corpus.action.columns, *corpus.state.columns, *other]
        before = [corpus.table(episode.index, keys) for episode in self._sample]
        after = list(map(self._retimer.retimed, before, self._sample, self._clocks))

        def numbers(tables: Sequence[pa.Table], columns: Sequence[str]) -> Signals:
            return Signals([np.hstack([column_values(rows[key]) for key in columns], dtype=float) for rows in tables])

        for role, recorded in (("action", self._actions), ("state", self._states)):
            if columns := getattr(corpus, role).columns:
                yield _BeforeAndAfter(role, getattr(channels, role), recorded, numbers(after, columns), self._clocks)
        for key in other:
            if all(key in rows.column_names for rows in before) and _is_numeric(before[0][key].type):
                old = numbers(before, [key])
                if np.isfinite(old.values).all() and len(channels.other[key]) == old.values.shape[1]:
                    yield _BeforeAndAfter("other", channels.other[key], old, numbers(after, [key]), self._clocks)


def _is_numeric(kind: object) -> bool:
    return not any(word in str(kind) for word in ("string", "struct", "binary", "null"))


def _orientations(actions: _BeforeAndAfter, states: _BeforeAndAfter) -> Iterator[Violation]:
    """An orientation halfway between two frames lies between the recorded ones."""
    for start, form in absolute_triples(actions.before, states.channels, states.before).items():
        span = slice(start, start + 3)
        worst = 0.0
        if not all(channel.check for channel in actions.channels[span]):
            continue
        for before, after in zip(actions.before.episodes, actions.after.episodes, strict=True):
            recorded = rotations.to_quaternions(before[:, span], form)
            halfway = rotations.to_quaternions(after[1::2, span], form)
            off = _angles(recorded[:-1], halfway) - _angles(recorded[:-1], recorded[1:])
            worst = max(worst, float(off.max(initial=0)))
        for column in range(start, start + 3) if worst > OFF_PATH else ():
            problem = f"it is part of an absolute orientation, which would end up {np.degrees(worst):.0f}° off its path"
            yield actions.violation(column, problem, f"{{kind: rotation, form: {form}}}")


def _angles(one: Floats, other: Floats) -> Floats:
    return np.linalg.norm(rotations.log(rotations.between(one, other)), axis=-1)


def _relations(actions: _BeforeAndAfter, states: _BeforeAndAfter, agreement: Agreement) -> Iterator[Violation]:
    """A reading that follows a command's level, or moves by it, must do so by the same factor afterwards."""

    def growth(vector: _BeforeAndAfter, column: int, of_changes: bool = False) -> float:
        sums = [
            np.abs((signals.changes if of_changes else signals.values)[:, column]).sum()
            for signals in (vector.before, vector.after)
        ]
        return float(sums[1] / max(sums[0], 1e-300))

    def is_broken(column: int, reading: int, of_changes: bool) -> bool:
        command = actions.channels[column]
        follower = states.channels[reading]
        ratio = growth(actions, column) / max(growth(states, reading, of_changes), 1e-300)
        return command.check and follower.check and not 1 / LARGEST_RATIO < ratio < LARGEST_RATIO

    for column, command in enumerate(actions.channels if states.channels else ()):
        if not command.active and actions.before.ranges[column] <= NEGLIGIBLE:
            continue
        levels = agreement.level[column]
        changes = agreement.change[column] * np.isin(agreement.commanded_by, (-1, column))
        moved = int(changes.argmax())
        adds_up = changes[moved] >= max(LIKELY, levels.max() - 0.005) and agreement.change[:, moved].argmax() == column
        coded_hand = command.part is Part.HAND and changes[moved] < CERTAIN
        if adds_up and not coded_hand and is_broken(column, moved, of_changes=True):
            name = states.channels[moved].name
            problem = f"{name} moves by it in the recording, and would no longer"
            yield (
                actions.violation(column, problem, "step")
                if not command.kind.relative
                else states.violation(
                    moved, f"it moves by {command.name} in the recording, and would no longer", "blended"
                )
            )
        for reading in np.flatnonzero(agreement.commanded_by == column).tolist():
            if levels[reading] >= max(DERIVATIVE, changes[moved]) and is_broken(column, reading, of_changes=False):
                name = states.channels[reading].name
                if command.kind.relative and not adds_up:
                    yield actions.violation(
                        column, f"{name} follows its level in the recording, and would no longer", "blended"
                    )
                else:
                    problem = f"it follows the level of {command.name} in the recording, and would no longer"
                    yield states.violation(reading, problem, command.rule)


def _values(vector: _BeforeAndAfter, column: int, followed: bool) -> Iterator[Violation]:
    channel = vector.channels[column]
    before = vector.before
    levels = before.levels(column)
    if channel.rule is Rule.STEP and not channel.form:
        size = max(np.abs(old).sum() for old, _ in vector.pairs(column))
        if any(abs(new.sum() - old.sum()) > 1e-4 * size for old, new in vector.pairs(column)):
            yield vector.violation(
                column,
                "its steps would not keep their sum in the column's type, which a higher frame rate may mend",
                "held",
            )
    if channel.rule in (Rule.CODE, Rule.EVENT):
        if not all(_keeps_counts(old, new, channel.rule) for old, new in vector.pairs(column)):
            yield vector.violation(column, "not all of its values would be kept", "held")
    elif vector.section == "state" or not channel.active or channel.rule is Rule.HELD or channel.form:
        return
    elif levels is not None and _looks_coded(channel, before, column, levels, followed):
        if not np.isclose(vector.after.values[:, column, None], levels).any(axis=1).all():
            problem = f"it takes only the values {some_of(f'{level:g}' for level in levels)}, and would get others"
            yield vector.violation(column, problem, "code")
    elif channel.rule is Rule.BLENDED and (period := before.period(column)) and not channel.jump:
        yield vector.violation(column, "it wraps, and would be blended the long way round", f"{{wraps: {period:.8g}}}")


def _looks_coded(channel: Channel, signals: Signals, column: int, levels: Floats, followed: bool) -> bool:
    """Steps come to rest at zero, and a position passes through the values between its levels."""
    if channel.kind.relative:
        return bool(np.median(signals.values[:, column]) != 0 and (levels % 1 == 0).all() and levels.min() >= 0)
    return bool(len(levels) <= 3 and not followed and np.ptp(levels) > NEGLIGIBLE and not channel.jump)


def _keeps_counts(old: Floats, new: Floats, rule: Rule) -> bool:
    if rule is Rule.EVENT:
        return np.array_equal(old[old != baseline(old)], new[new != baseline(old)])
    recorded = np.isin(new, old).all()
    noisy = switches(old[:, None]).sum() < np.count_nonzero(np.diff(old))
    return bool(recorded and (noisy or np.count_nonzero(np.diff(old)) == np.count_nonzero(np.diff(new))))
