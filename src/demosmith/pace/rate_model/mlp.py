"""The rate model's network: a small MLP for each fold of the episodes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints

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


@dataclass(frozen=True)
class Mlp:
    """A fitted MLP with ReLU between its layers, and the mean rate that it was trained on."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    mean: float
    scale: float

    def predict(self, inputs: Floats) -> Floats:
        hidden = inputs
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = np.maximum(hidden @ weight + bias, 0)
        outputs = (hidden @ self.weights[-1] + self.biases[-1])[:, 0]
        return np.maximum(self.mean + self.scale * outputs, 0).astype(np.float32)


def assign_folds(tasks: Mapping[int, str], rng: np.random.Generator) -> dict[int, int]:
    """Episode → fold, with each task spread evenly over the folds."""
    shuffled = rng.permutation(sorted(tasks)).tolist()
    return {episode: rank % FOLDS for rank, episode in enumerate(sorted(shuffled, key=tasks.__getitem__))}


def fit_mlp(inputs: Floats, rates: Floats, rng: np.random.Generator) -> Mlp:
    """Fit by least squares. Noise on the inputs makes it learn what is typical nearby, and not each episode."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    mean = float(rates.mean())
    scale = max(float(rates.std()), 1e-12)
    targets = ((rates - mean) / scale).astype(np.float32)
    network = MLPRegressor(
        hidden_layer_sizes=HIDDEN,
        alpha=WEIGHT_DECAY,
        batch_size=BATCH,
        max_iter=1,
        shuffle=False,
        warm_start=True,
        random_state=int(rng.integers(2**31)),
    )
    updates = np.clip(len(inputs) / SAMPLES_PER_UPDATE, MIN_UPDATES, MAX_UPDATES)
    for share, step_size in STAGES:
        rows: Ints = rng.integers(len(inputs), size=round(share * updates) * BATCH)
        noise = rng.standard_normal((NOISE_ROWS, inputs.shape[1])) * rng.choice(INPUT_NOISE, (NOISE_ROWS, 1))
        noisy = inputs[rows] + np.resize(noise.astype(np.float32), (len(rows), inputs.shape[1]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # scikit-learn swallows Ctrl-C and only warns of it.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                network.set_params(learning_rate_init=step_size).fit(noisy, targets[rows])
            except UserWarning as interruption:
                raise KeyboardInterrupt from interruption
    return Mlp(tuple(network.coefs_), tuple(network.intercepts_), mean, scale)


def task_codes(tasks: Sequence[str], rng: np.random.Generator, width: int = 32) -> dict[str, Floats]:
    """A vector for each task: nothing for one task, one-hot for a few, random directions for many."""
    names = sorted(set(tasks))
    if len(names) > width:
        codes = rng.standard_normal((len(names), width)) * 2 / np.sqrt(width)
    else:
        codes = 2 * np.eye(len(names))[:, : len(names) * (len(names) > 1)]
    return dict(zip(names, codes.astype(np.float32), strict=True))
