"""A small ACT from lerobot, trained on Push-T's state through lerobot's loader."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

import demosmith
from demosmith.arrays import Floats
from demosmith.lab.datasets import CHUNK, EXECUTED
from demosmith.lab.pusht import best_coverages, chosen_episodes
from demosmith.lab.training import seeded, train

BATCH = 64
LEARNING_RATE = 1e-3
_STATE = "observation.state"
_SCENE = "observation.environment_state"


@dataclass(frozen=True)
class ActTrial:
    """`method` is `raw`, or the default method, whose plan the set is exported with."""

    dataset: Path
    seed: int
    method: str
    demos: int = 100
    rollouts: int = 40
    updates: int = 3000

    def run(self) -> dict[str, Any]:
        samples, statistics = self._samples()
        mean = {key: torch.tensor(statistics[key]["mean"]).float() for key in (_STATE, _SCENE, "action")}
        std = {key: torch.tensor(statistics[key]["std"]).float() for key in mean}

        def normalised(batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
            return batch | {key: (batch[key] - mean[key]) / std[key] for key in mean if key in batch}

        def predict(observations: Floats) -> Floats:
            state, scene = torch.split(torch.tensor(observations).float(), [2, 3], dim=1)
            chunks = policy.predict_action_chunk(normalised({_STATE: state, _SCENE: scene}))
            return (chunks * std["action"] + mean["action"]).numpy()

        with seeded(self.seed):
            policy = self._trained(normalised(samples))
            return {"coverages": best_coverages(predict, self.seed, self.rollouts)}

    def _samples(self) -> tuple[dict[str, torch.Tensor], Any]:
        from lerobot.datasets.lerobot_dataset import LeRobotDataset  # lerobot is optional

        episodes = chosen_episodes(self.dataset, self.seed, self.demos)
        with TemporaryDirectory() as scratch:
            plan = None
            if self.method != "raw":
                plan = demosmith.debias(
                    self.dataset, Path(scratch, "plan"), episodes=episodes, encoder="none", seed=self.seed
                ).plan
            exported = demosmith.export(self.dataset, Path(scratch, "export"), plan=plan, episodes=episodes, cameras=[])
            offsets = {"action": [step / exported.fps for step in range(CHUNK)]}
            dataset = LeRobotDataset("local/pusht", root=exported.out, delta_timestamps=offsets)
            batches = list(torch.utils.data.DataLoader(dataset, batch_size=1024))
        keys = (_STATE, _SCENE, "action", "action_is_pad")
        return {key: torch.cat([batch[key] for batch in batches]) for key in keys}, dataset.meta.stats

    def _trained(self, samples: dict[str, torch.Tensor]) -> Any:
        from lerobot.configs.types import FeatureType, PolicyFeature  # lerobot is optional
        from lerobot.policies.act.configuration_act import ACTConfig
        from lerobot.policies.act.modeling_act import ACTPolicy

        config = ACTConfig(
            input_features={
                _STATE: PolicyFeature(FeatureType.STATE, (2,)),
                _SCENE: PolicyFeature(FeatureType.ENV, (3,)),
            },
            output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
            chunk_size=CHUNK,
            n_action_steps=EXECUTED,
            dim_model=64,
            n_heads=4,
            dim_feedforward=128,
            n_encoder_layers=2,
            n_vae_encoder_layers=1,
            latent_dim=8,
            dropout=0.0,
            device="cpu",
        )
        policy = ACTPolicy(config).train()

        def batch_loss() -> torch.Tensor:
            rows = torch.randint(len(samples["action"]), (BATCH,))
            return policy({key: values[rows] for key, values in samples.items()})[0]

        train(policy, batch_loss, self.updates, LEARNING_RATE, warm_up=100)
        return policy.eval()
