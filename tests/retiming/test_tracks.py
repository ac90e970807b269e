"""What must hold for every kind of channel, on any clock."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from demosmith.motion.channels import Channel, Kind
from demosmith.motion.rotations import Form
from demosmith.retiming.clock import Clock
from demosmith.retiming.timing import Timing
from demosmith.retiming.tracks import Track

SPELLERS = {
    Form.QUATERNION: (Rotation.as_quat, Rotation.from_quat),
    Form.AXIS_ANGLE: (Rotation.as_rotvec, Rotation.from_rotvec),
    Form.EULER: (lambda r: r.as_euler("xyz"), lambda v: Rotation.from_euler("xyz", v)),
    Form.MATRIX: (lambda r: r.as_matrix().reshape(-1, 9), lambda v: Rotation.from_matrix(v.reshape(-1, 3, 3))),
}
CHANNELS = {
    "position": Channel("a", Kind.POSITION),
    "angle": Channel("a", Kind.POSITION, wraps=2 * np.pi),
    "hand": Channel("a", Kind.GRIPPER),
    "switch": Channel("a", Kind.GRIPPER, on_off=True),
    "unknown": Channel("a", Kind.UNKNOWN),
    "delta": Channel("a", Kind.DELTA),
    "velocity": Channel("a", Kind.VELOCITY),
    **{form.value: Channel("a", Kind.ROTATION, form=form) for form in SPELLERS},
    **{f"delta {form.value}": Channel("a", Kind.DELTA, form=form) for form in SPELLERS},
}
every_kind = pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
seeds = st.integers(0, 10_000)


@dataclass
class Case:
    values: np.ndarray
    track: Track
    clock: Clock
    rng: np.random.Generator


def case(channel, seed, drops=True):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 40)
    walk = np.cumsum(rng.normal(0, 0.15, (count, 3)), axis=0) + rng.normal(0, 2, 3)
    if channel.form:
        turns = Rotation.from_rotvec(rng.normal(0, 0.05, (count, 3)) if channel.kind.relative else walk)
        values = SPELLERS[channel.form][0](turns)
        values *= rng.choice([-1, 1], (count, 1)) if channel.form is Form.QUATERNION else 1
    else:
        values = (
            (walk > walk.mean()) * 1.0
            if channel.on_off
            else (walk + np.pi) % (2 * np.pi) - np.pi
            if channel.wraps
            else walk
        )
    durations = rng.uniform(0.3, 2.5, count) * ((rng.random(count) > 0.2 * drops) | (np.arange(count) == count - 2))
    return Case(values, Track(values, [channel] * values.shape[1]), Clock.from_durations(durations), rng)


def gap(channel, one, other):
    if channel.form:
        read = SPELLERS[channel.form][1]
        return (read(np.atleast_2d(one)) * read(np.atleast_2d(other)).inv()).magnitude()
    difference = np.atleast_2d(one) - other
    return np.linalg.norm(np.angle(np.exp(1j * difference)) if channel.wraps else difference, axis=1)


def end_point(channel, values):
    if not channel.kind.relative:
        return values[-1]
    if not channel.form:
        return values.sum(axis=0, dtype=float)
    spell, read = SPELLERS[channel.form]
    total = Rotation.identity(1)
    for step in read(values):
        total = step * total
    return spell(total)[0]


@every_kind
@given(seeds)
def test_a_pace_of_one_is_the_identity(channel, seed):
    values, track = (found := case(channel, seed)).values, found.track
    frames = np.arange(len(values))
    actions, is_pad = Timing(Clock.from_durations(np.ones(len(values))), 7).chunks(track, frames, 7)
    rows = frames[:, None] + np.arange(7)
    np.testing.assert_allclose(actions, values[np.minimum(rows, frames[-1])], atol=1e-5)
    np.testing.assert_array_equal(is_pad, rows > frames[-1])


@every_kind
@given(seeds)
def test_an_episode_keeps_its_end_point(channel, seed):
    found = case(channel, seed)
    retimed = found.track.commands(found.clock.sampling)
    assert len(retimed) == len(found.clock)
    assert gap(channel, end_point(channel, retimed), end_point(channel, found.values)) < 1e-4


@every_kind
@given(seeds)
def test_an_episode_stays_on_its_path(channel, seed):
    """Each new frame is on the shortest way between two recorded ones, so the two gaps add up to theirs."""
    found = case(channel, seed)
    retimed, moments = found.track.commands(found.clock.sampling), found.clock.sampling.moments
    recorded = found.values
    if channel.kind.relative:
        retimed, recorded = (
            np.array([end_point(channel, v[: n + 1]) for n in range(len(v))]) for v in (retimed, recorded)
        )
        moments = found.clock.sampling.edges[1:] - 1
        retimed, moments = retimed[moments >= 0], moments[moments >= 0]
    before, after = (recorded[np.floor(moments + 1e-6).astype(int)], recorded[np.ceil(moments - 1e-6).astype(int)])
    detour = gap(channel, before, retimed) + gap(channel, retimed, after) - gap(channel, before, after)
    np.testing.assert_allclose(detour, 0, atol=1e-3)
    if channel.stepwise:
        assert np.isin(retimed, found.values.astype(np.float32)).all()


@every_kind
@given(seeds, st.booleans())
def test_a_chunk_that_outlasts_the_episode_ends_at_its_end_and_is_padded(channel, seed, by_length):
    found = case(channel, seed, drops=False)
    size, frame = 120, found.rng.integers(len(found.values))
    timing = (
        Timing(Clock(np.arange(len(found.values), dtype=float)), size, np.full(40, found.rng.integers(60, 181)))
        if by_length
        else Timing(found.clock, size)
    )
    [actions], [is_pad] = timing.chunks(found.track, np.array([frame]), size)
    assert not is_pad[0]
    assert is_pad[-1]
    assert (np.diff(is_pad.astype(int)) >= 0).all()
    assert gap(channel, end_point(channel, actions[~is_pad]), end_point(channel, found.values[frame:])) < 1e-4
    assert (actions[is_pad] == actions[~is_pad][-1]).all()


def test_velocity_readings_scale_with_the_pace():
    track = Track(
        np.column_stack([np.arange(9.0), np.full(9, 3.0)]), [Channel("q", Kind.POSITION), Channel("v", Kind.VELOCITY)]
    )
    clock = Clock.from_durations(np.full(9, 0.5))
    np.testing.assert_allclose(
        track.readings(clock.sampling.moments, clock.paces(clock.sampling.moments))[:-1],
        [[0, 6], [2, 6], [4, 6], [6, 6]],
    )
