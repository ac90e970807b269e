"""A small policy in the manner of RDT: a flow transformer over the padded and masked vector of 128 slots."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from demosmith.arrays import Floats, Mask
from demosmith.compat import Self
from demosmith.lab.datasets import CHUNK
from demosmith.lab.training import TIME_FEATURES, sample_flow, seeded, time_features, train
from demosmith.lab.unified import WIDTH

HIDDEN = 64
HEADS = 4
LAYERS = 2
STEPS_PER_TOKEN = 8
BATCH = 64
LEARNING_RATE = 3e-3
WARM_UP = 30


class _Network(nn.Module):
    """One token holds the scene, the state and the flow's time. Each other one holds a few steps and their mask."""

    def __init__(self, input_width: int) -> None:
        super().__init__()
        self.condition = nn.Sequential(
            nn.Linear(input_width + TIME_FEATURES, 2 * HIDDEN), nn.SiLU(), nn.Linear(2 * HIDDEN, HIDDEN)
        )
        self.steps = nn.Linear(STEPS_PER_TOKEN * WIDTH, HIDDEN)
        self.mask = nn.Linear(WIDTH, HIDDEN)
        self.position_embedding = nn.Parameter(0.1 * torch.randn(CHUNK // STEPS_PER_TOKEN, HIDDEN))
        layer = nn.TransformerEncoderLayer(HIDDEN, HEADS, 2 * HIDDEN, 0.0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)
        self.out = nn.Linear(HIDDEN, STEPS_PER_TOKEN * WIDTH)

    def forward(self, observation: Tensor, masks: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        """Predict the flow's end point, (B, T, 128)."""
        condition = self.condition(torch.cat([observation, time_features(time)], dim=1))[:, None]
        steps = self.steps(noisy.reshape(len(noisy), len(self.position_embedding), -1)) + self.mask(masks)[:, None]
        tokens = self.layers(torch.cat([condition, steps + self.position_embedding + condition], dim=1))
        return self.out(tokens[:, 1:]).reshape(noisy.shape) * masks[:, None]


class UnifiedPolicy:
    """Its `inputs` (N, I) are the scene and the state. `chunks` are (N, T, 128), and `masks` (N, 128)."""

    def __init__(self, input_width: int, seed: int) -> None:
        self._random = torch.Generator().manual_seed(seed)
        with seeded(seed):
            self._network = _Network(input_width)

    def fit(self, inputs: Floats, chunks: Floats, masks: Mask, *, updates: int) -> Self:
        tensors = list(_tensors(inputs, chunks, masks))

        def batch_loss() -> Tensor:
            rows = torch.randint(len(inputs), (BATCH,), generator=self._random)
            time = torch.rand(BATCH, 1, generator=self._random)
            observations, targets, used = (values[rows] for values in tensors)
            noisy = torch.lerp(self._noise(used), targets, time[:, None])
            errors = (self._network(observations, used, noisy, time) - targets) ** 2
            return errors.sum() / used.sum() / CHUNK

        train(self._network, batch_loss, updates, LEARNING_RATE, WARM_UP)
        return self

    @torch.inference_mode()
    def predict(self, inputs: Floats, mask: Mask) -> Floats:
        observations, masks = _tensors(inputs, np.tile(mask, (len(inputs), 1)))
        return sample_flow(partial(self._network, observations, masks), self._noise(masks)).numpy()

    def _noise(self, masks: Tensor) -> Tensor:
        used = masks.any(dim=0)
        noise = torch.zeros(len(masks), CHUNK, WIDTH)
        noise[..., used] = torch.randn(len(masks), CHUNK, int(used.sum()), generator=self._random)
        return noise * masks[:, None]


def _tensors(*arrays: Floats | Mask) -> Iterator[Tensor]:
    return (torch.from_numpy(values.astype(np.float32, copy=False)) for values in arrays)
