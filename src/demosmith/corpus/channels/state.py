"""Work out what each value of the state is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demosmith.corpus.channels.evidence import NEGLIGIBLE, Agreement, Signals
from demosmith.corpus.channels.model import Channel, Kind, Part
from demosmith.corpus.channels.names import Hint
from demosmith.corpus.channels.orientations import unit_forms, with_angle_triples

DERIVATIVE = 0.9


def infer_state(names: Sequence[str], hints: Sequence[Hint], signals: Signals, fps: float) -> list[Channel]:
    """A state value is a position unless its name or its behaviour says otherwise."""
    derivatives = _derivatives(signals)
    channels = []
    for column, (name, hint) in enumerate(zip(names, hints, strict=True)):
        kind = hint.kind or (Kind.VELOCITY if derivatives[column] else Kind.POSITION)
        if signals.counts_time(column) and hint.kind is None and hint.part is None and not hint.linear:
            kind = Kind.UNKNOWN
        on_off = (
            kind in (Kind.GRIPPER, Kind.POSITION) and signals.switches(column) and signals.travel(column, False) > 0.5
        )
        channels.append(Channel(name, kind, hint.part or Part.ARM, on_off=bool(on_off), angular=hint.angular))
    for start, form in unit_forms(signals, hints).items():
        for column in range(start, start + form.width):
            channels[column] = Channel(names[column], Kind.ROTATION, channels[column].part, form=form)
    triples = with_angle_triples(channels, hints, signals, fps)
    channels = [old if old.kind.relative else new for old, new in zip(channels, triples, strict=True)]
    # A copy of the previous frame would tell the rate model how fast the operator is.
    active = (np.ptp(signals.values, axis=0) > NEGLIGIBLE) & ~signals.echoes()
    return [
        replace(channel, active=bool(active[column]), wraps=wrap_of(channel, signals, column))
        for column, channel in enumerate(channels)
    ]


def wrap_of(channel: Channel, signals: Signals, column: int) -> float | None:
    return signals.period(column) if channel.kind is Kind.POSITION and not channel.on_off else None


def _derivatives(signals: Signals) -> list[bool]:
    """Which channels are the rate of change of another, measured forward or backward."""
    later = Signals([episode[1:] for episode in signals.episodes])
    earlier = Signals([episode[:-1] for episode in signals.episodes])
    change = np.maximum(Agreement(signals, signals, [0]).change, Agreement(later, earlier, [0]).change)
    np.fill_diagonal(change, 0)
    # A position far from zero also agrees with any steady motion, so its ups and downs must agree too.
    steps = Signals([np.diff(episode, axis=0) for episode in signals.episodes])
    level = np.maximum(Agreement(earlier, steps, [0]).level, Agreement(later, steps, [0]).level)
    return [bool((row > DERIVATIVE).any()) for row in np.minimum(change, level)]
