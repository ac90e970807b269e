"""Stands in for GO-1's module: it has the same three names, and takes its statistics from the same places."""

from lerobot.datasets.lerobot_dataset import LeRobotDataset, LeRobotDatasetMetadata

try:
    from lerobot.datasets.lerobot_dataset import MultiLeRobotDataset
except ImportError:
    from lerobot.datasets.multi_dataset import MultiLeRobotDataset


def open_with_statistics(first, *others):
    meta = LeRobotDatasetMetadata(first.name, first)
    options = {"delta_timestamps": {"action": [step / meta.fps for step in range(8)]}, "video_backend": "pyav"}
    if not others:
        return LeRobotDataset(first.name, first, **options), meta.stats
    several = MultiLeRobotDataset([root.name for root in (first, *others)], first.parent, **options)
    return several, several.stats
