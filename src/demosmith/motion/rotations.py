"""Rotations in the forms that datasets store, by way of unit quaternions (x, y, z, w)."""

import numpy as np

from demosmith.arrays import Floats, norms
from demosmith.compat import StrEnum

IDENTITY = np.array([0.0, 0.0, 0.0, 1.0])
TURN = 2 * np.pi


class Form(StrEnum):
    QUATERNION = "quaternion"
    QUATERNION_WXYZ = "quaternion_wxyz"
    AXIS_ANGLE = "axis_angle"
    EULER = "euler"
    ROTATION_6D = "rotation_6d"
    MATRIX = "matrix"

    @property
    def width(self) -> int:
        return {"axis_angle": 3, "euler": 3, "rotation_6d": 6, "matrix": 9}.get(self.value, 4)


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(norms(vectors)[..., None], 1e-12)


def compose(second: Floats, first: Floats) -> Floats:
    """The rotation `first` followed by `second`."""
    (x, y, z, w) = np.moveaxis(second, -1, 0)
    (i, j, k, s) = np.moveaxis(first, -1, 0)
    parts = [
        w * i + x * s + y * k - z * j,
        w * j - x * k + y * s + z * i,
        w * k + x * j - y * i + z * s,
        w * s - x * i - y * j - z * k,
    ]
    return np.moveaxis(np.array(parts), 0, -1)


def between(start: Floats, end: Floats) -> Floats:
    """The rotation that, applied after `start`, gives `end`."""
    return compose(end, start * [-1, -1, -1, 1])


def exp(vectors: Floats) -> Floats:
    """Axis times angle → quaternion."""
    angle = norms(vectors)[..., None]
    return np.concatenate([vectors * np.sinc(angle / TURN) / 2, np.cos(angle / 2)], axis=-1)


def log(quaternions: Floats) -> Floats:
    """Quaternion → axis times angle, the short way round."""
    axes, cosine = quaternions[..., :3], quaternions[..., 3]
    sine = np.maximum(norms(axes), 1e-30)
    return axes * (np.where(cosine < 0, -2, 2) * np.arctan2(sine, np.abs(cosine)) / sine)[..., None]


def slerp(start: Floats, end: Floats, fraction: Floats) -> Floats:
    return compose(exp(log(between(start, end)) * fraction[..., None]), start)


def accumulate(steps: Floats) -> Floats:
    """(N, 4) steps → the (N + 1, 4) orientations that they lead through, from the identity."""
    reached = np.vstack([IDENTITY, steps])
    reach = 1
    while reach < len(reached):  # a prefix scan: log N passes instead of N products
        reached[reach:] = compose(reached[reach:], reached[:-reach])
        reach *= 2
    return unit(reached)


def to_quaternions(values: Floats, form: Form) -> Floats:
    """Angles are in radians. Euler angles are roll, pitch and yaw about fixed axes."""
    match form:
        case Form.QUATERNION | Form.QUATERNION_WXYZ:
            ordered = values if form is Form.QUATERNION else np.roll(values, -1, axis=-1)
            return np.where(np.any(ordered, axis=-1, keepdims=True), unit(ordered), IDENTITY)
        case Form.AXIS_ANGLE:
            return exp(values)
        case Form.EULER:
            roll, pitch, yaw = (exp(values * axis) for axis in np.eye(3))
            return compose(yaw, compose(pitch, roll))
        case Form.ROTATION_6D | Form.MATRIX:
            return _from_rows(values[..., :3], values[..., 3:6])


def from_quaternions(quaternions: Floats, form: Form, like: Floats) -> Floats:
    """The inverse of `to_quaternions`. Of a rotation's equivalent values, gives the one nearest `like`."""
    match form:
        case Form.QUATERNION | Form.QUATERNION_WXYZ:
            ordered = quaternions if form is Form.QUATERNION else np.roll(quaternions, 1, axis=-1)
            return _nearer(ordered, -ordered, like)
        case Form.AXIS_ANGLE:
            short = log(quaternions)
            return _nearer(short, short - TURN * unit(short), like)
        case Form.EULER:
            matrix = to_matrices(quaternions)
            roll = np.arctan2(matrix[..., 7], matrix[..., 8])
            pitch = np.arctan2(-matrix[..., 6], np.hypot(matrix[..., 7], matrix[..., 8]))
            yaw = np.arctan2(matrix[..., 3], matrix[..., 0])
            usual = np.stack([roll, pitch, yaw], axis=-1)
            over_the_top = np.pi + usual * [1, -1, 1]
            return _nearer(like + wrapped(usual - like, TURN), like + wrapped(over_the_top - like, TURN), like)
        case Form.ROTATION_6D | Form.MATRIX:
            return to_matrices(quaternions)[..., : form.width]


def to_matrices(quaternions: Floats) -> Floats:
    """(..., 4) → (..., 9), row by row."""
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    rows = [
        *(0.5 - y * y - z * z, x * y - z * w, x * z + y * w),
        *(x * y + z * w, 0.5 - x * x - z * z, y * z - x * w),
        *(x * z - y * w, y * z + x * w, 0.5 - x * x - y * y),
    ]
    return 2 * np.stack(rows, axis=-1)


def wrapped(angles: Floats, period: float) -> Floats:
    """Into [−period / 2, period / 2)."""
    return (angles + period / 2) % period - period / 2


def _nearer(one: Floats, other: Floats, like: Floats) -> Floats:
    distances = [np.linalg.norm(option - like, axis=-1, keepdims=True) for option in (one, other)]
    return np.where(distances[0] <= distances[1], one, other)


def _from_rows(first: Floats, second: Floats) -> Floats:
    first = unit(first)
    third = unit(np.cross(first, second))
    (a, b, c), (d, e, f), (g, h, i) = (np.moveaxis(row, -1, 0) for row in (first, np.cross(third, first), third))
    # Each row is the quaternion times four times one of its parts; the largest part is the most precise.
    rows = [
        [1 + a - e - i, b + d, c + g, h - f],
        [b + d, 1 - a + e - i, f + h, c - g],
        [c + g, f + h, 1 - a - e + i, d - b],
        [h - f, c - g, d - b, 1 + a + e + i],
    ]
    products = np.moveaxis(np.array(rows), (0, 1), (-2, -1))
    largest = np.argmax(np.diagonal(products, axis1=-2, axis2=-1), axis=-1)
    return unit(np.take_along_axis(products, largest[..., None, None], axis=-2)[..., 0, :])
