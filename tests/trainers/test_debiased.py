"""The wrapper's steps logic, around a bare stand-in. `test_real_lerobot.py` has the real loaders."""

import gc
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.lerobot.datafile import DataFile
from demosmith.errors import PlanError, UsageError
from demosmith.trainers import lerobot_train, served_rows
from tests.planted import operators, write_takes


class Loader(SimpleNamespace):
    def __len__(self):
        return 0


def loader(root, episodes=None, **offsets):
    seconds = {
        key.replace("state", "observation.state"): [offset / 20 for offset in steps] for key, steps in offsets.items()
    }
    return Loader(root=root, episodes=episodes, delta_timestamps=seconds, meta=SimpleNamespace(stats={}), fps=20)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root = write_takes(tmp_path_factory.mktemp("wrapped") / "d", operators(count=4, frames=50, idle=True))
    demosmith.debias(root, root.parent / "warp")
    demosmith.debias(root, root.parent / "paper", method="paper", chunk=8, drop_pauses=True)
    return root


def test_samples_and_statistics_are_those_of_the_export(source, tmp_path):
    exported = demosmith.export(source, tmp_path / "out", plan=source.parent / "warp", episodes=[1, 3]).out
    served = demosmith.Debiased(loader(source, [3, 1], action=range(-1, 7), state=[-1, 0]), source.parent / "warp")
    samples = iter(served)
    for episode in map(open_corpus(exported).episode, (0, 1)):
        for frame in range(len(episode)):
            sample, rows = next(samples), np.arange(frame - 1, frame + 7)
            np.testing.assert_array_equal(sample["action"], episode.actions[rows.clip(0, len(episode) - 1)])
            np.testing.assert_array_equal(sample["observation.state"], episode.states[rows[:2].clip(0)])
            np.testing.assert_array_equal(sample["action_is_pad"], (rows < 0) | (rows >= len(episode)))
    assert next(samples, None) is None
    for name, expected in demosmith.stats(exported)["action"].items():
        np.testing.assert_allclose(served.meta.stats["action"][name], expected)
    assert served.dataset.meta.stats == {}


@pytest.mark.parametrize("method", ["warp", "paper"])
def test_workers_work_out_the_same_rows_and_leave_no_checkpoint(source, monkeypatch, method):
    alone = demosmith.Debiased(loader(source, action=range(8)), source.parent / method)
    for name, value in {"FEWEST_FOR_WORKERS": 0, "FRAMES_PER_SHARD": 1, "usable_cores": lambda: 2}.items():
        monkeypatch.setattr(served_rows, name, value)
    monkeypatch.setattr(served_rows.ServedRows, "of", None)  # in this process only
    monkeypatch.setenv("DEMOSMITH_CACHE", "/dev/null/cannot be written")
    shared = demosmith.Debiased(loader(source, action=range(8)), source.parent / method)
    for ours, expected in zip(shared, alone, strict=True):
        assert [key for key in expected if not np.array_equal(ours[key], expected[key])] == []


def test_a_chunk_plan_keeps_observations_and_the_past_and_skips_dropped_frames(source):
    plan, recorded = demosmith.load_plan(source.parent / "paper"), open_corpus(source).episode(2)
    served = demosmith.Debiased(loader(source, [2], action=range(-1, 8)), plan)
    sample = served[20]
    frame = int(sample["frame_index"])
    assert frame > 20
    np.testing.assert_array_equal(sample["observation.state"], recorded.states[frame])
    np.testing.assert_array_equal(sample["action"], [recorded.actions[frame - 1], *plan.chunk(2, frame)[0]])
    assert served[0]["action_is_pad"].tolist() == [True] + [False] * 8
    chunks = np.vstack([np.asarray(s["action"])[1:][~np.asarray(s["action_is_pad"])[1:]] for s in served])
    np.testing.assert_allclose(served.stats["action"]["mean"], chunks.mean(axis=0, dtype=float), rtol=1e-6)


@pytest.mark.parametrize(
    ("offsets", "remedy"), [({"action": range(50)}, "--method paper --chunk 50"), ({}, "--method warp")]
)
def test_a_chunk_of_another_size_gives_the_command_that_fixes_it(source, offsets, remedy):
    with pytest.raises(PlanError, match=remedy):
        demosmith.Debiased(loader(source, **offsets), source.parent / "paper")


def test_another_dataset_is_refused_at_once(source, tmp_path):
    with pytest.raises(PlanError, match="demosmith debias"):
        demosmith.Debiased(loader(write_takes(tmp_path / "d", operators(seed=9, count=4))), source.parent / "warp")


@pytest.mark.parametrize("method", ["warp", "paper"])
def test_a_worker_serves_samples_without_reading_the_source(source, monkeypatch, method):
    served = demosmith.Debiased(loader(source, action=range(-1, 8)), source.parent / method)
    expected = np.asarray(served[-1]["action"])
    copy = pickle.loads(pickle.dumps(served))
    monkeypatch.setattr(DataFile, "read", None)
    np.testing.assert_array_equal(copy[-1]["action"], expected)


@pytest.mark.parametrize("method", ["warp", "paper"])
def test_a_sample_may_be_changed_in_place_and_a_copy_outlives_its_original(source, method):
    served = demosmith.Debiased(loader(source, action=range(8)), source.parent / method)
    expected = {key: np.asarray(served[5][key]).copy() for key in ("action", "observation.state")}
    for key in expected:
        served[5][key] *= 0
    copy = pickle.loads(pickle.dumps(served))
    del served
    gc.collect()
    for key, values in expected.items():
        np.testing.assert_array_equal(copy[5][key], values)
    assert copy.fps == 20
    assert not hasattr(copy, "__getitems__")


def test_importing_it_needs_only_numpy_and_pyarrow():
    program = "import sys, numpy, pyarrow.parquet; had = set(sys.modules); "
    program += "from demosmith import Debiased; print(*set(sys.modules) - had)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {
        name.split(".")[0] for name in loaded if not name.startswith(("_sysconfig", "__mp_main"))
    } - sys.stdlib_module_names - {
        "numpy",
        "pyarrow",
        *["typing_extensions"] * (sys.version_info < (3, 11)),
    } == {"demosmith"}


@pytest.mark.parametrize(
    ("installed", "arguments", "message"),
    [
        ("1.0.0", [], "lerobot 1.0.0 is installed.*demosmith export"),
        ("0.3.3", [], "reads v2.1.*--format v2.1"),
        ("0.7.1", ["--dataset.streaming=true"], "bypass the plan"),
        ("0.7.1", ["--job.target", "a10g"], "bypass the plan"),
    ],
)
def test_train_says_when_it_cannot_serve_this_lerobot(source, monkeypatch, installed, arguments, message):
    monkeypatch.setattr(lerobot_train, "version", lambda _: installed)
    with pytest.raises(UsageError, match=f"(?s){message}"):
        demosmith.train(source.parent / "warp", arguments)
