"""Work out what each measured value is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demosmith.arrays import Mask
from demosmith.motion.channels.agreement import EXACT, Derivative, derivatives
from demosmith.motion.channels.evidence import NEGLIGIBLE, Signals
from demosmith.motion.channels.model import Channel, Kind, Part
from demosmith.motion.channels.names import Hint
from demosmith.motion.channels.orientations import absolute_triples, unit_forms, with_angle_triples, with_orientations

# A velocity may be in degrees or millimetres where its position is in radians or metres, or the reverse.
_UNIT_RATIOS = (1, 180 / np.pi, np.pi / 180, 1e3, 1e-3)


def infer_state(
    names: Sequence[str], hints: Sequence[Hint], signals: Signals, fps: float, commanded: Mask
) -> list[Channel]:
    """`commanded` marks the values that follow the level of a command."""
    derivatives_of = derivatives(signals, signals)
    # A value and its supposed velocity are not both commanded, unless that is exactly so of many.
    exact = [any(_is_exact(derivative, fps) for derivative in derivatives_of[at]) for at in np.flatnonzero(commanded)]
    both_commanded = sum(exact) > len(exact) / 4
    rates = []
    for column, hint in enumerate(hints):
        options = [
            derivative
            for derivative in derivatives_of[column]
            if derivative.source != column
            and not (hint.angular and not hint.kind and not hints[derivative.source].angular)
            and (
                not (commanded[column] and commanded[derivative.source])
                or (both_commanded and _is_exact(derivative, fps))
            )
        ]
        rates.append(rate_kind(options, fps, any_scale=bool(commanded[column])))
    channels = infer_readings(names, hints, signals, fps, rates)
    # A copy of the previous frame would tell the rate model how fast the operator is.
    active = (signals.ranges > NEGLIGIBLE) & ~signals.echoes()
    return [
        replace(channel, active=bool(active[column]) and channel.part is not Part.OTHER)
        for column, channel in enumerate(channels)
    ]


def _is_exact(derivative: Derivative, fps: float) -> bool:
    return derivative.score > EXACT and abs(derivative.scale / fps - 1) < 0.02


def rate_kind(options: Sequence[Derivative], fps: float, any_scale: bool) -> Kind | None:
    """A measured rate is per second or per frame. A command may have any scale."""
    for option in options:
        if any(0.75 < option.scale / (fps * ratio) < 1.33 for ratio in _UNIT_RATIOS[: 1 if any_scale else None]):
            return Kind.VELOCITY
        if any_scale or 0.75 < option.scale < 1.33:
            return Kind.DELTA
    return None


def infer_readings(
    names: Sequence[str], hints: Sequence[Hint], signals: Signals, fps: float, rates: Sequence[Kind | None]
) -> list[Channel]:
    """A reading is a position unless its name or its behaviour says otherwise. `rates` are the proven ones."""
    channels = [_reading(names[at], hints[at], signals, at, rates[at]) for at in range(len(names))]
    for start, form in unit_forms(signals, hints).items():
        for column in range(start, start + form.width):
            channels[column] = Channel(names[column], Kind.ROTATION, channels[column].part, form=form)
    triples = with_angle_triples(channels, hints, signals, fps)
    channels = [old if old.kind.relative else new for old, new in zip(channels, triples, strict=True)]
    channels = with_orientations(channels, hints, absolute_triples(signals, (), signals))
    return with_seams(channels, hints, signals)


def with_seams(channels: Sequence[Channel], hints: Sequence[Hint], signals: Signals) -> list[Channel]:
    """Mark where blending would invent a value: where an angle wraps, and where a value jumps."""
    marked = list(channels)
    for column, (channel, hint) in enumerate(zip(channels, hints, strict=True)):
        if channel.kind in (Kind.POSITION, Kind.GRIPPER) and not channel.on_off:
            period = signals.period(column, hint.is_angle) if channel.kind is Kind.POSITION else None
            marked[column] = replace(channel, wraps=period, jump=None if period else signals.jump_size(column))
    return marked


def _reading(name: str, hint: Hint, signals: Signals, column: int, rate: Kind | None) -> Channel:
    if not hint.linear and hint.part is None and signals.counts_time(column) and (hint.clock or not hint.kind):
        return Channel(name, Kind.POSITION, Part.OTHER)
    if rate and (hint.kind is None or hint.kind.relative or hint.kind is Kind.GRIPPER):
        kind = hint.kind if hint.kind and hint.kind.relative else rate
    elif hint.kind is Kind.VELOCITY and (is_setting(signals, column) or _is_motor_speed(hint, signals, column)):
        return Channel(name, Kind.POSITION, Part.OTHER)
    else:
        kind = hint.kind or Kind.POSITION
    switches = kind in (Kind.GRIPPER, Kind.POSITION) and signals.switches(column)
    on_off = switches and signals.travel(column, False) > 0.5 and not (hint.linear or hint.is_angle)
    return Channel(name, kind, hint.part or Part.ARM, on_off=bool(on_off), angular=hint.angular)


def _is_motor_speed(hint: Hint, signals: Signals, column: int) -> bool:
    """A spindle or a pump runs one way, at the speed that was set. A base that a held key drives is the robot."""
    values = signals.values[:, column]
    changes = signals.changes[:, column]
    steady = np.mean(changes == 0) - np.mean(values == 0) > 0.3
    return bool(steady and values.min() >= 0 and hint.part is not Part.BASE and not (hint.linear or hint.angular))


def is_setting(signals: Signals, column: int) -> bool:
    """A speed that is never near zero is one that was set, and not the robot's own."""
    return bool(np.abs(signals.values[:, column]).min() > 0.5 * signals.peaks[column])
