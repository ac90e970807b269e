"""Run these inside an environment with lerobot: the newest release reads v3.0, and 0.3.3 reads v2.1."""

import importlib
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import demosmith
from tests.builders import CAMERA, number_in
from tests.stamped import stamped_plan, write_stamped

pytestmark = pytest.mark.lerobot
os.environ |= {"HF_HUB_OFFLINE": "1"} if importlib.util.find_spec("lerobot") else {}
HISTORY = {"action": [k / 20 for k in range(-1, 7)], "observation.state": [-0.05, 0], CAMERA: [-0.05, 0]}
STAND_INS = Path(__file__).parent / "stand_ins"


@pytest.fixture(scope="module")
def old():
    return version("lerobot").startswith("0.3.")


@pytest.fixture(scope="module")
def export(old):
    return lambda *given, **named: demosmith.export(*given, format="v2.1" if old else "v3.0", **named).out


def load(root, **options):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/test", root=root, video_backend="pyav", **options)


@pytest.fixture(scope="module")
def routes(tmp_path_factory, export):
    """A dataset in this lerobot's format, its plan, and its retimed export."""
    folder = tmp_path_factory.mktemp("routes")
    recorded = write_stamped(folder / "recorded")
    plan = stamped_plan(recorded, folder / "plan")
    return export(recorded, folder / "source"), plan, export(recorded, folder / "retimed", plan=plan)


def shown(picture):
    return number_in((picture.permute(1, 2, 0) * 255).numpy())


@pytest.mark.parametrize(
    "name", ["g1_bottle_v21", "lingzu_panel_v30", "pusht_v30", "pusht_images_v21", "gr1_sim_v20", "so101_cloth_v21"]
)
def test_exports_of_real_recordings_load_at_both_ends_of_every_episode(tmp_path, demos, export, name):
    from demosmith.corpus import open_corpus

    source, dataset = open_corpus(demos / name), load(export(demos / name, tmp_path / "out"))
    start = 0
    for index in source.lengths:
        episode = source.episode(index)
        for frame in (0, len(episode) - 1):
            sample = dataset[start + frame]
            np.testing.assert_array_equal(sample[source.action.columns[0]], episode.actions[frame].astype("f4"))
            for camera in dataset.meta.camera_keys:
                [expected] = source.pictures(index, camera, np.array([frame]))
                assert np.abs(sample[camera].permute(1, 2, 0).numpy() * 255 - expected).mean() < 2
        assert sample["task"] == episode.task
        start += len(episode)
    assert len(dataset) == start


@pytest.mark.parametrize(("name", "fps", "count"), [("indy7_reach_hdf5", 30, 100), ("pusht_zarr", 10, 12)])
def test_other_formats_load_once_debiased_and_exported(tmp_path, demos, export, name, fps, count):
    result = demosmith.debias(demos / name, tmp_path / "plan", fps=fps, episodes=range(count), encoder="none")
    dataset = load(export(demos / name, tmp_path / "out", plan=result.plan), delta_timestamps={"action": [0, 1 / fps]})
    assert (dataset.num_episodes, len(dataset)) == (count, result.new_frames)
    # From the second step on: an export's first delta also holds the drift of the idle start that was dropped.
    planned = demosmith.load_plan(result.plan).chunk(0, 0, 3)[0]
    np.testing.assert_allclose(dataset[1]["action"], planned[1:], atol=1e-4)
    assert dataset[len(dataset) - 1]["action_is_pad"].tolist() == [False, True]


def test_a_subset_feeds_the_loader(routes):
    subset = demosmith.sample(routes[0], count=2)
    assert len(load(routes[0], episodes=subset.episodes)) == subset.frames


@pytest.mark.parametrize("video", ["libx264", "png"])
def test_the_wrapper_serves_the_samples_of_the_export(tmp_path, export, video):
    recorded = write_stamped(tmp_path / "recorded", video=video)
    plan = stamped_plan(recorded, tmp_path / "plan")
    exported = load(export(recorded, tmp_path / "retimed", plan=plan), delta_timestamps=HISTORY)
    served = demosmith.Debiased(load(export(recorded, tmp_path / "source"), delta_timestamps=HISTORY), plan)
    assert len(served) == len(exported) == served.meta.total_frames
    for index in [*range(0, len(served), 3), -1]:
        ours, theirs = served[index], exported[index % len(served)]
        assert ours.keys() == theirs.keys()
        assert ours.pop("task") == theirs.pop("task")
        assert list(map(shown, ours[CAMERA])) == list(map(shown, theirs[CAMERA]))
        assert shown(ours[CAMERA][1]) == pytest.approx(float(ours["action"][1, -1]), abs=0.501)
        for key, value in theirs.items():
            assert (ours[key].dtype, ours[key].shape) == (value.dtype, value.shape)
            assert key == CAMERA or ours[key].equal(value), key
    for key in ("action", "observation.state"):
        np.testing.assert_allclose(served.meta.stats[key]["std"], exported.meta.stats[key]["std"], rtol=1e-5)


def test_a_selection_in_spawned_workers(routes):
    from torch.utils.data import DataLoader

    source, plan, _ = routes
    served = demosmith.Debiased(load(source, episodes=[2, 4], delta_timestamps=HISTORY, image_transforms=abs), plan)
    batches = list(DataLoader(served, batch_size=32, num_workers=1, multiprocessing_context="spawn"))
    stamps = np.concatenate([batch["action"][:, 1, -1] for batch in batches])
    assert (len(stamps), set(stamps // 1000)) == (len(served), {2, 4})
    np.testing.assert_allclose([shown(pair[1]) for batch in batches for pair in batch[CAMERA]], stamps, atol=0.501)


POLICIES = {
    "act": "chunk_size=8 n_action_steps=8 dim_model=32 n_heads=2 dim_feedforward=32 n_encoder_layers=1",
    "diffusion": "horizon=8 n_action_steps=4 drop_n_last_frames=3 down_dims=[16,32] crop_shape=[56,56]",
}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("route", ["wrapper", "export"])
def test_lerobot_train_takes_steps_on_retimed_batches(tmp_path, monkeypatch, routes, old, policy, route):
    from safetensors.numpy import load_file

    source, plan, retimed = routes
    script = importlib.import_module("lerobot.scripts.train" if old else "lerobot.scripts.lerobot_train")
    batches, cycle = [], script.cycle

    def recording(loader):
        for batch in cycle(loader):
            batches.append((batch["action"].numpy().copy(), batch["index"].numpy().copy()))
            yield batch

    monkeypatch.setattr(script, "cycle", recording)
    arguments = [
        *(f"--policy.{setting}" for setting in (f"type={policy}", *POLICIES[policy].split())),
        *["--steps=3", "--batch_size=4", "--num_workers=0", f"--output_dir={tmp_path / 'run'}"],
        *["--policy.device=cpu", "--policy.push_to_hub=false", "--policy.pretrained_backbone_weights=null"],
        *["--dataset.video_backend=pyav"],
    ]
    if route == "wrapper":
        demosmith.train(plan, [*arguments, f"--dataset.root={source}"])
    else:
        monkeypatch.setattr(
            sys, "argv", ["lerobot-train", *arguments, "--dataset.repo_id=local/test", f"--dataset.root={retimed}"]
        )
        script.main()

    offsets = range(8) if policy == "act" else range(-1, 7)
    expected = load(retimed, delta_timestamps={"action": [offset / 20 for offset in offsets]})
    assert len(batches) == 3
    for actions, indices in batches:
        np.testing.assert_array_equal(actions, [expected[int(index)]["action"] for index in indices])
    # Recorded stamps are whole numbers.
    assert np.mean([actions[..., -1] % 1 > 0 for actions, _ in batches]) > 0.5
    files = (tmp_path / "run/checkpoints/last/pretrained_model").glob("*.safetensors")
    stored = [
        value for file in files for key, value in load_file(file).items() if key.endswith(("action.mean", "action.max"))
    ]
    ours = expected.meta.stats["action"]
    assert stored
    assert all(
        np.allclose(value, ours["mean"], atol=1e-3) or np.allclose(value, ours["max"], atol=1e-3) for value in stored
    )


def run_stand_in(trainer, plans, *arguments, **environment):
    command = [sys.executable, "-m", "demosmith", "train", "--trainer", trainer, *(f"--plan={plan}" for plan in plans)]
    environment = os.environ | {"PYTHONPATH": str(STAND_INS)} | environment
    return json.loads(
        subprocess.run(
            [*command, "--", STAND_INS / f"run_{trainer}.py", *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
    )


def test_openpi_gets_retimed_samples_in_spawned_workers(routes):
    source, plan, retimed = routes
    seen = run_stand_in("openpi", [plan], source.name, HF_LEROBOT_HOME=str(source.parent))
    expected = load(retimed, delta_timestamps={"action": [k / 20 for k in range(8)]})
    assert seen["frames"] == len(expected)
    np.testing.assert_array_equal(seen["chunk"], expected[9]["action"])


def test_go1_gets_retimed_chunks_and_their_statistics(tmp_path, routes, export, old):
    source, *_ = routes
    second = export(write_stamped(tmp_path / "recorded", seed=1, count=3), source.parent / "second")
    plans = [stamped_plan(root, tmp_path / root.name, method="paper", chunk=8) for root in (source, second)]
    served = [
        demosmith.Debiased(load(root, delta_timestamps={"action": [k / 20 for k in range(8)]}), plan)
        for root, plan in zip((source, second), plans, strict=True)
    ]
    # Several datasets at once are only for the v2 loader, which is the one that GO-1 uses.
    for count in (1, 2) if old else (1,):
        seen = run_stand_in("go1", plans[::-1], *[source, second][:count])
        figures = [dataset.stats["action"] for dataset in served[:count]]
        np.testing.assert_array_equal(
            seen["chunk"],
            demosmith.load_plan(plans[count - 1]).chunk(
                len(served[count - 1].meta.episodes) - 1, int(served[count - 1][-40]["frame_index"])
            )[0],
        )
        np.testing.assert_allclose(
            seen["mean"], np.average([f["mean"] for f in figures], axis=0, weights=[f["count"][0] for f in figures])
        )
