"""What each value of a dataset means, and how that is worked out."""

from demosmith.motion.channels.model import Channel, Channels, Kind, Part, RotationGroup, Rule, rotation_groups
