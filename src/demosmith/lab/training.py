"""What the lab's policies share: seeded initialisation, the training loop, and sampling by flow matching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

FLOW_STEPS = 5
TIME_FEATURES = 6


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    hidden = [layer for size in (inputs, width, width) for layer in (nn.Linear(size, width), nn.SiLU())]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def train(
    network: nn.Module, batch_loss: Callable[[], Tensor], updates: int, lr: float, warm_up: int = 50, fused: bool = True
) -> None:
    """AdamW, with a linear warm-up to the learning rate `lr` and a linear decay to 0."""
    optimiser = torch.optim.AdamW(network.parameters(), fused=fused)
    for update in range(updates):
        optimiser.param_groups[0]["lr"] = lr * min((update + 1) / warm_up, 1 - update / updates)
        optimiser.zero_grad()
        torch.autograd.backward(batch_loss())
        optimiser.step()


def time_features(time: Tensor) -> Tensor:
    angles = time * (torch.tensor([1.0, 2.0, 4.0]) * torch.pi)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def sample_flow(denoise: Callable[[Tensor, Tensor], Tensor], x: Tensor) -> Tensor:
    """Integrate dx/dt = (denoise(x, t) − x) / (1 − t) by Euler steps, from the noise `x` at t = 0.

    `denoise` predicts the end point, which a narrow network learns better than the velocity.
    """
    for step in range(FLOW_STEPS):
        time = torch.full((len(x), 1), step / FLOW_STEPS)
        x = x + (denoise(x, time) - x) / (FLOW_STEPS - step)
    return x
