"""Stands in for openpi's module: it reaches lerobot by the same name, and opens a dataset by its id alone."""

from lerobot.datasets import lerobot_dataset


def create_torch_dataset(repo_id, horizon):
    fps = lerobot_dataset.LeRobotDatasetMetadata(repo_id).fps
    chunk = {"action": [step / fps for step in range(horizon)]}
    return lerobot_dataset.LeRobotDataset(repo_id, delta_timestamps=chunk, video_backend="pyav")
