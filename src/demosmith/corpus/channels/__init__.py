"""What each action and state value means, and how that is worked out."""

from demosmith.corpus.channels.model import Channel, Channels, Kind, Part, RotationGroup, rotation_groups

__all__ = ["Channel", "Channels", "Kind", "Part", "RotationGroup", "rotation_groups"]
