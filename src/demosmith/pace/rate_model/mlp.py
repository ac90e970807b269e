"""The rate model's network: a small MLP for each fold of the episodes."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats

FOLDS = 5
HIDDEN = (64, 64)
BATCH = 256
MIN_UPDATES = 150
MAX_UPDATES = 750
SAMPLES_PER_UPDATE = 10
# The share of the updates, and the step size, of each stage of training.
STAGES = ((0.8, 4e-3), (0.2, 6e-4))
# Faint noise keeps detail near the data, and strong noise keeps predictions near the mean far from it.
INPUT_NOISE = (0.05, 0.1, 0.2, 0.5)
NOISE_ROWS = 8191
WEIGHT_DECAY = 0.3
MOMENTUM_DECAY = 0.9
POWER_DECAY = 0.999


@dataclass(frozen=True)
class Mlp:
    """A fitted MLP with ReLU between its layers, and the mean rate that it was trained on."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    mean: float
    scale: float

    def predict(self, inputs: Floats) -> Floats:
        outputs = self.activations(inputs)[-1][:, 0]
        return np.maximum(self.mean + self.scale * outputs, 0).astype(np.float32)

    def activations(self, inputs: Floats) -> list[Floats]:
        """The inputs, and what each layer gives."""
        layers = [inputs]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            layers.append(np.maximum(layers[-1] @ weight + bias, 0))
        return [*layers, layers[-1] @ self.weights[-1] + self.biases[-1]]


def assign_folds(tasks: Mapping[int, str], rng: np.random.Generator) -> dict[int, int]:
    """Episode → fold, with each task spread evenly over the folds."""
    shuffled = rng.permutation(sorted(tasks)).tolist()
    return {episode: rank % FOLDS for rank, episode in enumerate(sorted(shuffled, key=tasks.__getitem__))}


def fit_mlp(inputs: Floats, rates: Floats, rng: np.random.Generator) -> Mlp:
    """Fit by least squares, with Adam. Noisy inputs make it learn what is typical nearby, and not each episode."""
    mean = float(rates.mean())
    scale = max(float(rates.std()), 1e-12)
    targets = ((rates - mean) / scale).astype(np.float32)
    shapes = list(itertools.pairwise([inputs.shape[1], *HIDDEN, 1]))
    start = np.random.RandomState(int(rng.integers(2**31)))
    glorot = [start.uniform(-1, 1, (rows + 1) * columns) * np.sqrt(6 / (rows + columns)) for rows, columns in shapes]
    # The layers are views of one vector, so that Adam updates them all at once.
    parameters = np.concatenate(glorot, dtype=np.float32)
    parts = np.split(parameters, np.cumsum(list(map(len, glorot[:-1]))))
    layers = [part.reshape(-1, columns) for part, (_, columns) in zip(parts, shapes, strict=True)]
    network = Mlp(tuple(layer[:-1] for layer in layers), tuple(layer[-1] for layer in layers), mean, scale)

    updates = np.clip(len(inputs) / SAMPLES_PER_UPDATE, MIN_UPDATES, MAX_UPDATES)
    for share, step_size in STAGES:
        batches = rng.integers(len(inputs), size=(round(share * updates), BATCH))
        noise = rng.standard_normal((NOISE_ROWS, inputs.shape[1])) * rng.choice(INPUT_NOISE, (NOISE_ROWS, 1))
        noise = np.resize(noise.astype(np.float32), (NOISE_ROWS + BATCH, inputs.shape[1]))
        momentum, power = np.zeros((2, len(parameters)), np.float32)
        for step, rows in enumerate(batches, 1):
            noisy = inputs.take(rows, axis=0) + noise[(step - 1) * BATCH % NOISE_ROWS :][:BATCH]
            gradient = _gradient(network, noisy, targets[rows])
            momentum += (1 - MOMENTUM_DECAY) * (gradient - momentum)
            power += (1 - POWER_DECAY) * (gradient**2 - power)
            unbiased = step_size * (1 - POWER_DECAY**step) ** 0.5 / (1 - MOMENTUM_DECAY**step)
            parameters -= unbiased * momentum / (np.sqrt(power) + 1e-8)
    return network


def _gradient(network: Mlp, inputs: Floats, targets: Floats) -> Floats:
    """Of (Σ error² + decay · Σ weight²) / (2 · batch), in the order of the parameters."""
    *activations, outputs = network.activations(inputs)
    errors = outputs - targets[:, None]
    parts: list[Floats] = []
    for weight, before in zip(network.weights[::-1], activations[::-1], strict=True):
        parts += [errors.sum(axis=0), (before.T @ errors + WEIGHT_DECAY * weight).ravel()]
        if before is not inputs:
            errors = errors.dot(weight.T) * (before > 0)
    return np.concatenate(parts[::-1]) / len(inputs)


def task_codes(tasks: Sequence[str], rng: np.random.Generator, width: int = 32) -> dict[str, Floats]:
    """A vector for each task: nothing for one task, one-hot for a few, random directions for many."""
    names = sorted(set(tasks))
    if len(names) > width:
        codes = rng.standard_normal((len(names), width)) * 2 / np.sqrt(width)
    else:
        codes = 2 * np.eye(len(names))[:, : len(names) * (len(names) > 1)]
    return dict(zip(names, codes.astype(np.float32), strict=True))
