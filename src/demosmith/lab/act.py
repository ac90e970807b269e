"""lerobot's own ACT, small and on state, trained on Push-T through lerobot's own loader."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

import demosmith
from demosmith.arrays import Floats
from demosmith.lab.datasets import CHUNK, EXECUTED
from demosmith.lab.pusht import best_coverages, chosen_episodes

BATCH = 64
STEP_SIZE = 1e-3
_STATE = "observation.state"
_SCENE = "observation.environment_state"


@dataclass(frozen=True)
class ActTrial:
    """`method` is `raw`, or `warp` for a set exported with the default plan."""

    dataset: Path
    seed: int
    method: str
    demos: int = 100
    rollouts: int = 40
    updates: int = 3000

    def run(self) -> dict[str, Any]:
        samples, statistics = self._samples()
        scales = {
            key: [torch.tensor(statistics[key][name]).float() for name in ("mean", "std")]
            for key in (_STATE, _SCENE, "action")
        }

        def normalised(batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
            return {
                key: (value - scales[key][0]) / scales[key][1] if key in scales else value
                for key, value in batch.items()
            }

        policy = self._trained(normalised(samples))

        def chunk_for(seen: Floats) -> Floats:
            state, scene = torch.split(torch.tensor(seen[None]).float(), [2, 3], dim=1)
            chunk = policy.predict_action_chunk(normalised({_STATE: state, _SCENE: scene}))[0]
            return (chunk * scales["action"][1] + scales["action"][0]).numpy()

        return {"coverages": best_coverages(chunk_for, self.seed, self.rollouts)}

    def _samples(self) -> tuple[dict[str, torch.Tensor], Any]:
        from lerobot.datasets.lerobot_dataset import LeRobotDataset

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
        from lerobot.configs.types import FeatureType, PolicyFeature
        from lerobot.policies.act.configuration_act import ACTConfig
        from lerobot.policies.act.modeling_act import ACTPolicy

        torch.manual_seed(self.seed)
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
        optimiser = torch.optim.AdamW(policy.parameters(), STEP_SIZE, fused=True)
        for update in range(self.updates):
            optimiser.param_groups[0]["lr"] = STEP_SIZE * min((update + 1) / 100, 1 - update / self.updates)
            rows = torch.randint(len(samples["action"]), (BATCH,))
            optimiser.zero_grad()
            policy({key: values[rows] for key, values in samples.items()})[0].backward()
            optimiser.step()
        return policy.eval()
