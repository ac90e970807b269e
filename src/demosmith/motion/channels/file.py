"""The YAML file in which users read, and correct, what the channels are."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, model_validator

from demosmith.compat import StrEnum
from demosmith.corpus import Columns, Place
from demosmith.errors import ChannelError, nearest
from demosmith.files.yaml_files import UserModel, keyword, read_yaml
from demosmith.motion.channels.model import Channel, Channels, Kind, Part, Rule
from demosmith.motion.rotations import Form

FORMAT_VERSION = 2
_HEADER = """\
# What each value is. To correct it, pass a copy with --channels. Lines that you delete are worked out again.
# kind: position, delta, velocity, rotation, gripper or unknown; or the rule by which it is retimed, which is one of
# blended, wrapping, rotation, step, rate, code, event and held.
"""
_KINDS = {
    Rule.BLENDED: Kind.POSITION,
    Rule.WRAPPING: Kind.POSITION,
    Rule.STEP: Kind.DELTA,
    Rule.RATE: Kind.VELOCITY,
    Rule.HELD: Kind.UNKNOWN,
}
KindOrRule = StrEnum("KindOrRule", {word.name: word.value for word in (*Kind, *Rule)})  # type: ignore[misc]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ChannelLine(UserModel):
    kind: Annotated[KindOrRule, BeforeValidator(keyword)] | None = None
    part: Annotated[Part, BeforeValidator(keyword)] | None = None
    active: bool | None = None
    on_off: bool | None = None
    angular: bool | None = None
    form: Annotated[Form, BeforeValidator(keyword)] | None = None
    radians: Positive | None = None
    wraps: Positive | None = None
    follows: str | None = None
    jump: Positive | None = None
    quantum: Positive | None = None
    check: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, line: Any) -> Any:
        return {"kind": line} if isinstance(line, str) else line

    def applied(self, channel: Channel) -> Channel:
        word = str(self.kind or channel.kind)
        if word not in (channel.kind, channel.rule):
            channel = _of_kind(channel, word)
        channel = replace(channel, **self.model_dump(exclude_none=True, exclude={"kind"}))
        if word == Rule.WRAPPING and not channel.wraps:
            raise ChannelError(f"{channel.name} is wrapping, with no full turn.\nAdd one, such as `wraps: 360`.")
        if channel.kind is Kind.ROTATION and not channel.form:
            raise ChannelError(f"{channel.name} is a rotation with no form.\nAdd one of: {', '.join(Form)}.")
        return channel


def _of_kind(channel: Channel, word: str) -> Channel:
    """What was inferred under another kind no longer holds."""
    if channel.kind is Kind.GRIPPER and word in (Rule.BLENDED, Rule.CODE):
        return replace(channel, on_off=word == Rule.CODE)
    kind = _KINDS[Rule(word)] if word in _KINDS else Kind(word)
    part = channel.part
    if kind is Kind.GRIPPER:
        part = Part.HAND
    elif channel.kind is Kind.CODE or (channel.kind is Kind.GRIPPER and word in tuple(Kind)):
        part = Part.ARM
    return Channel(channel.name, kind, part, angular=channel.is_angle)


def _listed(names: Any) -> Any:
    """`a, b` is as good as `[a, b]`, and `none` as `[]`."""
    if not isinstance(names, str):
        return names
    return () if keyword(names) == "none" else re.split(r"\s*[,;]\s*", names)


class ChannelsFile(UserModel):
    """What a user states. Everything is optional, and what is left out is inferred."""

    format_version: Annotated[int, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    actions: Annotated[Literal["absolute", "relative"], BeforeValidator(keyword)] | None = None
    action_columns: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    state_columns: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    action: dict[str, ChannelLine] = Field(default_factory=dict)
    state: dict[str, ChannelLine] = Field(default_factory=dict)
    other: dict[str, ChannelLine] = Field(default_factory=dict)

    @property
    def columns(self) -> Columns:
        return Columns(self.action_columns, self.state_columns)

    @property
    def kind(self) -> Kind | None:
        return {"absolute": Kind.POSITION, "relative": Kind.DELTA, None: None}[self.actions]

    def gives_kind(self, name: str) -> bool:
        return any(_plain(key) == _plain(name) and line.kind for key, line in self.action.items())

    def applied(self, role: Literal["action", "state"], channels: Sequence[Channel]) -> list[Channel]:
        names = [channel.name for channel in channels]
        result = list(channels)
        for name, line in (self.action if role == "action" else self.state).items():
            at = _position(name, names, role)
            result[at] = line.applied(result[at])
        return result

    def applied_to_other(self, inferred: Mapping[str, Sequence[Channel]]) -> dict[str, tuple[Channel, ...]]:
        """A line names a whole column, or one of its values."""
        result = {key: list(channels) for key, channels in inferred.items()}
        places = {
            channel.name: (key, [at]) for key, channels in inferred.items() for at, channel in enumerate(channels)
        }
        places |= {key: (key, list(range(len(channels)))) for key, channels in inferred.items()}
        for name, line in self.other.items():
            key, columns = list(places.values())[_position(name, list(places), "other columns")]
            for at in columns:
                result[key][at] = replace(line.applied(result[key][at]), part=line.part or inferred[key][at].part)
        return {key: tuple(channels) for key, channels in result.items()}

    def changes(self, channels: Channels) -> bool:
        """Whether anything that it states differs from these channels."""
        stated = Channels(
            Columns(self.action_columns or channels.columns.action, self.state_columns or channels.columns.state),
            tuple(self.applied("action", channels.action)),
            tuple(self.applied("state", channels.state)),
            self.applied_to_other(channels.other),
        )
        arms = [c for c in channels.action if c.active and c.part is not Part.HAND and not self.gives_kind(c.name)]
        return stated != channels or any(self.kind and c.kind.relative != self.kind.relative for c in arms)


def read_channels_file(path: Place | None) -> ChannelsFile:
    """With no file, nothing is stated."""
    return read_yaml(Path(path).expanduser(), ChannelsFile, ChannelError) if path else ChannelsFile()


def channels_yaml(channels: Channels) -> str:
    """One line a channel, with its rule; and one line for another column whose values are all alike."""

    def line(name: str, details: Mapping[str, Any], comment: str = "") -> str:
        text = yaml.safe_dump({name: details}, default_flow_style=None, sort_keys=False, allow_unicode=True, width=5000)
        return textwrap.indent(text.rstrip(), "  ") + comment

    stored = channels.to_dict()
    head = {"format_version": FORMAT_VERSION, **{key: stored[key] for key in ("action_columns", "state_columns")}}
    lines = [_HEADER + yaml.safe_dump(head, default_flow_style=None, sort_keys=False, allow_unicode=True).rstrip()]
    for role, vector in (("action", channels.action), ("state", channels.state)):
        lines += [f"{role}:", *(line(channel.name, channel.details(), f"  # {channel.rule}") for channel in vector)]
    lines.append("other:")
    for key, column in channels.other.items():
        details = {c.name: c.details() | {"kind": c.rule.value} for c in column}
        alike = all(details_of_value == details[column[0].name] for details_of_value in details.values())
        for name, stated in ({key: details[column[0].name]} if alike else details).items():
            lines.append(line(name, {field: value for field, value in stated.items() if field != "part"}))
    return "\n".join(lines) + "\n"


def _plain(name: str) -> str:
    return re.sub(r"\s+", " ", name).strip().casefold()


def _position(name: str, names: list[str], role: str) -> int:
    matches = (
        [names.index(name)] if name in names else [place for place, n in enumerate(names) if _plain(n) == _plain(name)]
    )
    if len(matches) != 1:
        raise ChannelError(
            f"the channels file names {name}, which is not in the dataset's {role}.\n"
            f"Did you mean one of: {nearest(name, names)}?"
        )
    return matches[0]
