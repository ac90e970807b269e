"""Decide what a dataset's channels are, or say what the user has to write down."""

from collections.abc import Sequence
from dataclasses import replace

from demosmith.arrays import Floats
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.channels.actions import IGNORED, infer_actions, responses, with_activity
from demosmith.corpus.channels.evidence import Agreement, Signals
from demosmith.corpus.channels.file import ChannelsFile
from demosmith.corpus.channels.model import Channel, Channels, Kind, Part, rotation_groups
from demosmith.corpus.channels.names import Hint
from demosmith.corpus.channels.orientations import with_angle_triples, with_rotation_followers
from demosmith.corpus.channels.presets import read_hints
from demosmith.corpus.channels.state import infer_state, wrap_of
from demosmith.corpus.vectors import Columns
from demosmith.errors import ChannelError, some_of

LAGS_IN_SECONDS = (0, 0.05, 0.1, 0.2, 0.35)
EXACT = 0.999


def infer_channels(corpus: Corpus, sample: Sequence[Episode], stated: ChannelsFile | None = None) -> Channels:
    """What the user `stated` comes first, then clear evidence in the `sample`, then names and presets."""
    stated = stated or ChannelsFile()
    actions, states = Signals([e.actions for e in sample]), Signals([e.states for e in sample])
    hints = read_hints(corpus.action, corpus.robot, is_action=True)
    state_hints = read_hints(corpus.state, corpus.robot, is_action=False)
    state = infer_state(corpus.state.names, state_hints, states, corpus.fps)
    state = stated.applied("state", state)

    lags = sorted({round(seconds * corpus.fps) for seconds in LAGS_IN_SECONDS} | {1})
    found = Agreement(actions, states, lags)
    answers = responses(hints, state, state_hints, found, corpus.fps)
    ignored = [_ignored(hint, state_hints, levels) for hint, levels in zip(hints, found.level, strict=True)]
    action = infer_actions(corpus.action.names, hints, actions, answers, ignored, stated.kind)

    # Deltas that are exactly the differences of the state's angles add up; all others compose.
    differences = found.change.max(axis=1, initial=0) > EXACT
    triples = with_angle_triples(action, hints, actions, corpus.fps)
    for group in rotation_groups(triples):
        if not (group.relative and (differences | actions.constant)[group.columns].all()):
            action[group.columns] = triples[group.columns]
    action = with_rotation_followers(action, state, actions, states)
    action = [replace(channel, wraps=wrap_of(channel, actions, at)) for at, channel in enumerate(action)]
    action = stated.applied("action", with_activity(stated.applied("action", action), actions))

    channels = Channels(
        Columns(corpus.action.columns, corpus.state.columns),
        tuple(action),
        tuple(stated.applied("state", _without_idle_readings(_with_gripper_readings(state, action), states))),
    )
    _check(channels, stated)
    return channels


def _ignored(hint: Hint, state_hints: Sequence[Hint], levels: Floats) -> bool:
    """Whether the state has a value of the same name, which does not follow."""
    namesakes = [other.subject == hint.subject for other in state_hints]
    return any(namesakes) and bool(levels[namesakes].max() < IGNORED)


def _with_gripper_readings(state: Sequence[Channel], action: Sequence[Channel]) -> list[Channel]:
    followers = {channel.follows for channel in action if channel.kind is Kind.GRIPPER}
    named = any(channel.kind is Kind.GRIPPER for channel in state)
    return [
        replace(channel, kind=Kind.GRIPPER, part=Part.HAND, wraps=None)
        if channel.name in followers and channel.kind is Kind.POSITION and not named
        else channel
        for channel in state
    ]


def _without_idle_readings(state: Sequence[Channel], states: Signals) -> list[Channel]:
    """An object's place matters even if it never moves. A part of the robot that never moves does not."""
    return [
        channel if channel.part is Part.SCENE or not channel.active else judged
        for channel, judged in zip(state, with_activity(state, states, takes_part=0), strict=True)
    ]


def _check(channels: Channels, stated: ChannelsFile) -> None:
    rotation_groups(channels.action)
    rotation_groups(channels.state)
    for channel in channels.action:
        if channel.follows and channels.state_position(channel) is None:
            raise ChannelError(
                f"{channel.name} is said to follow {channel.follows}, which is not in the state.\n"
                f"The state has: {some_of((other.name for other in channels.state), 20) or 'nothing'}."
            )
    moving = [channel for channel in channels.action if channel.active and channel.part is not Part.HAND]
    clear = [channel for channel in moving if channel.kind is not Kind.UNKNOWN]
    unclear = [c.name for c in moving if c.kind is Kind.UNKNOWN and not stated.gives_kind(c.name)]
    if unclear and (not clear or (len(unclear) > 1 and len(unclear) >= len(clear))):
        raise ChannelError(
            f"it is unclear whether the actions are absolute or relative ({some_of(unclear)}): "
            "their names do not say, and no state value follows them.\n"
            "Write the line `actions: absolute` (targets to reach) or `actions: relative` (deltas or "
            "velocities) in a file, and pass it with --channels FILE."
        )
