"""Run this inside an environment with lerobot, as `test_real_lerobot.py`."""

from importlib.metadata import version

import numpy as np
import pytest

import demosmith
from tests.exporting.datasets import depth_recording
from tests.trainers.test_real_lerobot import load

pytestmark = pytest.mark.lerobot


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_depth_loads_with_its_recorded_values(tmp_path, dtype):
    source, maps = depth_recording(tmp_path / "d", dtype)
    old = version("lerobot").startswith("0.3.")
    dataset = load(demosmith.export(source, tmp_path / "out", fps=10, format="v2.1" if old else "v3.0").out)
    [camera] = dataset.meta.camera_keys
    # Newer releases serve millimetres, by the unit that the export states.
    served = maps * 1000 if dtype is np.float32 and not old else maps
    np.testing.assert_allclose([dataset[frame][camera][0] for frame in range(len(maps))], served, rtol=1e-6)
    np.testing.assert_allclose(dataset.meta.stats[camera]["mean"], served.mean(), rtol=0.1)
