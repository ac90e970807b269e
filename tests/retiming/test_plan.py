import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import demosmith
from demosmith.errors import PlanError, UsageError
from tests.builders import edit_json, edit_parquet


@pytest.fixture(scope="module")
def plan(recording, tmp_path_factory):
    return demosmith.debias(recording, tmp_path_factory.mktemp("plans") / "warp").plan


def test_a_whole_episode_plan_serves_any_size(plan):
    loaded = demosmith.load_plan(plan)
    actions, is_pad = loaded.chunk(episode=3, frame=40)
    assert (actions.shape, actions.dtype, is_pad.shape, is_pad.dtype) == ((20, 5), np.float32, (20,), bool)
    np.testing.assert_array_equal(loaded.chunk(3, 40, size=50)[0][:20], actions)


def test_a_paper_plan_is_for_one_size(recording, tmp_path):
    demosmith.debias(recording, tmp_path / "plan", method="paper", encoder="none")
    with pytest.raises(PlanError, match="--method paper --chunk 50"):
        demosmith.load_plan(tmp_path / "plan").chunk(0, 0, size=50)


def test_the_same_seed_gives_the_same_plan(plan, recording, tmp_path):
    for seed in (0, 1):
        demosmith.debias(recording, tmp_path / str(seed), seed=seed)
        demosmith.debias(recording, tmp_path / f"paper {seed}", method="paper", encoder="none", seed=seed)
    for file in plan.iterdir():
        assert (tmp_path / "0" / file.name).read_bytes() == file.read_bytes()
    assert (tmp_path / "paper 0/frames.npy").read_bytes() != (tmp_path / "paper 1/frames.npy").read_bytes()


def test_a_moved_source_works_and_a_changed_one_is_refused(plan, recording, tmp_path):
    moved = shutil.copytree(recording, tmp_path / "moved")
    edit_parquet(moved / "data/chunk-000/file-001.parquet", lambda rows: rows[7].update(action=[0.0] * 5))
    loaded = pickle.loads(pickle.dumps(demosmith.load_plan(plan, source=moved)))
    np.testing.assert_array_equal(loaded.chunk(4, 9)[0], demosmith.load_plan(plan).chunk(4, 9)[0])
    with pytest.raises(PlanError, match=r"(?s)episode 3 .* has changed.*demosmith debias"):
        loaded.chunk(3, 0)
    with pytest.raises(PlanError, match="source="):
        demosmith.load_plan(plan, source=tmp_path / "gone").chunk(0, 0)


def test_an_excluded_episode_is_not_served(recording, tmp_path):
    demosmith.debias(recording, tmp_path / "plan", exclude=[1])
    with pytest.raises(PlanError, match=r"episode 1 .* is not in the plan"):
        demosmith.load_plan(tmp_path / "plan").chunk(1, 0)


@pytest.mark.parametrize("frame", [-1, 10_000])
def test_a_frame_outside_the_episode_is_refused(plan, frame):
    with pytest.raises(UsageError, match="no frame"):
        demosmith.load_plan(plan).chunk(0, frame)


@pytest.mark.parametrize("name", ["plan.json", "frames.npy", "episodes.npy"])
def test_a_cut_plan_is_refused(plan, tmp_path, name):
    copy = shutil.copytree(plan, tmp_path / "copy")
    (copy / name).write_bytes((copy / name).read_bytes()[:-40])
    with pytest.raises(PlanError, match="damaged"):
        demosmith.load_plan(copy)


def test_a_newer_format_is_refused(plan, tmp_path):
    copy = shutil.copytree(plan, tmp_path / "copy")
    edit_json(copy / "plan.json", lambda header: header.update(format_version=99))
    with pytest.raises(PlanError, match="Upgrade"):
        demosmith.load_plan(copy)


def test_serving_chunks_imports_only_numpy_and_pyarrow(plan):
    program = f"import demosmith, sys; demosmith.load_plan({str(plan)!r}).chunk(0, 0); print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "pyarrow" in loaded
    assert not loaded & {
        "scipy",
        "sklearn",
        "av",
        "PIL",
        "yaml",
        "pydantic",
        "typer",
        "torch",
        "platformdirs",
    }
