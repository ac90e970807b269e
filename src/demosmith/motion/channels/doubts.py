"""Stop and ask where the data does not say whether the actions are absolute or relative."""

from collections.abc import Iterator, Sequence

import numpy as np

from demosmith.arrays import group_by
from demosmith.errors import ChannelError, some_of
from demosmith.motion.channels.evidence import Signals
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.channels.model import Channels, Kind, Part
from demosmith.motion.channels.names import Hint
from demosmith.motion.channels.step_evidence import behave_like_steps, grow_with_pace, is_held_key, rests_only_at_zero


def check_clear(channels: Channels, hints: Sequence[Hint], actions: Signals, fps: float, stated: ChannelsFile) -> None:
    if stated.kind:
        return
    # Steps that were taken for positions seem to travel next to nothing, so idle channels count too.
    arms = [column for column, channel in enumerate(channels.action) if channel.part not in (Part.HAND, Part.OTHER)]
    moving = [column for column in arms if channels.action[column].active or _moves(actions, column)]
    guessed = [column for column in moving if not stated.gives_kind(channels.action[column].name)]
    unknown = [column for column in guessed if channels.action[column].kind is Kind.UNKNOWN]
    clear = [column for column in moving if channels.action[column].kind is not Kind.UNKNOWN]
    beside_steps = {channels.action[at].part for at in clear if channels.action[at].kind.relative}
    lost_steps = any(channels.action[at].part in beside_steps for at in unknown)
    mostly_unknown = lost_steps or not clear or (len(unknown) > 1 and len(unknown) >= len(clear))
    doubts = {
        "their names do not say, and no state value follows them": unknown if mostly_unknown else [],
        "they look like positions, but rest only at zero or grow with the pace, as steps do": sorted(
            set(guessed).intersection(_like_steps(channels, hints, actions, fps, moving))
        ),
        "nothing follows them, and they rest only at zero": [
            at for at in unknown if rests_only_at_zero(actions, at, fps)
        ],
        "they are called steps, but do not rest at zero": _like_positions(channels, actions, guessed),
    }
    for reason, columns in doubts.items():
        if names := [channels.action[column].name for column in columns]:
            lines = (
                "the line `actions: absolute` (targets to reach) or `actions: relative` (deltas or velocities)"
                if len(names) > len(moving) / 2 or columns is unknown
                else f"`action: {{{', '.join(f'{name}: position' for name in names)}}}`, or the same with `delta`,"
            )
            raise ChannelError(
                f"it is unclear whether the actions are absolute or relative ({some_of(names)}): {reason}.\n"
                f"Write {lines} in a file, and pass it with --channels FILE."
            )


def _moves(actions: Signals, column: int) -> bool:
    is_noise = actions.only_jitters(column, relative=False) and actions.only_jitters(column, relative=True)
    return actions.moves_in_most_episodes(column) and not is_noise


def _like_steps(
    channels: Channels, hints: Sequence[Hint], actions: Signals, fps: float, moving: Sequence[int]
) -> Iterator[int]:
    """One joint of a named part may well have its home at zero, so a part is judged as a whole."""
    action = channels.action
    absolute = [at for at in moving if action[at].kind in (Kind.POSITION, Kind.ROTATION) and not action[at].wraps]
    parts = group_by(absolute, lambda at: (hints[at].part, hints[at].angular and not action[at].follows))
    for columns in parts.values():
        if behave_like_steps(actions, columns, fps, called_positions=hints[columns[0]].kind is Kind.POSITION):
            yield from columns
        elif not hints[columns[0]].part:  # unnamed values may belong to several parts
            resting = (at for at in columns if rests_only_at_zero(actions, at, fps))
            yield from (at for at in resting if is_held_key(actions, at) or grow_with_pace(actions, [at]) is not False)


def _like_positions(channels: Channels, actions: Signals, guessed: Sequence[int]) -> Iterator[int]:
    """Unproven steps of a hand that stay far from zero, as a height does, or that idle there before they move."""
    unproven = [
        column
        for column in guessed
        if (channel := channels.action[column]).kind is Kind.DELTA and channel.part is Part.END_EFFECTOR
        if not channel.follows
        and any(np.ptp(episode[:, column]) > 0.02 * actions.peaks[column] for episode in actions.episodes)
    ]
    if not unproven:
        return
    peaks = actions.peaks[unproven]
    far = (np.abs(actions.values[:, unproven]).min(axis=0) > 0.5 * peaks).any()
    idle = np.median([(np.ptp(episode[:5, unproven], axis=0) / peaks).max() for episode in actions.episodes]) < 0.005
    keyed = all(actions.levels(column) is not None for column in unproven)
    if far or (idle and not keyed and not all(map(actions.starts_at_zero, unproven))):
        yield from unproven
