"""The YAML file in which users read, and correct, what the channels are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, model_validator

from demosmith.corpus.channels.model import Channel, Channels, Kind, Part
from demosmith.corpus.rotations import Form
from demosmith.corpus.vectors import Columns
from demosmith.errors import ChannelError, nearest
from demosmith.userfiles import UserModel, keyword, read_yaml

FORMAT_VERSION = 1
_HEADER = """\
# What each value of the action and the state is. Correct it and pass it back with --channels.
# kind: position, delta, velocity, rotation, gripper or unknown. Lines that you delete are worked out again.
"""
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ChannelLine(UserModel):
    kind: Annotated[Kind, BeforeValidator(keyword)] | None = None
    part: Annotated[Part, BeforeValidator(keyword)] | None = None
    active: bool | None = None
    on_off: bool | None = None
    angular: bool | None = None
    form: Annotated[Form, BeforeValidator(keyword)] | None = None
    radians: Positive | None = None
    wraps: Positive | None = None
    follows: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, line: Any) -> Any:
        return {"kind": line} if isinstance(line, str) else line

    def applied(self, channel: Channel) -> Channel:
        if self.kind and self.kind is not channel.kind:
            # What was inferred under another kind no longer holds.
            part = (
                Part.HAND if self.kind is Kind.GRIPPER else Part.ARM if channel.kind is Kind.GRIPPER else channel.part
            )
            channel = Channel(channel.name, self.kind, part, angular=channel.angular or channel.form is not None)
        channel = replace(channel, **self.model_dump(exclude_none=True))
        if channel.kind is Kind.ROTATION and not channel.form:
            raise ChannelError(f"{channel.name} is a rotation with no form.\nAdd one of: {', '.join(Form)}.")
        return channel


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


def read_channels_file(path: str | Path | None) -> ChannelsFile:
    """With no file, nothing is stated."""
    return read_yaml(Path(path).expanduser(), ChannelsFile, ChannelError) if path else ChannelsFile()


def channels_yaml(channels: Channels) -> str:
    """One line a channel."""
    document = {"format_version": FORMAT_VERSION, **channels.to_dict()}
    return _HEADER + yaml.safe_dump(document, default_flow_style=None, sort_keys=False, allow_unicode=True, width=500)


def _plain(name: str) -> str:
    return re.sub(r"\s+", " ", name).strip().casefold()


def _position(name: str, names: list[str], role: str) -> int:
    matches = [names.index(name)] if name in names else [at for at, n in enumerate(names) if _plain(n) == _plain(name)]
    if len(matches) != 1:
        raise ChannelError(
            f"the channels file names {name}, which is not in the dataset's {role}.\n"
            f"Did you mean one of: {nearest(name, names)}?"
        )
    return matches[0]
