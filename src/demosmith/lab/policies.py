"""A small MLP policy that predicts action chunks, by flow matching or by L1 regression."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from demosmith.arrays import Floats
from demosmith.compat import Self, StrEnum
from demosmith.lab.datasets import Samples
from demosmith.lab.training import TIME_FEATURES, mlp, sample_flow, seeded, time_features, train

BATCH = 128
LEARNING_RATE = 3e-3


class Objective(StrEnum):
    FLOW = "flow"
    REGRESSION = "regression"


@dataclass(frozen=True)
class _Normaliser:
    mean: Floats
    std: Floats

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        """The deviation has a floor, so that a nearly constant column is not amplified."""
        std = rows.std(axis=0)
        return cls(rows.mean(axis=0), np.maximum(std, 0.01 * np.median(std) + 1e-6))

    def apply(self, values: Floats) -> Tensor:
        return torch.from_numpy(((values - self.mean) / self.std).astype(np.float32))


class MlpPolicy:
    """`samples` set its shapes and statistics. One to be fine-tuned on other data should not `normalise`."""

    def __init__(
        self,
        samples: Samples,
        seed: int,
        objective: Objective = Objective.FLOW,
        width: int = 128,
        normalise: bool = True,
    ) -> None:
        self._objective = objective
        self._chunk_shape = samples.actions.shape[1:]
        self._chunk_size = samples.actions[0].size
        self._inputs = self._actions = _Normaliser(np.zeros(1), np.ones(1))
        if normalise:
            self._inputs = _Normaliser.fit(samples.observations)
            self._actions = _Normaliser.fit(samples.actions[~samples.is_pad])
        self._random = torch.Generator().manual_seed(seed)
        flow_inputs = self._chunk_size + TIME_FEATURES if objective is Objective.FLOW else 0
        with seeded(seed):
            self._network = mlp(samples.observations.shape[1] + flow_inputs, width, self._chunk_size)

    def fit(self, samples: Samples, updates: int, lr: float = LEARNING_RATE) -> Self:
        inputs = self._inputs.apply(samples.observations)
        chunks = self._actions.apply(samples.actions).flatten(1)
        is_real = torch.from_numpy(~samples.is_pad).repeat_interleave(self._chunk_shape[1], dim=1).float()

        def batch_loss() -> Tensor:
            rows = torch.randint(len(inputs), (BATCH,), generator=self._random)
            return (self._errors(inputs[rows], chunks[rows]) * is_real[rows]).mean()

        train(self._network, batch_loss, updates, lr)
        return self

    @torch.inference_mode()
    def predict(self, observations: Floats) -> Floats:
        """(B, I) observations → (B, T, A) chunks."""
        inputs = self._inputs.apply(observations)
        if self._objective is Objective.REGRESSION:
            chunks = self._network(inputs)
        else:
            noise = torch.randn(len(inputs), self._chunk_size, generator=self._random)
            chunks = sample_flow(partial(self._denoise, inputs), noise)
        return chunks.numpy().reshape(-1, *self._chunk_shape) * self._actions.std + self._actions.mean

    def _errors(self, inputs: Tensor, chunks: Tensor) -> Tensor:
        if self._objective is Objective.REGRESSION:
            return (self._network(inputs) - chunks).abs()
        time = torch.rand(BATCH, 1, generator=self._random)
        noisy = torch.lerp(torch.randn(chunks.shape, generator=self._random), chunks, time)
        return (self._denoise(inputs, noisy, time) - chunks) ** 2

    def _denoise(self, inputs: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        return self._network(torch.cat([inputs, noisy, time_features(time)], dim=1))
