"""Swap commands for the poses that the robot reached."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demosmith.corpus import Episode
from demosmith.errors import ChannelError, some_of
from demosmith.motion.channels import Channels, Kind, Part

# A state in the action's unit stays within this share of the command's range, on average.
SAME_UNIT = 0.2


def with_reached_poses(episode: Episode, channels: Channels) -> Episode:
    """Each action becomes the next frame's state. Grippers keep their commands, which carry the grip force."""
    actions = episode.actions.copy()
    following = np.vstack([episode.states[1:], episode.states[-1:]])
    for column, follower in _pairs(channels):
        actions[:, column] = following[:, follower]
    return replace(episode, actions=actions)


def check_reachable(channels: Channels, sample: Sequence[Episode]) -> None:
    """Refuse unless every arm channel in use has a state value in its own unit."""
    actions = np.vstack([e.actions for e in sample])
    states = np.vstack([e.states for e in sample])
    alike = {
        column
        for column, follower in _pairs(channels)
        if abs(np.mean(actions[:, column] - states[:, follower])) <= SAME_UNIT * np.ptp(actions[:, column])
        and 0.6 * actions[:, column].std() <= states[:, follower].std() <= 1.3 * actions[:, column].std()
    }
    lacking = [
        channel.name
        for column, channel in enumerate(channels.action)
        if channel.active
        and channel.part in (Part.ARM, Part.END_EFFECTOR)
        and not channel.stepwise
        and column not in alike
    ]
    if lacking:
        raise ChannelError(
            f"--reached needs absolute actions and a state in the same unit, which is not so for {some_of(lacking)}.\n"
            "Leave --reached out, or name each one's state value with `follows:` in a --channels file."
        )


def _pairs(channels: Channels) -> list[tuple[int, int]]:
    commands = channels.action
    return [
        (command, reading)
        for command, reading in channels.pairs().items()
        if commands[command].kind in (Kind.POSITION, Kind.ROTATION) and commands[command].part is not Part.HAND
    ]
