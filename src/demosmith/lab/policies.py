"""Small chunk policies: one that samples by flow matching, and one that regresses under an L1 loss."""

import copy
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from demosmith.arrays import Floats, Mask

BATCH = 128
STEP_SIZE = 3e-3
TUNING_STEP_SIZE = 1e-3
FLOW_STEPS = 5
_FREQUENCIES = torch.tensor([1.0, 2.0, 4.0]) * torch.pi


class Head(StrEnum):
    FLOW = "flow"
    REGRESSION = "regression"


@dataclass(frozen=True)
class Examples:
    """`inputs` (N, I), the `chunks` (N, T, A) to predict from them, and which of their steps are padding."""

    inputs: Floats
    chunks: Floats
    is_pad: Mask


@dataclass(frozen=True)
class Size:
    updates: int = 2000
    width: int = 128
    # Statistics of one data set do not suit the next, so a policy that is fine-tuned takes values as they come.
    standardises: bool = True


@dataclass(frozen=True)
class _Scale:
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, values: Floats) -> "_Scale":
        """Of the last axis. A value that hardly varies is not blown up."""
        rows = values.reshape(-1, values.shape[-1])
        return cls(rows.mean(axis=0), np.maximum(rows.std(axis=0), 0.01 * np.median(rows.std(axis=0)) + 1e-6))

    def normalised(self, values: Floats) -> Tensor:
        return torch.from_numpy(((values - self.centre) / self.spread).astype(np.float32))


def time_features(time: Tensor) -> Tensor:
    angles = time * _FREQUENCIES
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class Policy:
    """Trained when it is made. It is a function of its examples and its seed alone."""

    def __init__(self, examples: Examples, head: Head, size: Size, seed: int) -> None:
        self._head = head
        self._shape = examples.chunks.shape[1:]
        self._inputs = _Scale.of(examples.inputs)
        self._actions = _Scale.of(examples.chunks[~examples.is_pad])
        if not size.standardises:
            self._inputs = self._actions = _Scale(np.zeros(1), np.ones(1))
        self._random = torch.Generator().manual_seed(seed)
        outputs = self._shape[0] * self._shape[1]
        inputs = examples.inputs.shape[1] + (outputs + 2 * len(_FREQUENCIES)) * (head is Head.FLOW)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            hidden = [
                layer
                for before in (inputs, size.width, size.width)
                for layer in (nn.Linear(before, size.width), nn.SiLU())
            ]
            self._network = nn.Sequential(*hidden, nn.Linear(size.width, outputs))
        self._train(examples, size.updates)

    def fine_tuned(self, examples: Examples, updates: int) -> Self:
        policy = copy.deepcopy(self)
        policy._train(examples, updates, TUNING_STEP_SIZE)
        return policy

    def chunk(self, inputs: Floats) -> Floats:
        return self.chunks(inputs[None])[0]

    @torch.inference_mode()
    def chunks(self, inputs: Floats) -> Floats:
        """(B, I) → (B, T, A)."""
        seen = self._inputs.normalised(inputs)
        if self._head is Head.REGRESSION:
            chunk = self._network(seen)
        else:
            chunk = torch.randn(len(seen), self._shape[0] * self._shape[1], generator=self._random)
            for step in range(FLOW_STEPS):
                chunk += (self._denoised(seen, chunk, torch.full((len(seen), 1), step / FLOW_STEPS)) - chunk) / (
                    FLOW_STEPS - step
                )
        return chunk.numpy().reshape(-1, *self._shape) * self._actions.spread + self._actions.centre

    def _denoised(self, seen: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        """The flow's end point. A narrow network learns this better than the velocity, which holds all the noise."""
        return self._network(torch.cat([seen, noisy, time_features(time)], dim=1))

    def _train(self, examples: Examples, updates: int, step_size: float = STEP_SIZE) -> None:
        inputs = self._inputs.normalised(examples.inputs)
        chunks = self._actions.normalised(examples.chunks).flatten(1)
        real = torch.from_numpy(~examples.is_pad).repeat_interleave(self._shape[1], dim=1).float()
        optimiser = torch.optim.AdamW(self._network.parameters(), STEP_SIZE, fused=True)
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = step_size * min((update + 1) / 50, 1 - update / updates)
            rows = torch.randint(len(inputs), (BATCH,), generator=self._random)
            if self._head is Head.REGRESSION:
                errors = (self._network(inputs[rows]) - chunks[rows]).abs()
            else:
                wanted = chunks[rows]
                time = torch.rand(BATCH, 1, generator=self._random)
                noisy = torch.lerp(torch.randn(wanted.shape, generator=self._random), wanted, time)
                errors = (self._denoised(inputs[rows], noisy, time) - wanted) ** 2
            optimiser.zero_grad()
            (errors * real[rows]).mean().backward()
            optimiser.step()
