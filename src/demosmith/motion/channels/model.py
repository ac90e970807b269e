"""The meaning of each value in the action and state vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from demosmith.compat import Self, StrEnum
from demosmith.corpus import Columns
from demosmith.errors import ChannelError
from demosmith.files.schemas import stored_form, stored_keys
from demosmith.motion.rotations import Form

CHANNEL_KEYS = stored_keys("kind part active on_off angular form radians wraps follows jump quantum check")


class Rule(StrEnum):
    """How a value is carried onto a new clock. `docs/channels.md` explains each."""

    BLENDED = "blended"
    WRAPPING = "wrapping"
    ROTATION = "rotation"
    STEP = "step"
    RATE = "rate"
    CODE = "code"
    EVENT = "event"
    HELD = "held"


class Kind(StrEnum):
    """What a value means. Its rule follows from that."""

    POSITION = "position"
    DELTA = "delta"
    VELOCITY = "velocity"
    ROTATION = "rotation"
    GRIPPER = "gripper"
    CODE = "code"
    EVENT = "event"
    UNKNOWN = "unknown"

    @cached_property
    def relative(self) -> bool:
        """Whether the values add up to a position."""
        return self in (Kind.DELTA, Kind.VELOCITY)


_RULES = {
    Kind.DELTA: Rule.STEP,
    Kind.VELOCITY: Rule.RATE,
    Kind.ROTATION: Rule.ROTATION,
    Kind.CODE: Rule.CODE,
    Kind.EVENT: Rule.EVENT,
    Kind.UNKNOWN: Rule.HELD,
}


class Part(StrEnum):
    END_EFFECTOR = "end_effector"
    ARM = "arm"
    HAND = "hand"
    BASE = "base"
    BODY = "body"
    SCENE = "scene"
    OTHER = "other"


@dataclass(frozen=True)
class Channel:
    """One value of a vector. `docs/channels.md` explains each field."""

    name: str
    kind: Kind
    part: Part = Part.ARM
    active: bool = True
    on_off: bool = False
    angular: bool = False
    form: Form | None = None
    radians: float = 1.0
    wraps: float | None = None
    follows: str | None = None
    jump: float | None = None
    quantum: float | None = None
    check: bool = True

    @cached_property
    def rule(self) -> Rule:
        if self.on_off:
            return Rule.CODE
        return _RULES.get(self.kind, Rule.WRAPPING if self.wraps else Rule.BLENDED)

    @cached_property
    def stepwise(self) -> bool:
        """Whether only recorded values may be used, never blends of them."""
        return self.rule in (Rule.CODE, Rule.EVENT, Rule.HELD)

    @property
    def unit(self) -> tuple[Part, bool, bool]:
        """Channels with equal units are comparable, and share a scale."""
        return self.part, self.kind.relative, self.is_angle

    @property
    def is_angle(self) -> bool:
        return self.angular or self.form is not None

    def details(self) -> dict[str, Any]:
        """The kind, and each other field that is not at its default, as plain values."""
        changed = stored_form(self, CHANNEL_KEYS)
        changed = {key: value for key, value in changed.items() if value != getattr(Channel, CHANNEL_KEYS[key], None)}
        return {key: value.value if isinstance(value, StrEnum) else value for key, value in changed.items()}

    @classmethod
    def from_details(cls, name: str, details: Mapping[str, Any]) -> Self:
        enums = {"kind": Kind, "part": Part, "form": Form}
        stated: dict[str, Any] = {CHANNEL_KEYS[key]: enums[key](v) if key in enums else v for key, v in details.items()}
        return cls(name, **stated)


@dataclass(frozen=True)
class Channels:
    """The meaning of a dataset's action, its state, and each `other` column."""

    columns: Columns
    action: tuple[Channel, ...]
    state: tuple[Channel, ...]
    other: Mapping[str, tuple[Channel, ...]] = field(default_factory=dict)

    @cached_property
    def gripper_readings(self) -> list[int]:
        """Their columns in the state."""
        return [column for column, channel in enumerate(self.state) if channel.kind is Kind.GRIPPER]

    @cached_property
    def commanded_orientations(self) -> list["RotationGroup"]:
        return [group for group in rotation_groups(self.action) if not group.relative]

    def pairs(self) -> dict[int, int]:
        """The column of each active command that has a reading → the column of that reading in the state."""
        readings = {channel.name: column for column, channel in enumerate(self.state)}
        return {
            command: readings[c.follows] for command, c in enumerate(self.action) if c.active and c.follows in readings
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "action_columns": list(self.columns.action or ()),
            "state_columns": list(self.columns.state or ()),
            "action": {channel.name: channel.details() for channel in self.action},
            "state": {channel.name: channel.details() for channel in self.state},
            "other": {
                key: {channel.name: channel.details() for channel in column} for key, column in self.other.items()
            },
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        def vector(lines: Mapping[str, Any]) -> tuple[Channel, ...]:
            return tuple(Channel.from_details(name, details) for name, details in lines.items())

        columns = Columns(tuple(stored["action_columns"]), tuple(stored["state_columns"]))
        other = {key: vector(lines) for key, lines in stored.get("other", {}).items()}
        return cls(columns, vector(stored["action"]), vector(stored["state"]), other)


@dataclass(frozen=True)
class RotationGroup:
    """Neighbouring channels that together represent one rotation."""

    columns: slice
    form: Form
    radians: float
    relative: bool


def rotation_groups(channels: Sequence[Channel]) -> list[RotationGroup]:
    groups = []
    start = 0
    while start < len(channels):
        first = channels[start]
        width = first.form.width if first.form else 1
        if first.form:
            alike = [c for c in channels[start : start + width] if (c.form, c.kind) == (first.form, first.kind)]
            if len(alike) < width:
                raise ChannelError(
                    f"{first.name} starts a rotation in the form {first.form}, which takes {width} "
                    f"neighbouring channels.\nGive all {width} the same kind and form."
                )
            groups.append(RotationGroup(slice(start, start + width), first.form, first.radians, first.kind.relative))
        start += width
    return groups
