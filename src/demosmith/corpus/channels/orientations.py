"""Find the runs of channels that together spell a rotation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus import rotations
from demosmith.corpus.channels.evidence import Signals
from demosmith.corpus.channels.model import Channel, Kind, Part, rotation_groups
from demosmith.corpus.channels.names import Hint
from demosmith.corpus.rotations import Form
from demosmith.corpus.steps import quaternions_of

UNIT_TOLERANCE = 2e-3
# Larger steps than this, in radians, are really in degrees or scaled to ±1.
LARGEST_TURN = 0.5
FOLLOWS_WITHIN = 0.15


def unit_forms(signals: Signals, hints: Sequence[Hint]) -> dict[int, Form]:
    """Quaternions and matrices, by their first column. Their unit length gives them away."""
    candidates = []
    for form in (Form.MATRIX, Form.ROTATION_6D, Form.QUATERNION):
        for start in range(len(hints) - form.width + 1):
            span = range(start, start + form.width)
            named = sum(hints[column].angular for column in span)
            other = any(hints[column].linear or hints[column].part is Part.HAND for column in span)
            varying = np.count_nonzero(~signals.constant[span])
            if not other and (varying > 1 or named == form.width):
                error = _unit_error(signals.values[:: max(len(signals.values) // 2000, 1), span], form)
                if error < UNIT_TOLERANCE:
                    candidates.append((-form.width, -named, -varying, error, start, form))
    found: dict[int, Form] = {}
    for *_, start, form in sorted(candidates):
        if all(start + form.width <= at or at + taken.width <= start for at, taken in found.items()):
            found[start] = _ordered(form, hints[start], signals.values[:, start])
    return found


def with_angle_triples(
    channels: Sequence[Channel], hints: Sequence[Hint], signals: Signals, fps: float
) -> list[Channel]:
    """Join three named angles into one rotation."""
    joined = list(channels)
    for start in _triples(channels, hints):
        span, first = slice(start, start + 3), channels[start]
        largest = np.abs(signals.values[:, span]).max()
        if signals.constant[span].all():
            continue
        if first.kind.relative:
            radians = 1 / fps if first.kind is Kind.VELOCITY else 1.0
            if largest * radians > LARGEST_TURN:
                continue  # with no known unit, adding is as near as one can get
            kind, form = first.kind, hints[start].form or Form.AXIS_ANGLE
        else:
            radians = float(np.pi / 180) if largest > 1.01 * rotations.TURN else 1.0
            kind, form = Kind.ROTATION, hints[start].form or _smoother_form(signals, span, radians)
        joined[span] = [replace(c, kind=kind, form=form, radians=radians, angular=False) for c in channels[span]]
    return joined


def with_rotation_followers(
    action: Sequence[Channel], state: Sequence[Channel], actions: Signals, states: Signals
) -> list[Channel]:
    """Pair each commanded orientation with the measured one, in the same form, that stays closest to it."""
    paired = list(action)
    for group in rotation_groups(action):
        commanded = quaternions_of(actions.values, group)
        gaps = {
            other.columns.start: np.abs(
                rotations.log(rotations.between(commanded, quaternions_of(states.values, other)))
            ).mean()
            for other in rotation_groups(state)
            if other.form is group.form and not other.relative and not group.relative
        }
        if gaps and min(gaps.values()) < FOLLOWS_WITHIN:
            followers = state[min(gaps, key=gaps.__getitem__) :]
            paired[group.columns] = [
                replace(c, follows=f.name) for c, f in zip(action[group.columns], followers, strict=False)
            ]
    return paired


def _triples(channels: Sequence[Channel], hints: Sequence[Hint]) -> Iterator[int]:
    """Where runs of three alike angles start. Longer runs are split only if they divide evenly."""
    start = 0
    while start < len(channels):
        first, stop = channels[start], start + 1
        while stop < len(channels) and replace(channels[stop], name=first.name, follows=first.follows) == first:
            stop += 1
        usable = first.angular and not first.form and first.kind is not Kind.UNKNOWN
        if usable and hints[start].angular and hints[start].form is not Form.QUATERNION and (stop - start) % 3 == 0:
            yield from range(start, stop, 3)
        start = stop


def _smoother_form(signals: Signals, span: slice, radians: float) -> Form:
    """`rx, ry, rz` may be either. Read in the wrong form, the seams become jumps."""

    def roughness(form: Form) -> float:
        tracks = (rotations.to_quaternions(episode[:, span] * radians, form) for episode in signals.episodes)
        return sum(float(np.sum(rotations.log(rotations.between(q[:-1], q[1:])) ** 2)) for q in tracks)

    return min(Form.EULER, Form.AXIS_ANGLE, key=roughness)


def _unit_error(values: Floats, form: Form) -> float:
    values = values[values.any(axis=1)]  # recorders write zeros until the first reading
    if not len(values):
        return np.inf
    rows = values.reshape(len(values), -1, 4 if form is Form.QUATERNION else 3)
    if form is Form.MATRIX and np.linalg.det(rows).min() < 0:
        return np.inf
    return float(np.abs(rows @ rows.swapaxes(1, 2) - np.eye(rows.shape[1])).max())


def _ordered(form: Form, first: Hint, values: Floats) -> Form:
    """The order only matters for relative quaternions, whose scalar part stays near 1."""
    scalar_first = first.scalar_part or np.abs(values).min() > 0.95
    return Form.QUATERNION_WXYZ if form is Form.QUATERNION and scalar_first else form
