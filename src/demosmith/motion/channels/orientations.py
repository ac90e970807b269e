"""Find the runs of channels that together represent a rotation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from demosmith.arrays import Floats, norms
from demosmith.motion import rotations
from demosmith.motion.channels.evidence import NEGLIGIBLE, Signals
from demosmith.motion.channels.model import Channel, Kind, Part, rotation_groups
from demosmith.motion.channels.names import Hint
from demosmith.motion.rotations import Form
from demosmith.motion.steps import quaternions_of

UNIT_TOLERANCE = 2e-3
# Larger steps than this, in radians, are really in degrees or scaled to ±1.
LARGEST_TURN = 0.5
FOLLOWS_WITHIN = 0.15  # radians
ROWS_COMPARED = 2000


def unit_forms(signals: Signals, hints: Sequence[Hint]) -> dict[int, Form]:
    """Quaternions and matrices, by their first column. They are known by their unit length."""
    candidates = []
    for form in (Form.MATRIX, Form.ROTATION_6D, Form.QUATERNION):
        for start in range(len(hints) - form.width + 1):
            span = range(start, start + form.width)
            named = sum(hints[column].angular for column in span)
            other = any(hints[column].linear or hints[column].part is Part.HAND for column in span)
            varying = np.count_nonzero(~signals.constant[span])
            if not other and (varying > 1 or named == form.width):
                error = _unit_error(signals.values[:: max(len(signals.values) // ROWS_COMPARED, 1), span], form)
                # Small steps beside a gripper of ±1 have unit length too.
                if error < UNIT_TOLERANCE and (named or not any(_is_sign(signals, column) for column in span)):
                    candidates.append((-form.width, -named, -varying, error, start, form))
    forms: dict[int, Form] = {}
    for *_, start, form in sorted(candidates):
        if all(
            start + form.width <= other_start or other_start + taken.width <= start
            for other_start, taken in forms.items()
        ):
            forms[start] = _ordered(form, hints[start : start + 4], signals.values[:, start])
    return forms


def absolute_triples(actions: Signals, state: Sequence[Channel], states: Signals) -> dict[int, Form]:
    """Runs of three values that the data shows to be an orientation in radians, whatever they are called.

    Either a measured orientation stays close to it, or it is an axis and angle that flips at half a turn.
    """
    rows = slice(None, None, max(len(actions.values) // ROWS_COMPARED, 1))
    measured = [
        quaternions_of(states.values[rows], replace(group, form=form))
        for group in rotation_groups(state)
        if not group.relative and state[group.columns.start].part is not Part.SCENE
        for form in ((Form.QUATERNION, Form.QUATERNION_WXYZ) if group.form.width == 4 else (group.form,))
    ]
    spreads = [(orientation, spread) for orientation in measured if (spread := _spread(orientation)) > NEGLIGIBLE]
    candidates = []
    for start in range(actions.values.shape[1] - 2):
        span = slice(start, start + 3)
        if actions.peaks[span].max() > 1.01 * rotations.TURN or np.count_nonzero(~actions.constant[span]) < 2:
            continue
        if (error := _flip_error(actions, span)) < LARGEST_TURN:
            candidates.append((error, start, Form.AXIS_ANGLE))
        for form in (Form.AXIS_ANGLE, Form.EULER) if spreads else ():
            commanded = rotations.to_quaternions(actions.values[rows, span], form)
            if (error := min(_slip(commanded, orientation) / spread for orientation, spread in spreads)) < 0.4:
                candidates.append((error, start, form))
    forms: dict[int, Form] = {}
    for _, start, form in sorted(candidates):
        if all(abs(start - taken) >= 3 for taken in forms):
            forms[start] = form
    return forms


def with_orientations(channels: Sequence[Channel], hints: Sequence[Hint], triples: Mapping[int, Form]) -> list[Channel]:
    """Join the `triples` into rotations, unless their names or another rotation claim them."""
    joined = list(channels)
    for start, form in triples.items():
        span = slice(start, start + 3)
        named_otherwise = any(hint.linear or hint.part in (Part.ARM, Part.HAND, Part.BODY) for hint in hints[span])
        taken = any(c.form and (c.kind is Kind.ROTATION or c.form.width > 3) for c in joined[span])
        if not (named_otherwise or taken):
            joined = with_rotation(joined, hints, start, form, Kind.ROTATION)
    return joined


def with_rotation(channels: list[Channel], hints: Sequence[Hint], start: int, form: Form, kind: Kind) -> list[Channel]:
    """Mark the channels from `start` on as one rotation. The three unnamed values before it are its position."""
    part = hints[start].part or Part.END_EFFECTOR
    marked = list(channels)
    for column in range(start, start + form.width):
        marked[column] = Channel(channels[column].name, kind, part, form=form)
    for column in range(max(start - 3, 0), start):
        if hints[column].part is None and channels[column].part is Part.ARM:
            marked[column] = replace(channels[column], part=part)
    return marked


def _flip_error(signals: Signals, span: slice) -> float:
    """How far, in radians, the triple's large jumps are from taking an axis of length π to its opposite."""
    errors = []
    for episode in signals.episodes:
        before = episode[:-1, span]
        after = episode[1:, span]
        jumps = norms(after - before) > np.pi
        if not jumps.any():
            continue
        off_seam = np.abs(np.linalg.norm(before[jumps], axis=1) - np.pi)
        as_flip = np.linalg.norm(before[jumps] + after[jumps], axis=1)
        as_wrap = np.linalg.norm(rotations.wrapped(after[jumps] - before[jumps], rotations.TURN), axis=1)
        errors += np.where(as_flip < as_wrap, off_seam + as_flip, np.pi).tolist()
    return float(np.median(errors)) if errors else np.inf


def _slip(commanded: Floats, measured: Floats) -> float:
    """How much the turn from one to the other varies. A controller and its sensor often differ by a fixed turn."""
    return _spread(rotations.compose(measured * [-1, -1, -1, 1], commanded))


def _spread(quaternions: Floats) -> float:
    turns = rotations.log(rotations.between(quaternions[:1], quaternions))
    return float(norms(turns - turns.mean(axis=0)).mean())


def with_angle_triples(
    channels: Sequence[Channel], hints: Sequence[Hint], signals: Signals, fps: float
) -> list[Channel]:
    """Join three named angles into one rotation."""
    joined = list(channels)
    for start in _triples(channels, hints):
        span = slice(start, start + 3)
        first = channels[start]
        largest = np.abs(signals.values[:, span]).max()
        if signals.constant[span].all():
            continue
        if first.kind.relative:
            radians = 1 / fps if first.kind is Kind.VELOCITY else 1.0
            if largest * radians > LARGEST_TURN or any(channel.quantum for channel in channels[span]):
                continue  # with no known unit, adding is as near as one can get; and taps stay whole
            kind = first.kind
            form = hints[start].form or Form.AXIS_ANGLE
        else:
            radians = float(np.pi / 180) if largest > 1.01 * rotations.TURN else 1.0
            kind = Kind.ROTATION
            form = hints[start].form or _smoother_form(signals, span, radians)
        joined[span] = [
            Channel(c.name, kind, c.part, c.active, form=form, radians=radians, follows=c.follows)
            for c in channels[span]
        ]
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
        first = channels[start]
        stop = start + 1
        while stop < len(channels) and _role(channels[stop]) == _role(first):
            stop += 1
        usable = first.angular and not first.form and not first.stepwise
        if usable and hints[start].angular and hints[start].form is not Form.QUATERNION and (stop - start) % 3 == 0:
            yield from range(start, stop, 3)
        start = stop


def _role(channel: Channel) -> tuple[object, ...]:
    return channel.kind, channel.part, channel.angular, channel.form, channel.on_off


def _smoother_form(signals: Signals, span: slice, radians: float) -> Form:
    """`rx, ry, rz` may be either. Read in the wrong form, the seams become jumps."""

    def roughness(form: Form) -> float:
        tracks = (rotations.to_quaternions(episode[:, span] * radians, form) for episode in signals.episodes)
        return sum(float(np.sum(rotations.log(rotations.between(q[:-1], q[1:])) ** 2)) for q in tracks)

    return min(Form.EULER, Form.AXIS_ANGLE, key=roughness)


def _is_sign(signals: Signals, column: int) -> bool:
    return not signals.constant[column] and bool(np.isin(signals.values[:, column], (-1, 1)).all())


def _unit_error(values: Floats, form: Form) -> float:
    values = values[values.any(axis=1)]  # recorders write zeros until the first reading
    if not len(values):
        return np.inf
    rows = values.reshape(len(values), -1, 4 if form is Form.QUATERNION else 3)
    if form is Form.MATRIX and np.linalg.det(rows).min() < 0:
        return np.inf
    return float(np.abs(rows @ rows.swapaxes(1, 2) - np.eye(rows.shape[1])).max())


def _ordered(form: Form, hints: Sequence[Hint], values: Floats) -> Form:
    """Blending does not depend on the order. Composing does, and a small turn's scalar part stays near 1."""
    named = any(hint.scalar_part for hint in hints)
    scalar_first = hints[0].scalar_part if named else np.abs(values).min() > 0.95
    return Form.QUATERNION_WXYZ if form is Form.QUATERNION and scalar_first else form
