"""Decide what a dataset's channels are, or say what the user has to write down."""

from collections.abc import Sequence
from dataclasses import replace

from demosmith.arrays import Floats
from demosmith.corpus import Columns, Corpus, Episode
from demosmith.errors import ChannelError, some_of
from demosmith.motion.channels import orientations
from demosmith.motion.channels.actions import infer_actions, responses, with_activity
from demosmith.motion.channels.agreement import EXACT, IGNORED, LIKELY, Agreement
from demosmith.motion.channels.doubts import check_clear
from demosmith.motion.channels.evidence import Signals
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.model import Channel, Channels, Kind, Part, Rule, rotation_groups
from demosmith.motion.channels.names import Hint
from demosmith.motion.channels.other_columns import infer_other_columns, other_columns
from demosmith.motion.channels.presets import read_hints
from demosmith.motion.channels.state import infer_state, with_seams


def infer_all_channels(corpus: Corpus, sample: Sequence[Episode], stated: ChannelsFile) -> Channels:
    """Of the action, the state and every other column."""
    channels = infer_channels(corpus, sample, stated)
    other = infer_other_columns(corpus, channels, sample, other_columns(corpus))
    return replace(channels, other=stated.applied_to_other(other))


def infer_channels(corpus: Corpus, sample: Sequence[Episode], stated: ChannelsFile | None = None) -> Channels:
    """What the user `stated` comes first, then clear evidence in the `sample`, then names and presets."""
    stated = stated or ChannelsFile()
    recorded_actions = Signals([episode.actions for episode in sample])
    recorded_states = Signals([episode.states for episode in sample])
    actions = recorded_actions.without_glitches()
    states = recorded_states.without_glitches()
    hints = read_hints(corpus.action, corpus.robot, is_action=True)
    state_hints = read_hints(corpus.state, corpus.robot, is_action=False)
    agreement = Agreement.of_controller(actions, states, corpus.fps)

    state = infer_state(corpus.state.names, state_hints, states, corpus.fps, agreement.commanded_by >= 0)
    state = _with_glitches_unblended(state, recorded_states, states)
    steps = [hint.kind if _is_named_step(hint, actions, at) else None for at, hint in enumerate(hints)]
    state = stated.applied("state", _with_step_readings(state, steps, agreement))

    best_responses = responses(hints, state, state_hints, agreement, corpus.fps)
    unfollowed = [
        _is_unfollowed(hint, state_hints, levels) for hint, levels in zip(hints, agreement.level, strict=True)
    ]
    action = infer_actions(corpus.action.names, hints, actions, best_responses, unfollowed, stated.kind)
    action = _with_triples(action, hints, agreement, corpus.fps)
    if not (stated.kind and stated.kind.relative):
        action = orientations.with_orientations(action, hints, orientations.absolute_triples(actions, state, states))
    action = with_seams(orientations.with_rotation_followers(action, state, actions, states), hints, actions)
    action = _with_glitches_unblended(action, recorded_actions, actions)
    action = stated.applied("action", with_activity(stated.applied("action", action), actions))

    state = _without_false_codes(state, action)
    step_kinds = [channel.kind if channel.kind.relative else None for channel in action]
    state = _with_step_readings(state, step_kinds, agreement)
    state = stated.applied("state", _without_idle_readings(_with_gripper_readings(state, action), states))
    channels = Channels(Columns(corpus.action.columns, corpus.state.columns), tuple(action), tuple(state))
    _check_consistent(channels)
    check_clear(channels, hints, actions, corpus.fps, stated)
    return channels


def _with_glitches_unblended(channels: Sequence[Channel], recorded: Signals, cleaned: Signals) -> list[Channel]:
    return [
        replace(channel, jump=channel.jump or float(f"{span:.3g}"))
        if channel.rule is Rule.BLENDED and span < recorded_span
        else channel
        for channel, span, recorded_span in zip(channels, cleaned.ranges, recorded.ranges, strict=True)
    ]


def _is_named_step(hint: Hint, actions: Signals, column: int) -> bool:
    return bool(hint.kind and hint.kind.relative and actions.share_at_zero(column) > 0.2)


def _with_step_readings(state: Sequence[Channel], steps: Sequence[Kind | None], agreement: Agreement) -> list[Channel]:
    """A reading that follows the level of a step is a step too. `steps` has the kind of each action that is one."""
    marked = list(state)
    for column, leader in enumerate(agreement.commanded_by.tolist()):
        channel = state[column]
        kind = steps[leader] if leader >= 0 else None
        adds_up = agreement.change[:, column].max() >= LIKELY and not agreement.same_unit[leader, column]
        from_rest = agreement.followers.starts_at_zero(column) or agreement.followers.share_at_zero(column) > 0.2
        if kind and channel.kind is Kind.POSITION and from_rest and not adds_up:
            marked[column] = Channel(channel.name, kind, channel.part, channel.active, angular=channel.angular)
    return marked


def _without_false_codes(state: Sequence[Channel], action: Sequence[Channel]) -> list[Channel]:
    """A place that steps lead to is no code, however few of them it takes."""
    moved = {channel.follows for channel in action if channel.kind.relative}
    return [replace(channel, on_off=False) if channel.name in moved else channel for channel in state]


def _with_triples(action: list[Channel], hints: Sequence[Hint], agreement: Agreement, fps: float) -> list[Channel]:
    """Deltas that are exactly the differences of the state's angles add up; all others compose."""
    differences = agreement.change.max(axis=1, initial=0) > EXACT
    triples = orientations.with_angle_triples(action, hints, agreement.leaders, fps)
    for group in rotation_groups(triples):
        if not (group.relative and (differences | agreement.leaders.constant)[group.columns].all()):
            action[group.columns] = triples[group.columns]
    return action


def _is_unfollowed(hint: Hint, state_hints: Sequence[Hint], levels: Floats) -> bool:
    """Whether the state has a value of the same name, which does not follow."""
    same_names = [other.subject == hint.subject for other in state_hints]
    return any(same_names) and bool(levels[same_names].max() < IGNORED)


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
        for channel, judged in zip(state, with_activity(state, states, active_share=0), strict=True)
    ]


def _check_consistent(channels: Channels) -> None:
    rotation_groups(channels.action)
    rotation_groups(channels.state)
    for channel in channels.action:
        if channel.follows and channel.follows not in (reading.name for reading in channels.state):
            raise ChannelError(
                f"{channel.name} is said to follow {channel.follows}, which is not in the state.\n"
                f"The state has: {some_of((other.name for other in channels.state), 20) or 'nothing'}."
            )
