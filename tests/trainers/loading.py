"""The installed lerobot's loader and training script."""

import importlib
import os
import sys
from importlib.metadata import version
from unittest.mock import patch

from tests.builders import CAMERA, number_in

os.environ |= {"HF_HUB_OFFLINE": "1"} if importlib.util.find_spec("lerobot") else {}
HISTORY = {"action": [k / 20 for k in range(-1, 7)], "observation.state": [-0.05, 0], CAMERA: [-0.05, 0]}
POLICIES = {
    "act": "chunk_size=8 n_action_steps=8 dim_model=32 n_heads=2 dim_feedforward=32 n_encoder_layers=1",
    "diffusion": "horizon=8 n_action_steps=4 drop_n_last_frames=3 down_dims=[16,32] crop_shape=[56,56]",
}


def release():
    return tuple(map(int, version("lerobot").split(".")[:2]))


def load(root, **options):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/test", root=root, video_backend="pyav", **options)


def shown(picture):
    return number_in((picture.permute(1, 2, 0) * 255).numpy())


def training_script():
    return importlib.import_module("lerobot.scripts.train" if release() < (0, 4) else "lerobot.scripts.lerobot_train")


def small_training(policy, run):
    return [
        *(f"--policy.{setting}" for setting in (f"type={policy}", *POLICIES[policy].split())),
        *["--batch_size=4", "--num_workers=0", f"--output_dir={run}", "--dataset.video_backend=pyav"],
        *["--policy.device=cpu", "--policy.push_to_hub=false", "--policy.pretrained_backbone_weights=null"],
    ]


def lerobot_train(*arguments):
    with patch.object(sys, "argv", ["lerobot-train", *arguments]):
        training_script().main()
