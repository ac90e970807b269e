"""Faults of a session or of a take, planted in any recording's actions and states.

At size 1, angles are those of the field reports: a 17° offset, a 25° calibration, a 120° spike, 21° past a stop.
"""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from tests.builders import add_camera, write_dataset


@dataclass
class Takes:
    """`arm` and `hand` map each working command's column to that of its reading. `degree` is 1° in their units."""

    actions: list
    states: list
    names: list
    state_names: list
    fps: float
    arm: dict
    hand: dict
    degree: float = 1.0
    tasks: list = field(default_factory=list)
    films: dict = field(default_factory=dict)  # camera → the pictures of each episode

    def copy(self):
        actions, states = ([own.copy() for own in side] for side in (self.actions, self.states))
        films = {camera: list(own) for camera, own in self.films.items()}
        return replace(self, actions=actions, states=states, tasks=["pick it up"] * len(actions), films=films)

    def write(self, root):
        actions, states = ([own.astype(np.float32) for own in side] for side in (self.actions, self.states))
        names = {"names": self.names, "state_names": self.state_names, "tasks": self.tasks or None}
        version = "v2.1" if self.films else "v3.0"
        write_dataset(root, actions, states, fps=self.fps, per_file=1000, version=version, **names)
        for camera, films in self.films.items():
            add_camera(root, f"observation.images.{camera}", films, self.fps)
        return root

    def some(self, rng, count=2):
        return sorted(rng.choice(len(self.actions), count, replace=False).tolist())

    def session(self, rng):
        """A tenth to two fifths of the episodes in a row: the last ones, or any."""
        count = max(round(rng.uniform(0.1, 0.4) * len(self.actions)), 2)
        start = len(self.actions) - count
        start = int(rng.integers(start)) if rng.random() < 0.5 else start
        return list(range(start, start + count))

    def joint(self, rng):
        return list(self.arm.items())[rng.integers(len(self.arm))]

    def both(self, episode, columns):
        return (self.actions[episode], list(columns)), (self.states[episode], list(columns.values()))

    def frame_at(self, episode, share):
        """The frame at which the arm has gone this share of its way."""
        steps = np.linalg.norm(np.diff(self.actions[episode][::4, list(self.arm)], axis=0), axis=1)
        return 4 * int(np.searchsorted(np.cumsum(steps), share * steps.sum()))

    def rearrange(self, episode, frames):
        self.actions[episode], self.states[episode] = self.actions[episode][frames], self.states[episode][frames]

    def resample(self, episode, frames):
        for side in (self.actions, self.states):
            side[episode] = _at(side[episode], frames)


def _at(values, frames):
    return np.column_stack([np.interp(frames, np.arange(len(values)), own) for own in values.T])


def command_offset(takes, rng, size):
    (command, _), offset = takes.joint(rng), rng.choice([-17, 17]) * size * takes.degree
    for episode in (episodes := takes.session(rng)):
        takes.actions[episode][:, command] += offset
    return episodes


def recalibrated(takes, rng, size):
    joint, offset = dict([takes.joint(rng)]), rng.choice([-25, 25]) * size * takes.degree
    for episode in (episodes := takes.session(rng)):
        for values, columns in takes.both(episode, joint):
            values[:, columns] += offset
    return episodes


def other_units(takes, rng, size):
    """The arm or the hand, 57 times larger or smaller at size 1."""
    part, factor = [takes.arm, takes.hand][rng.integers(2)], (57.3 * size) ** rng.choice([-1, 1])
    for episode in (episodes := takes.session(rng)):
        for values, columns in takes.both(episode, part):
            values[:, columns] *= factor
    return episodes


def gripper_inverted(takes, rng, _):
    top = max(own[:, list(takes.hand)].max() for own in takes.actions)
    for episode in (episodes := takes.session(rng)):
        for values, columns in takes.both(episode, takes.hand):
            values[:, columns] = top - values[:, columns]
    return episodes


def columns_swapped(takes, rng, _):
    readings = list(takes.arm.values())
    # Only names can show that the order is wrong throughout.
    throughout = takes.names == takes.state_names and rng.random() < 0.5
    for episode in (episodes := list(range(len(takes.states))) if throughout else takes.session(rng)):
        takes.states[episode][:, readings] = takes.states[episode][:, np.roll(readings, len(readings) // 2)]
    return episodes


def repeated_frames(takes, rng, size):
    """Three times at size 1, and never fewer than twice."""
    times = max(round(3 * size), 2)
    for episode in (episodes := takes.session(rng)):
        takes.actions[episode] = _at(takes.actions[episode], np.arange(times * len(takes.actions[episode])) / times)
        takes.states[episode] = np.repeat(takes.states[episode], times, axis=0)
    return episodes


def spike(takes, rng, size):
    for episode in (episodes := takes.some(rng)):
        values, columns = takes.both(episode, dict([takes.joint(rng)]))[rng.integers(2)]
        values[rng.integers(3, len(values) - 3), columns] += 120 * size * takes.degree
    return episodes


def stale_first_row(takes, rng, size):
    """The state begins 40° from where it is, at size 1."""
    for episode in (episodes := takes.some(rng)):
        direction = rng.normal(size=len(takes.arm))
        takes.states[episode][0, list(takes.arm.values())] += 40 * size * takes.degree * direction / max(abs(direction))
    return episodes


def jump(takes, rng, size):
    """From some frame on, a joint is 40° further, at size 1."""
    for episode in (episodes := takes.some(rng)):
        start = takes.frame_at(episode, rng.uniform(0.2, 0.8))
        for values, columns in takes.both(episode, dict([takes.joint(rng)])):
            values[start:, columns] += 40 * size * takes.degree
    return episodes


def action_copies_state(takes, rng, size):
    """For 1.7 s at size 1."""
    for episode in (episodes := takes.some(rng)):
        start = takes.frame_at(episode, rng.uniform(0.1, 0.6))
        frames, pairs = slice(start, start + round(1.7 * size * takes.fps)), takes.arm | takes.hand
        takes.actions[episode][frames, list(pairs)] = takes.states[episode][frames, list(pairs.values())]
    return episodes


def never_grasps(takes, rng, _):
    for episode in (episodes := takes.some(rng)):
        for values, columns in takes.both(episode, takes.hand):
            values[:, columns] = values[0, columns] + 0.01 * (values[:, columns] - values[0, columns])
    return episodes


def abandoned(takes, rng, size):
    """Half of the way is missing at size 1. The recording stops there, or goes on for its usual time."""
    for episode in (episodes := takes.some(rng)):
        frames, stop = np.arange(len(takes.actions[episode])), takes.frame_at(episode, 0.5**size)
        takes.rearrange(episode, np.minimum(frames, stop) if rng.random() < 0.5 else frames[:stop])
    return episodes


def several_takes(takes, rng, size):
    """Three at size 1, and never fewer than two."""
    episode, *others = rng.permutation(takes.some(rng, max(round(3 * size), 2))).tolist()
    for side in (takes.actions, takes.states):
        side[episode] = np.vstack([side[other] for other in (episode, *others)])
    return [episode]


def past_stop(takes, rng, size):
    """A joint stops where most takes still get, and in two the command goes on."""
    command, reading = takes.joint(rng)
    stop = np.quantile([own[:, reading].max() for own in takes.states], 0.5)
    reaching = [at for at, own in enumerate(takes.actions) if np.sum(own[:, command] > stop) > 0.3 * takes.fps]
    episodes = sorted(rng.choice(reaching, min(len(reaching), 2), replace=False).tolist())
    for episode, (actions, states) in enumerate(zip(takes.actions, takes.states, strict=True)):
        beyond = np.maximum(actions[:, command] - stop, 0)
        actions[:, command] -= beyond
        if episode in episodes:
            actions[:, command] += 21 * size * takes.degree * np.convolve(beyond > 0, np.ones(9) / 9, "same")
        states[:, reading] = np.minimum(states[:, reading], stop)
    return episodes


def near_duplicate(takes, rng, size):
    """A copy, cut by a few frames and at another pace, with noise of 0.2° ÷ size."""
    original, copy = takes.some(rng)
    for side in (takes.actions, takes.states):
        side[copy] = side[original] + rng.normal(0, 0.2 / size * takes.degree, side[original].shape)
    takes.resample(copy, np.arange(3, len(takes.actions[copy]) - 3, rng.uniform(0.9, 1.1)))
    return [copy]


def task_spelling(takes, rng, _):
    takes.tasks = ["Pick up the yellow block"] * len(takes.actions)
    variants = [
        "pick up the yellow block.",
        "Pick up  the yellow block ",
        "Pick up the yelow block",
        "Pick up teh yellow block",
    ]
    for episode in (episodes := takes.some(rng, 3)):
        takes.tasks[episode] = variants[rng.integers(len(variants))]
    return episodes


def cameras_swapped(takes, rng, _):
    first, second = takes.films.values()
    for episode in (episodes := takes.session(rng)):
        first[episode], second[episode] = second[episode], first[episode]
    return episodes


def _refilm(takes, episodes, change):
    for films, episode in itertools.product(takes.films.values(), episodes):
        films[episode] = np.ascontiguousarray(change(films[episode]))
    return episodes


def colours_swapped(takes, rng, _):
    return _refilm(takes, takes.session(rng), lambda film: film[..., ::-1])


def camera_turned(takes, rng, _):
    return _refilm(takes, takes.session(rng), lambda film: film[:, ::-1, ::-1])


def video_late(takes, rng, size):
    """By a third of a second at size 1."""
    delay = round(size * takes.fps / 3)
    return _refilm(takes, takes.some(rng), lambda film: film[np.maximum(np.arange(len(film)) - delay, 0)])


# The name of each is the id of its finding.
SIZED = (
    *(command_offset, recalibrated, other_units, repeated_frames, spike, stale_first_row, jump),
    *(action_copies_state, abandoned, several_takes, past_stop, near_duplicate, video_late),
)
FILMED = cameras_swapped, colours_swapped, camera_turned, video_late
MISHAPS = {
    plant.__name__.replace("_", "-"): plant
    for plant in (*SIZED, gripper_inverted, columns_swapped, never_grasps, task_spelling, *FILMED)
}


def _bump(takes, episode, share, seconds):
    """A smooth rise and fall around that share of the way."""
    offsets = (np.arange(len(takes.actions[episode])) - takes.frame_at(episode, share)) / (seconds * takes.fps)
    return np.where(np.abs(offsets) < 0.5, np.cos(np.pi * offsets) ** 2, 0)[:, None]


def _push(takes, episode, rng, degrees):
    direction = rng.choice([-1, 1], len(takes.arm)) * takes.degree
    for values, columns in takes.both(episode, takes.arm):
        values[:, columns] += degrees * direction


def more_grasps(takes, rng, episode):
    """While the hand is at one end of its range, it goes to the other and back."""
    level = takes.actions[episode][:, list(takes.hand)].sum(axis=1)
    bump = _bump(takes, episode, rng.uniform(0.4, 0.5), 1.0)
    other = np.argmax(np.abs(level - level[bump.argmax()]))
    for values, columns in takes.both(episode, takes.hand):
        values[:, columns] += bump * (values[other, columns] - values[:, columns])


def stall(takes, rng, episode):
    """It stops for 2.5 s, and the rest is sped up to the old length."""
    count, at = len(takes.actions[episode]), takes.frame_at(episode, rng.uniform(0.3, 0.7))
    frames = np.linspace(0, count - 1, count - round(2.5 * takes.fps))
    takes.resample(episode, np.sort(np.append(frames, [at] * (count - len(frames)))))


def detour(takes, rng, episode):
    _push(takes, episode, rng, 30 * _bump(takes, episode, rng.uniform(0.3, 0.7), 2.5))


def odd_start(takes, rng, episode):
    frames = np.arange(len(takes.actions[episode]))[:, None]
    _push(takes, episode, rng, 30 * np.clip(1 - frames / takes.frame_at(episode, 0.2), 0, 1))


def odd_end(takes, rng, episode):
    frames, start = np.arange(len(takes.actions[episode]))[:, None], takes.frame_at(episode, 0.8)
    _push(takes, episode, rng, 30 * np.clip((frames - start) / (len(frames) - start), 0, 1))


def jerk(takes, rng, episode):
    """A shake of 3° at 5 Hz, for a second."""
    wave = np.sin(2 * np.pi * 5 * np.arange(len(takes.actions[episode])) / takes.fps)[:, None]
    _push(takes, episode, rng, 3 * wave * _bump(takes, episode, rng.uniform(0.3, 0.7), 1.0))


# Failures that leave an episode's length as it was. The name of each is the kind of its reason.
FUMBLES = {plant.__name__.replace("_", "-"): plant for plant in (more_grasps, stall, detour, odd_start, odd_end, jerk)}
