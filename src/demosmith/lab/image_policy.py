"""A small image policy: convolutions, a soft argmax for each of their maps, and L1 regression of the chunk."""

import numpy as np
import torch
from torch import Tensor, nn

from demosmith.arrays import Floats, Picture

MAPS = 6
HIDDEN = 128
BATCH = 64
STEP_SIZE = 4e-3


class ImagePolicy(nn.Module):
    """Trained when it is made, on `pictures` (N, S, S, 3), the robot's own `readings` (N, I) and `chunks` (N, T, A)."""

    def __init__(self, pictures: Picture, readings: Floats, chunks: Floats, updates: int, seed: int) -> None:
        super().__init__()
        self._shape = chunks.shape[1:]
        self._background = np.median(pictures)
        side = torch.linspace(-4, 4, pictures.shape[1])
        self._grid = torch.cartesian_prod(side, side)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self.eyes = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, MAPS, 1))
            widths = (2 * MAPS + readings.shape[1], HIDDEN, HIDDEN)
            hidden = [layer for width in widths for layer in (nn.Linear(width, HIDDEN), nn.SiLU())]
            self.head = nn.Sequential(*hidden, nn.Linear(HIDDEN, chunks[0].size))
        rng = np.random.default_rng(seed)
        optimiser = torch.optim.AdamW(self.parameters(), STEP_SIZE)
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = STEP_SIZE * min((update + 1) / 50, 1 - update / updates)
            rows = rng.integers(len(pictures), size=BATCH)
            optimiser.zero_grad()
            (self(pictures[rows], readings[rows]) - torch.from_numpy(chunks[rows])).abs().mean().backward()
            optimiser.step()

    def forward(self, pictures: Picture, readings: Floats) -> Tensor:
        pixels = torch.from_numpy(((pictures - self._background) / 8).astype(np.float32)).permute(0, 3, 1, 2)
        points = self.eyes(pixels).flatten(2).softmax(dim=2) @ self._grid
        return self.head(torch.cat([points.flatten(1), torch.from_numpy(readings)], dim=1)).reshape(-1, *self._shape)

    @torch.inference_mode()
    def chunks(self, pictures: Picture, readings: Floats) -> Floats:
        return self(pictures, readings).numpy()
