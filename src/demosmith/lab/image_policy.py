"""A small image policy: convolutions, a soft argmax for each of their maps, and L1 regression of the chunk."""

import numpy as np
import torch
from torch import Tensor, nn

from demosmith.arrays import Floats, Picture
from demosmith.lab.training import mlp, seeded, train

MAPS = 6
HIDDEN = 128
BATCH = 64
LEARNING_RATE = 4e-3


class ImagePolicy(nn.Module):
    """Trained when it is made, on `pictures` (N, S, S, 3), the robot's `readings` (N, I) and `chunks` (N, T, A)."""

    def __init__(self, pictures: Picture, readings: Floats, chunks: Floats, updates: int, seed: int) -> None:
        super().__init__()
        self._shape = chunks.shape[1:]
        self._background = np.median(pictures)
        side = torch.linspace(-4, 4, pictures.shape[1])
        self._grid = torch.cartesian_prod(side, side)
        with seeded(seed):
            self.convolutions = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, MAPS, 1))
            self.head = mlp(2 * MAPS + readings.shape[1], HIDDEN, chunks[0].size)
        rng = np.random.default_rng(seed)

        def batch_loss() -> Tensor:
            rows = rng.integers(len(pictures), size=BATCH)
            return (self(pictures[rows], readings[rows]) - torch.from_numpy(chunks[rows])).abs().mean()

        train(self, batch_loss, updates, LEARNING_RATE, fused=False)

    def forward(self, pictures: Picture, readings: Floats) -> Tensor:
        pixels = torch.from_numpy(((pictures - self._background) / 8).astype(np.float32)).permute(0, 3, 1, 2)
        points = self.convolutions(pixels).flatten(2).softmax(dim=2) @ self._grid
        return self.head(torch.cat([points.flatten(1), torch.from_numpy(readings)], dim=1)).reshape(-1, *self._shape)

    @torch.inference_mode()
    def predict(self, pictures: Picture, readings: Floats) -> Floats:
        return self(pictures, readings).numpy()
