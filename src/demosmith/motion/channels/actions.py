"""Work out what each value of the action is, from its name and from how the state responds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from demosmith.motion import rotations
from demosmith.motion.channels.agreement import CERTAIN, LIKELY, Agreement
from demosmith.motion.channels.evidence import NEGLIGIBLE, Signals
from demosmith.motion.channels.model import Channel, Kind, Part, Rule, rotation_groups
from demosmith.motion.channels.names import Hint
from demosmith.motion.channels.orientations import LARGEST_TURN, unit_forms, with_rotation
from demosmith.motion.channels.state import is_setting
from demosmith.motion.channels.step_evidence import grow_with_pace

# What a shared name adds to a score of agreement with the state.
NAME_BONUS = 0.1
# A channel is active if it travels this share of what the busiest channel in the same unit does.
ACTIVE_SHARE = 0.05


@dataclass(frozen=True)
class Response:
    """The state channel that best follows an action channel, and the kind that this implies."""

    follower: Channel
    kind: Kind
    score: float
    same_name: bool


def responses(
    hints: Sequence[Hint], state: Sequence[Channel], state_hints: Sequence[Hint], agreement: Agreement, fps: float
) -> list[Response | None]:
    usable = [
        at
        for at, channel in enumerate(state)
        if channel.active and channel.kind is not Kind.UNKNOWN and channel.part not in (Part.SCENE, Part.OTHER)
    ]

    best_change = agreement.change.max(axis=0)

    def options(row: int, column: int) -> list[Response]:
        follower = state[column]
        same_name = hints[row].subject == state_hints[column].subject
        if follower.kind.relative:
            return [Response(follower, follower.kind, agreement.level[row, column], same_name)]
        relative = Kind.VELOCITY if 0.7 < agreement.gain[row, column] * fps < 1.4 else Kind.DELTA
        # A reading that another command sets does not answer to this one.
        free = agreement.commanded_by[column] in (-1, row)
        same_joint = same_name or agreement.same_unit[row, column]
        # It agrees by chance if another reading takes this command's very values, or another command moves it better.
        rival = not same_joint and (
            agreement.same_unit[row].any() or best_change[column] > agreement.change[row, column] + 0.02
        )
        return [
            Response(follower, Kind.POSITION, agreement.level[row, column] * (free or same_joint), same_name),
            Response(follower, relative, agreement.change[row, column] * (free and not rival), same_name),
        ]

    return [
        max(
            (option for column in usable for option in options(row, column)),
            # A measured velocity cannot tell a delta from a velocity, as a measured position can.
            key=lambda option: option.score + NAME_BONUS * (option.same_name - option.follower.kind.relative),
            default=None,
        )
        for row in range(len(hints))
    ]


def infer_actions(
    names: Sequence[str],
    hints: Sequence[Hint],
    signals: Signals,
    best_responses: Sequence[Response | None],
    unfollowed: Sequence[bool],
    stated: Kind | None,
) -> list[Channel]:
    """`unfollowed` marks channels whose reading of the same name does not respond. `stated` is `actions:`."""
    proven = [response if response and _is_convincing(response) else None for response in best_responses]
    votes = Counter(
        response.kind.relative
        for response, hint in zip(proven, hints, strict=True)
        if response and hint.part is not Part.HAND
    )
    mostly_relative = stated.relative if stated else votes[True] > votes[False]
    mostly_relative |= not (stated or votes) and sum(_is_tapped(signals, at) for at in range(len(names))) > 1
    hints = _corrected_hints(hints, proven)
    grippers = _grippers(hints, signals, proven, mostly_relative)
    arms = [column for column in range(len(names)) if column not in grippers]
    farthest = max((signals.travel(column, relative=False) for column in arms), default=0)
    channels = []
    for column, (name, hint, response) in enumerate(zip(names, hints, proven, strict=True)):
        if (
            response
            and response.score < CERTAIN
            and response.kind.relative != (hint.kind.relative if hint.kind else mostly_relative)
        ):
            response = None  # it takes more than this to overrule a name, or the other channels
        if column in grippers:
            follower = response.follower.name if response and not response.kind.relative else None
            channels.append(Channel(name, Kind.GRIPPER, Part.HAND, on_off=_is_coded(signals, column), follows=follower))
            continue
        if not response and _is_code(hint, signals, column):
            channels.append(Channel(name, Kind.CODE, hint.part or Part.OTHER))
            continue
        if not response and hint.kind is Kind.VELOCITY and hint.part is Part.HAND and is_setting(signals, column):
            channels.append(Channel(name, Kind.UNKNOWN, Part.HAND))
            continue
        if stated:
            kind = hint.kind if hint.kind is Kind.VELOCITY else stated
        elif response:
            kind = hint.kind if hint.kind and hint.kind.relative and response.kind.relative else response.kind
        else:
            moves = signals.travel(column, relative=False) > ACTIVE_SHARE * farthest
            contradicted = unfollowed[column] and moves and votes.total() > 0 and hint.kind is Kind.POSITION
            # The angles of a hand whose place is absolute are so too.
            named = hint.kind or (Kind.POSITION if hint.angular and votes[False] > votes[True] else None)
            kind = _unproven_kind(None if contradicted else named, signals, column, mostly_relative)
        follower = response.follower.name if response and response.kind.relative == kind.relative else None
        part = hint.part or (Part.END_EFFECTOR if hint.linear or hint.angular else Part.ARM)
        quantum = signals.tap_size(column) if kind is Kind.DELTA else None
        channels.append(Channel(name, kind, part, angular=hint.angular, follows=follower, quantum=quantum))
    return _with_unit_rotations(_with_unnamed_turns(channels, hints), hints, signals, mostly_relative)


def with_activity(channels: Sequence[Channel], signals: Signals, active_share: float = ACTIVE_SHARE) -> list[Channel]:
    """Mark the channels that stand still, only jitter, or barely move beside the others in their unit."""
    travels = [signals.travel(column, channel.kind.relative) for column, channel in enumerate(channels)]
    marked = []
    for column, channel in enumerate(channels):
        busiest = max(travel for travel, other in zip(travels, channels, strict=True) if other.unit == channel.unit)
        switched = channel.rule in (Rule.CODE, Rule.EVENT)
        moves = travels[column] > max(NEGLIGIBLE, 0 if switched else active_share * busiest)
        obeyed = channel.kind.relative and channel.follows  # then even erratic steps move the robot
        noise = not (switched or channel.form or obeyed) and signals.only_jitters(column, channel.kind.relative)
        marked.append(replace(channel, active=moves and not noise))
    for group in rotation_groups(marked):
        active = any(channel.active for channel in marked[group.columns])
        marked[group.columns] = [replace(channel, active=active) for channel in marked[group.columns]]
    return marked


def _is_convincing(response: Response) -> bool:
    return response.score + NAME_BONUS * response.same_name >= LIKELY


def _corrected_hints(hints: Sequence[Hint], proven: Sequence[Response | None]) -> list[Hint]:
    """Where the data overrules what most names of a part say, the rest of them say the opposite too."""
    verdicts: dict[tuple[Part | None, bool], list[bool]] = defaultdict(list)
    for hint, response in zip(hints, proven, strict=True):
        if hint.kind in (Kind.POSITION, Kind.DELTA) and response and response.score >= CERTAIN:
            verdicts[hint.part, hint.kind.relative].append(response.kind.relative != hint.kind.relative)
    opposite = {Kind.POSITION: Kind.DELTA, Kind.DELTA: Kind.POSITION}
    return [
        replace(hint, kind=opposite[hint.kind])
        if hint.kind in opposite and np.mean(verdicts.get((hint.part, hint.kind.relative), 0)) > 0.5
        else hint
        for hint in hints
    ]


def _is_keyed(signals: Signals, column: int) -> bool:
    """Whether it goes both ways from a rest at zero."""
    values = signals.values[:, column]
    return bool(values.min() < 0 < values.max() and signals.share_at_zero(column) > 0.2)


def _is_tapped(signals: Signals, column: int) -> bool:
    """Single taps between zeros keep their values, count and sum as steps, so that is right whatever they are."""
    return signals.share_at_zero(column) > 0.5 and signals.tap_size(column) is not None


def _is_coded(signals: Signals, column: int) -> bool:
    """Whether a gripper takes only a few commands."""
    if signals.switches(column):
        return True
    if (levels := signals.levels(column)) is None:
        return False
    # A ramp also has few values, but it passes through them one frame after another, or in small taps of a key.
    sizes = np.abs(signals.changes[:, column])
    changes = sizes != 0
    return bool(np.sum(changes[1:] & changes[:-1]) < 0.3 * changes.sum() and sizes.max() > np.ptp(levels) / 4)


def _is_code(hint: Hint, signals: Signals, column: int) -> bool:
    """A few whole numbers that neither a name nor a reading shows to be a position or a step: a mode, say."""
    levels = signals.levels(column)
    if levels is None or len(levels) < 2 or hint.kind not in (None, Kind.DELTA) or hint.linear or hint.is_angle:
        return False
    is_step = _is_keyed(signals, column) or _is_tapped(signals, column)
    return bool((levels % 1 == 0).all() and not is_step and not (hint.kind and signals.centred_on_zero(column)))


def _unproven_kind(named: Kind | None, signals: Signals, column: int, mostly_relative: bool) -> Kind:
    if named:
        return named
    like_steps = mostly_relative and (signals.centred_on_zero(column) or grow_with_pace(signals, [column]))
    if like_steps or _is_tapped(signals, column):
        return Kind.DELTA
    return Kind.POSITION if np.ptp(signals.values[:, column]) <= NEGLIGIBLE else Kind.UNKNOWN


def _grippers(
    hints: Sequence[Hint], signals: Signals, proven: Sequence[Response | None], mostly_relative: bool
) -> set[int]:
    """Those that are named so; failing that, switches, and an arm's last value if it behaves like one."""
    named = set()
    for column, (hint, response) in enumerate(zip(hints, proven, strict=True)):
        # `gripper_delta` is often a code, such as 0 to close, 1 to stay and 2 to open.
        adds_up = response is not None and response.kind.relative and response.score >= CERTAIN
        coded = hint.part is Part.HAND and hint.kind and hint.kind.relative and _is_coded(signals, column)
        steps = adds_up and signals.share_at_zero(column) > 0.2
        if (hint.kind is Kind.GRIPPER or coded) and not steps:
            named.add(column)
    if any(hint.part is Part.HAND for hint in hints):
        return named
    width = len(hints)
    arm_ends = {width - 1} if 4 <= width <= 8 else {width // 2 - 1, width - 1} if width in (12, 14, 16) else set()
    grippers = set()
    for column, (hint, response) in enumerate(zip(hints, proven, strict=True)):
        if (
            hint.linear
            or hint.angular
            or hint.kind not in (None, Kind.POSITION)
            or (response and response.kind.relative)
        ):
            continue
        keyed = _is_keyed(signals, column)
        if _is_tapped(signals, column) or signals.period(column, hint.is_angle):
            continue
        if column in arm_ends:
            follows_gripper = response is not None and response.follower.kind is Kind.GRIPPER
            rests = signals.dwells(column) and (response is not None or mostly_relative) and not keyed
            if signals.switches(column) or follows_gripper or rests:
                grippers.add(column)
        elif signals.switches(column) and signals.changes[:, column].any() and not keyed:
            grippers.add(column)
    return grippers


def _with_unnamed_turns(channels: list[Channel], hints: Sequence[Hint]) -> list[Channel]:
    """Six unnamed relative values in a row are, by the common convention, a move and then a turn."""
    marks = "".join(
        "r" if c.kind.relative and h.part is None and not h.linear else " "
        for c, h in zip(channels, hints, strict=True)
    )
    turns = {at + k for at in range(len(marks)) if f" {marks} "[at : at + 8] == " rrrrrr " for k in (3, 4, 5)}
    return [replace(channel, angular=True) if at in turns else channel for at, channel in enumerate(channels)]


def _with_unit_rotations(
    channels: list[Channel], hints: Sequence[Hint], signals: Signals, mostly_relative: bool
) -> list[Channel]:
    for start, form in unit_forms(signals, hints).items():
        span = range(start, start + form.width)
        turned = rotations.log(rotations.to_quaternions(signals.values[:, span], form))
        followed = any(channels[column].kind is Kind.POSITION and channels[column].follows for column in span)
        relative = hints[start].kind is Kind.DELTA or (
            mostly_relative and not followed and np.abs(turned).max() < LARGEST_TURN
        )
        channels = with_rotation(channels, hints, start, form, Kind.DELTA if relative else Kind.ROTATION)
    return channels
