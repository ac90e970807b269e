"""The one function that carries values onto a new clock, each by its channel's rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats
from demosmith.corpus import Episode
from demosmith.motion.channels import Channel, Channels, Part, Rule
from demosmith.retiming.clock import Clock
from demosmith.retiming.discrete import code_frames, moved_events
from demosmith.retiming.tracks import Track


def retime(
    values: NDArray[Any], channels: Sequence[Channel], clock: Clock, commands: bool, rate_ratio: float = 1.0
) -> Floats:
    """(N, D) values → (len(clock), D) in float64. `rate_ratio` is the new frame rate over the old.

    `commands` say what to do from their frame on. Readings say what had happened by then, and keep the robot's lag.
    """
    values = values.astype(np.float64, copy=False)
    if clock.as_recorded and rate_ratio == 1:
        return values
    track = Track(values, channels, np.float64, clock.spans if commands else None)
    if commands:
        result = track.commands(clock.sampling)
    else:
        result = track.readings(clock.observed, clock.paces(clock.observed))
        # A gripper has a lag of its own, and must never be seen to close before it is told to.
        if any(hands := [channel.part is Part.HAND for channel in channels]) and clock.lag[0]:
            moments = clock.sampling.moments
            result = np.where(hands, track.readings(moments, clock.paces(moments)), result)

    for column, channel in enumerate(channels):
        recorded = values[:, column : column + 1]
        if channel.rule is Rule.RATE:
            result[:-1, column] *= rate_ratio  # the last frame lasts one frame at any rate
        elif channel.rule is Rule.CODE:
            result[:, column] = recorded[code_frames(recorded, clock), 0]
        elif channel.rule is Rule.EVENT:
            result[:, column] = moved_events(recorded, clock)[:, 0]
        elif channel.rule is Rule.HELD:
            result[:, column] = recorded[clock.reached_frames if commands else clock.nearest_frames, 0]
    return result


def filled_in(episode: Episode, channels: Channels) -> Episode:
    """With the frames that the recorder dropped, so that every row lasts one frame."""
    if episode.spans is None:
        return episode
    clock = Clock.recorded(len(episode), episode.spans)
    actions = retime(episode.actions, channels.action, clock, commands=True)
    states = retime(episode.states, channels.state, clock, commands=False)
    return replace(episode, actions=actions, states=states, spans=None)


def in_integers(channels: Sequence[Channel]) -> list[Channel]:
    """For a column of integers. Rounding each step alone would lose its sum, so the running sum is rounded."""
    return [replace(c, quantum=c.quantum or 1.0) if c.rule is Rule.STEP else c for c in channels]
