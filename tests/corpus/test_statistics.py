import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demosmith.corpus import statistics
from demosmith.corpus.statistics import QUANTILES, corpus_statistics
from tests.builders import CAMERA, write_dataset


@pytest.mark.parametrize("batch", [300, 10**6])
@given(st.integers(0, 1000))
def test_statistics_agree_with_numpy_whether_or_not_they_fit_in_memory(batch, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 2000)
    columns = [
        rng.normal(1e4, 1, count),
        rng.random(count) < 0.1,
        np.full(count, 3.0),
        rng.standard_cauchy(count),
        np.arange(count),
    ]
    values = np.column_stack(columns).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistics, "BATCH_VALUES", batch)
        found = corpus_statistics(lambda: ({"x": part} for part in np.array_split(values, min(count, 9))))["x"]
    values = values.astype(float)
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(found[name], getattr(values, name)(axis=0), rtol=1e-7, atol=1e-9)
    for name, share in QUANTILES.items():
        assert (np.abs(found[name] - np.quantile(values, share, axis=0)) <= 1e-3 * np.ptp(values, axis=0) + 1e-9).all()


def test_one_wild_value_does_not_blur_the_quantiles(monkeypatch):
    monkeypatch.setattr(statistics, "BATCH_VALUES", 5000)
    values = np.append(np.random.default_rng(0).normal(size=50_000), 1e9)[:, None]
    found = corpus_statistics(lambda: ({"x": part} for part in np.array_split(values, 50)))["x"]
    assert found["q99"] == pytest.approx(np.quantile(values, 0.99), abs=0.03)


def test_quantiles_are_not_averages_of_episodes(run, tmp_path):
    episodes = [np.full((100, 1), 10.0)] * 9 + [np.full((100, 1), 50.0)]
    status, out, _ = run("stats", write_dataset(tmp_path / "d", episodes), "--json")
    assert (status, json.loads(out)["action"]["q99"]) == (0, [50])


def test_no_video_is_opened_and_the_cameras_figures_are_kept(run, tmp_path, recording):
    root = shutil.copytree(recording, tmp_path / "d", ignore=shutil.ignore_patterns("videos"))
    (root / "meta/stats.json").write_text(json.dumps({CAMERA: {"mean": [[[0.5]]] * 3}, "action": {"mean": [0]}}))
    status, out, _ = run("stats", root, "--out", tmp_path / "stats.json")
    saved = json.loads((tmp_path / "stats.json").read_text())
    assert (status, saved[CAMERA], len(saved["action"]["mean"])) == (0, {"mean": [[[0.5]]] * 3}, 5)
    assert "action[4]" in out
    assert "inside the dataset" in run("stats", root, "--out", root / "meta/stats.json")[2]
