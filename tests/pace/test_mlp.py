import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

from demosmith.pace.rate_model import mlp


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_training_takes_the_steps_of_scikit_learn(monkeypatch):
    updates, step_size = 12, 4e-3
    for name, value in {
        "STAGES": [(1, step_size)],
        "MIN_UPDATES": 1,
        "MAX_UPDATES": updates,
        "INPUT_NOISE": [0],
    }.items():
        monkeypatch.setattr(mlp, name, value)
    inputs = np.random.default_rng(1).standard_normal((500, 5), np.float32)
    rates = 10 + np.sin(inputs).sum(axis=1)
    ours = mlp.fit_mlp(inputs, rates, np.random.default_rng(0))

    rng = np.random.default_rng(0)
    settings = {"alpha": mlp.WEIGHT_DECAY, "batch_size": mlp.BATCH, "learning_rate_init": step_size, "shuffle": False}
    theirs = MLPRegressor(hidden_layer_sizes=mlp.HIDDEN, max_iter=1, random_state=int(rng.integers(2**31)), **settings)
    rows = rng.integers(len(inputs), size=updates * mlp.BATCH)
    theirs.fit(inputs[rows], (rates[rows] - ours.mean) / ours.scale)
    np.testing.assert_allclose(ours.predict(inputs), ours.mean + ours.scale * theirs.predict(inputs), atol=1e-3)
