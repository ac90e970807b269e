"""A small policy in the manner of RDT: a flow transformer over the padded and masked vector of 128 slots."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from demosmith.arrays import Floats, Mask
from demosmith.lab.datasets import CHUNK
from demosmith.lab.policies import FLOW_STEPS, time_features
from demosmith.lab.unified import WIDTH

HIDDEN = 64
HEADS = 4
LAYERS = 2
STEPS_PER_TOKEN = 8
BATCH = 64
STEP_SIZE = 3e-3
WARM_UP = 30


@dataclass(frozen=True)
class UnifiedExamples:
    """The `scenes` (N, I) and `states` (N, 128) that were seen, the `chunks` (N, T, 128) and `masks` (N, 128)."""

    scenes: Floats
    states: Floats
    chunks: Floats
    masks: Mask


class _Network(nn.Module):
    """One token holds the scene, the state and the flow's time. Each other one holds a few steps and their mask."""

    def __init__(self, scene_width: int) -> None:
        super().__init__()
        self.condition = nn.Sequential(
            nn.Linear(scene_width + WIDTH + 6, 2 * HIDDEN), nn.SiLU(), nn.Linear(2 * HIDDEN, HIDDEN)
        )
        self.steps = nn.Linear(STEPS_PER_TOKEN * WIDTH, HIDDEN)
        self.mask = nn.Linear(WIDTH, HIDDEN)
        self.places = nn.Parameter(0.1 * torch.randn(CHUNK // STEPS_PER_TOKEN, HIDDEN))
        layer = nn.TransformerEncoderLayer(HIDDEN, HEADS, 2 * HIDDEN, 0.0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)
        self.out = nn.Linear(HIDDEN, STEPS_PER_TOKEN * WIDTH)

    def forward(self, seen: Tensor, masks: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        """The flow's end point, (B, T, 128)."""
        condition = self.condition(torch.cat([seen, time_features(time)], dim=1))[:, None]
        steps = self.steps(noisy.reshape(len(noisy), len(self.places), -1)) + self.mask(masks)[:, None]
        tokens = self.layers(torch.cat([condition, steps + self.places + condition], dim=1))
        return self.out(tokens[:, 1:]).reshape(noisy.shape) * masks[:, None]


class UnifiedPolicy:
    def __init__(self, scene_width: int, seed: int) -> None:
        self._random = torch.Generator().manual_seed(seed)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self._network = _Network(scene_width)

    def trained(self, examples: UnifiedExamples, updates: int) -> "UnifiedPolicy":
        """A copy that has learnt the examples as well."""
        policy = copy.deepcopy(self)
        seen, chunks, masks = _tensors(np.hstack([examples.scenes, examples.states]), examples.chunks, examples.masks)
        optimiser = torch.optim.AdamW(policy._network.parameters(), STEP_SIZE, fused=True)
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = STEP_SIZE * min((update + 1) / WARM_UP, 1 - update / updates)
            rows = torch.randint(len(seen), (BATCH,), generator=policy._random)
            time = torch.rand(BATCH, 1, generator=policy._random)
            wanted = chunks[rows]
            used = masks[rows]
            noisy = torch.lerp(policy._noise(used), wanted, time[:, None])
            errors = (policy._network(seen[rows], used, noisy, time) - wanted) ** 2
            optimiser.zero_grad()
            (errors.sum() / used.sum() / CHUNK).backward()
            optimiser.step()
        return policy

    @torch.inference_mode()
    def chunks(self, scenes: Floats, states: Floats, mask: Mask) -> Floats:
        seen, masks = _tensors(np.hstack([scenes, states]), np.tile(mask, (len(scenes), 1)))
        chunks = self._noise(masks)
        for step in range(FLOW_STEPS):
            chunks += (self._network(seen, masks, chunks, torch.full((len(seen), 1), step / FLOW_STEPS)) - chunks) / (
                FLOW_STEPS - step
            )
        return chunks.numpy()

    def _noise(self, masks: Tensor) -> Tensor:
        used = masks.any(dim=0)
        noise = torch.zeros(len(masks), CHUNK, WIDTH)
        noise[..., used] = torch.randn(len(masks), CHUNK, int(used.sum()), generator=self._random)
        return noise * masks[:, None]


def _tensors(*arrays: Floats | Mask) -> Iterator[Tensor]:
    return (torch.from_numpy(values.astype(np.float32, copy=False)) for values in arrays)
