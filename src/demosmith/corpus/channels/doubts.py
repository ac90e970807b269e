"""Stop and ask where the data does not say whether the actions are absolute or relative."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from demosmith.corpus.channels.evidence import NEAR_ZERO, Signals
from demosmith.corpus.channels.file import ChannelsFile
from demosmith.corpus.channels.model import Channels, Kind, Part
from demosmith.corpus.channels.names import Hint
from demosmith.errors import ChannelError, some_of


def check_clear(channels: Channels, hints: Sequence[Hint], actions: Signals, fps: float, stated: ChannelsFile) -> None:
    if stated.kind:
        return
    moving = [
        column
        for column, channel in enumerate(channels.action)
        if channel.active and channel.part not in (Part.HAND, Part.OTHER)
    ]
    guessed = [column for column in moving if not stated.gives_kind(channels.action[column].name)]
    unknown = [column for column in guessed if channels.action[column].kind is Kind.UNKNOWN]
    clear = [column for column in moving if channels.action[column].kind is not Kind.UNKNOWN]
    beside_steps = {channels.action[at].part for at in clear if channels.action[at].kind.relative}
    lost_steps = any(channels.action[at].part in beside_steps and actions.share_at_zero(at) > 0.2 for at in unknown)
    mostly_unknown = lost_steps or not clear or (len(unknown) > 1 and len(unknown) >= len(clear))
    doubts = {
        "their names do not say, and no state value follows them": unknown if mostly_unknown else [],
        "they look like positions, but rest only at zero, as steps do": _resting(
            channels, hints, actions, fps, guessed
        ),
        "nothing follows them, and they rest only at zero": [
            at for at in unknown if actions.rests_only_at_zero(at, fps)
        ],
        "they are called steps, but do not rest at zero": _restless(channels, actions, guessed),
    }
    for reason, found in doubts.items():
        if names := [channels.action[column].name for column in found]:
            lines = (
                "the line `actions: absolute` (targets to reach) or `actions: relative` (deltas or velocities)"
                if len(names) > len(moving) / 2 or found is unknown
                else f"`action: {{{names[0]}: position}}` or `action: {{{names[0]}: delta}}`, and so for each of them,"
            )
            raise ChannelError(
                f"it is unclear whether the actions are absolute or relative ({some_of(names)}): {reason}.\n"
                f"Write {lines} in a file, and pass it with --channels FILE."
            )


def _resting(
    channels: Channels, hints: Sequence[Hint], actions: Signals, fps: float, guessed: Sequence[int]
) -> Iterator[int]:
    """One joint of a named part may well have its home at zero. The whole part must rest there."""
    parts: dict[object, list[int]] = defaultdict(list)
    for column in guessed:
        if channels.action[column].kind in (Kind.POSITION, Kind.ROTATION) and not channels.action[column].wraps:
            unproven_turn = hints[column].angular and not channels.action[column].follows
            parts[(hints[column].part, unproven_turn) if hints[column].part else column].append(column)
    for part, columns in parts.items():
        if all(actions.rests_only_at_zero(column, fps) for column in columns):
            called_position = hints[columns[0]].kind is Kind.POSITION
            if isinstance(part, int) or not called_position or _stops_on_the_way(actions, columns):
                yield from columns


def _stops_on_the_way(actions: Signals, columns: Sequence[int]) -> bool:
    """Whether all are at zero at once for much of the time between their first move and their last."""
    shares = []
    for episode in actions.episodes:
        moving = np.flatnonzero((np.abs(episode[:, columns]) > NEAR_ZERO * actions.peaks[columns]).any(axis=1))
        shares += [1 - len(moving) / (np.ptp(moving) + 1)] if len(moving) else []
    return bool(np.median(shares) > 0.15)


def _restless(channels: Channels, actions: Signals, guessed: Sequence[int]) -> Iterator[int]:
    """Unproven steps of a hand that stay far from zero, as a height does, or that idle there before they move."""
    unproven = [
        column
        for column in guessed
        if (channel := channels.action[column]).kind is Kind.DELTA and channel.part is Part.END_EFFECTOR
        if not channel.follows
        and any(np.ptp(own[:, column]) > 0.02 * actions.peaks[column] for own in actions.episodes)
    ]
    if not unproven:
        return
    peaks = actions.peaks[unproven]
    far = (np.abs(actions.values[:, unproven]).min(axis=0) > 0.5 * peaks).any()
    idle = np.median([(np.ptp(own[:5, unproven], axis=0) / peaks).max() for own in actions.episodes]) < 0.005
    keyed = all(actions.levels(column) is not None for column in unproven)
    if far or (idle and not keyed and not all(map(actions.starts_at_zero, unproven))):
        yield from unproven
