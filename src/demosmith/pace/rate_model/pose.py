"""The pose that the rate model sees. Nothing in it tells how fast the robot moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus import Episode
from demosmith.motion import rotations
from demosmith.motion.channels import Channel, Channels, Kind, rotation_groups
from demosmith.motion.steps import quaternions_of

_POSE_KINDS = (Kind.POSITION, Kind.ROTATION, Kind.GRIPPER)


@dataclass(frozen=True)
class PoseReader:
    """The state's positions or, with no state, the actions'. Never both: their gap is a velocity."""

    channels: tuple[Channel, ...]
    in_state: bool
    centre: Floats
    scales: Floats

    def read(self, episode: Episode) -> Floats:
        return ((_features(episode, self.channels, self.in_state)[0] - self.centre) / self.scales).astype(np.float32)


def fit_pose_reader(channels: Channels, sample: Sequence[Episode]) -> PoseReader:
    """Values in one unit share a scale, so that an idle joint's noise stays small."""
    in_state = any(c.active and c.kind in (Kind.POSITION, Kind.ROTATION) for c in channels.state)
    vector = channels.state if in_state else channels.action
    features = np.vstack([_features(episode, vector, in_state)[0] for episode in sample])
    units = _features(sample[0], vector, in_state)[1]
    spreads = features.std(axis=0)
    widest = np.array([spreads[[other == unit for other in units]].max() for unit in units])
    # Halfway, because a state often mixes units under names that do not tell them apart.
    scales = np.maximum(np.sqrt(spreads * widest), 1e-9)
    return PoseReader(vector, in_state, features.mean(axis=0), np.maximum(scales, 1e-3 * widest))


def _features(episode: Episode, channels: Sequence[Channel], in_state: bool) -> tuple[Floats, list[object]]:
    values = episode.states if in_state else episode.actions
    blocks: list[tuple[Floats, object]] = []
    for column, channel in enumerate(channels):
        track = values[:, column : column + 1]
        if not channel.active or channel.kind is Kind.ROTATION:
            continue
        if channel.wraps:
            angles = track * rotations.TURN / channel.wraps
            blocks.append((np.hstack([np.cos(angles), np.sin(angles)]), "turn"))
        elif channel.kind in _POSE_KINDS:
            blocks.append((track, channel.unit))
        elif channel.kind.relative and not in_state:
            blocks.append((np.cumsum(track, axis=0) - track, channel.unit))
    blocks += [
        (rotations.to_matrices(quaternions_of(values, group))[:, :6], "turn")
        for group in rotation_groups(channels)
        if not group.relative and any(channel.active for channel in channels[group.columns])
    ]
    units = [unit for block, unit in blocks for _ in range(block.shape[1])]
    return np.hstack([block for block, _ in blocks]), units
