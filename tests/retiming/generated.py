"""Random recordings whose every value has a known meaning, and what must hold of that value on any clock."""

from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from tests.builders import write_dataset

SPELLINGS = {
    "quat": (Rotation.as_quat, Rotation.from_quat, ["qx", "qy", "qz", "qw"]),
    "rotvec": (Rotation.as_rotvec, Rotation.from_rotvec, ["rx", "ry", "rz"]),
    "euler": (lambda r: r.as_euler("xyz"), lambda v: Rotation.from_euler("xyz", v), ["roll", "pitch", "yaw"]),
}
ARMS = ("joints", "pose", "deltas", "integer deltas", "taps", "velocities")


@dataclass
class Block:
    """Neighbouring values of one meaning. `tracks` has them for each episode."""

    meaning: str
    names: list
    tracks: list
    detail: object = None


@dataclass
class Recording:
    description: dict
    fps: int
    columns: dict = field(default_factory=dict)

    def write(self, root):
        stacked = {
            key: [np.hstack(own) for own in zip(*(b.tracks for b in blocks), strict=True)]
            for key, blocks in self.columns.items()
            if blocks
        }
        names = {key: [n for b in blocks for n in b.names] for key, blocks in self.columns.items()}
        actions, states = stacked.pop("action"), stacked.pop("observation.state", None)
        named = dict(names=names["action"], state_names=names["observation.state"]) if self.description["named"] else {}
        more = {key: [values[:, 0] for values in tracks] for key, tracks in stacked.items()}
        return write_dataset(root, actions, states, fps=self.fps, more=more, **named)


def generate(seed):
    rng = np.random.default_rng(seed)
    fps, arm = int(rng.choice([10, 15, 20, 30, 50])), ARMS[seed % len(ARMS)]
    told = dict(arm=arm, fps=fps, named=rng.random() < 0.6, state=rng.random() < 0.85, lag=int(rng.integers(0, 5)))
    told |= dict(softness=rng.choice([0, 0.3, 0.6]), noise=rng.choice([0, 1e-4, 5e-4]))
    places = [_places(rng, fps) for _ in range(rng.integers(4, 8))]

    def paths(width):
        corners = rng.uniform(-1, 1, (6, width))
        return [CubicSpline(np.linspace(0, 1, 6), corners + rng.normal(0, 0.04, corners.shape))(at) for at in places]

    def noisy(tracks, size):
        return [track + rng.normal(0, told["noise"] * size, track.shape) for track in tracks]

    def followed(tracks):
        late = (track[np.maximum(np.arange(len(track)) - told["lag"], 0)] for track in tracks)
        return [own[0] + lfilter([1 - told["softness"]], [1, -told["softness"]], own - own[0], axis=0) for own in late]

    action, state = [], []
    if arm == "joints":
        width = int(rng.choice([2, 5, 7, 14, 40]))
        size, centre, turn = [(1, 0, 2 * np.pi), (60, 0, 360), (35, 0, 200), (600, 2048, 4096)][rng.integers(4)]
        names, moves = [f"joint_{n}.pos" for n in range(width)], [centre + size * path for path in paths(width)]
        action.append(Block("position", names, noisy(moves, size)))
        state.append(Block("position", names, noisy(followed(moves), size)))
        if rng.random() < 0.5:
            speeds = [fps * np.gradient(track, axis=0) for track in followed(moves)]
            state.append(Block("rate", [name.replace("pos", "vel") for name in names], speeds, state[0]))
        if rng.random() < 0.5:
            low, angles = centre - turn / 2, [centre + turn / 2 + size * path for path in paths(1)]
            for vector, own in ((action, angles), (state, followed(angles))):
                vector.append(Block("angle", ["wrist_roll.pos"], [(a - low) % turn + low for a in own], turn))
    elif arm == "pose":
        size, form, measured = rng.choice([0.2, 200]), *rng.choice(list(SPELLINGS), 2)
        moves, turns = [size * (path + [2, 0, 1.5]) for path in paths(3)], [0.4 * path for path in paths(3)]  # noqa: RUF005
        base = Rotation.from_rotvec([[np.pi, 0, 0], [2.2, 2.2, 0], [0.3, 0.2, 1]][rng.integers(3)])
        told |= dict(form=form, measured=measured)
        for vector, own, spelling, angles in (
            (action, moves, form, turns),
            (state, followed(moves), measured, followed(turns)),
        ):
            spell, read, names = SPELLINGS[spelling]
            vector.append(Block("position", list("xyz"), noisy(own, size)))
            vector.append(Block("rotation", names, [spell(Rotation.from_rotvec(a) * base) for a in angles], read))
    else:
        width, size = int(rng.choice([2, 3])), rng.choice([0.2, 200])
        moves = [size * path for path in paths(width)]
        if arm in ("integer deltas", "taps"):
            quantum = size / (3 * fps if arm == "integer deltas" else fps / 5)
            moves = [np.rint(path / quantum) * quantum for path in moves]
        steps = [np.diff(path, axis=0, append=path[-1:]) for path in moves]
        if arm == "integer deltas":
            commands = [np.rint(own / quantum).astype(int) for own in steps]
        else:
            gain = fps if arm == "velocities" else rng.choice([1, 20 / size])
            commands = [own * gain for own in steps]
        prefix = "v" if arm == "velocities" else rng.choice(["delta_", ""])
        action.append(
            Block("velocity" if arm == "velocities" else "step", [prefix + n for n in "xyz"[:width]], commands)
        )
        state.append(Block("position", list("xyz"[:width]), noisy(followed(moves), size)))

    closed = [((at > 0.4) & (at < 0.8))[:, None] for at in places]
    hand = told["hand"] = rng.choice(["none", "switch", "codes"] + ["continuous"] * (arm != "integer deltas"))
    whole = int if arm == "integer deltas" else float
    if hand == "switch":
        off, on = [(0, 1), (1, -1), (100, 0)][rng.integers(3)]
        action.append(Block("code", ["gripper"], [np.where(own, on, off).astype(whole) for own in closed]))
    elif hand == "codes":
        pulses = [1 - np.diff(own * 1, axis=0, append=0) for own in closed]
        action.append(Block("code", [rng.choice(["gripper", "gripper_delta"])], [own.astype(whole) for own in pulses]))
    elif hand == "continuous":
        opening = [np.interp(at, [0.33, 0.4, 0.8, 0.87], [1, 0, 0, 1])[:, None] for at in places]
        action.append(Block("position", ["gripper"], opening))
    if hand != "none":
        reading = opening if hand == "continuous" else [1.0 - own for own in closed]
        state.append(Block("position", ["gripper"], [0.08 * track for track in followed(reading)]))

    def once(shares):
        return [np.isin(np.arange(len(at)), np.searchsorted(at, shares))[:, None] for at in places]

    other = {
        "next.reward": Block("event", [], [own * 0.5 for own in once(np.sort(rng.uniform(0.1, 0.95, 3)))]),
        "bumped": Block("event", [], once([rng.uniform(0.1, 0.9)])),
        "phase": Block("code", [], [(np.digitize(at, [0.2, 0.5, 0.53]) * 3 % 5)[:, None] for at in places]),
        "fan_speed": Block("position", [], [np.full((len(at), 1), 0.25) for at in places]),
    }
    columns = {"action": action, "observation.state": state * bool(told["state"])}
    return Recording(told, fps, columns | {key: [block] for key, block in other.items() if rng.random() < 0.5})


def _places(rng, fps):
    """From 0 to 1, at an operator's own pace, with idle ends and perhaps a hesitation."""
    count = round(fps * rng.uniform(3.5, 7))
    pace = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, 7), [0.2, *rng.uniform(0.7, 1.3, 5), 0.2])
    stop = rng.integers(count // 5, count)
    pace = np.insert(pace, stop, np.zeros(rng.choice([0, fps])))
    pace = np.pad(pace, rng.integers(1, fps, 2))
    return np.cumsum(pace) / pace.sum()


def faults(recording, exported, fps, solved=False):
    """What is wrong in the `exported` episodes, each a mapping of columns to (N, D) values."""
    for key, blocks in recording.columns.items():
        for episode, rows in enumerate(exported if blocks else ()):
            parts = np.split(
                rows[key].astype(float), np.cumsum([block.tracks[0].shape[1] for block in blocks])[:-1], axis=1
            )
            for block, new in zip(blocks, parts, strict=True):
                old = block.tracks[episode].astype(float)
                source = parts[blocks.index(block.detail)] if block.meaning == "rate" else None
                if not _holds(block, old, new, recording.fps, fps, source, solved and key == "action"):
                    yield f"{key} {block.names[:3]} ({block.meaning}) in episode {episode}"


def _holds(block, old, new, old_fps, fps, source, solved):
    match block.meaning:
        case "position":
            return _distance_to_path(old, new) <= 0.01 * (1 + solved * np.sqrt(old.shape[1])) * np.ptp(old) + 1e-6
        case "angle":
            circle = [np.hstack([f(2 * np.pi * own / block.detail) for f in (np.cos, np.sin)]) for own in (old, new)]
            return _distance_to_path(*circle) < 0.03 and np.ptp(np.vstack([old, new])) <= 1.001 * block.detail
        case "rotation":
            matrices = [block.detail(own).as_matrix().reshape(-1, 9) for own in (old, new)]
            return _distance_to_path(*matrices) < np.radians(1) * np.sqrt(2)
        case "step":
            return np.allclose(new.sum(axis=0), old.sum(axis=0), atol=1e-4 * np.abs(old).sum())
        case "velocity":
            return np.allclose(
                new.sum(axis=0) / fps, old.sum(axis=0) / old_fps, atol=0.01 * np.abs(old).sum() / old_fps
            )
        case "rate":
            return abs(np.abs(new).sum() / np.abs(fps * np.gradient(source, axis=0)).sum() - 1) < 0.15
        case "code":
            return np.array_equal(*(own[np.append(True, np.diff(own[:, 0]) != 0)] for own in (old, new)))
        case "event":
            return np.array_equal(old[old != 0], new[new != 0])


def _distance_to_path(path, points):
    """Of the point that is farthest from the straight pieces between the path's rows."""
    starts, pieces = path[:-1], np.diff(path, axis=0)
    along = (points @ pieces.T - np.sum(starts * pieces, axis=1)) / np.maximum(np.sum(pieces**2, axis=1), 1e-30)
    nearest = starts + along.clip(0, 1)[..., None] * pieces
    return np.linalg.norm(points[:, None] - nearest, axis=2).min(axis=1).max()
