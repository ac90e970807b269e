"""Run these inside an environment with lerobot: the newest release reads v3.0, and 0.3.3 reads v2.1."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import demosmith
from demosmith.errors import PlanError
from tests.builders import CAMERA
from tests.reviewing.asking import ask, change
from tests.stamped import stamped_plan, write_stamped
from tests.trainers.loading import HISTORY, POLICIES, lerobot_train, load, shown, small_training

pytestmark = pytest.mark.lerobot
STAND_INS = Path(__file__).parent / "stand_ins"
FILMED = ["g1_bottle_v21", "lingzu_panel_v30", "pusht_v30", "pusht_images_v21", "gr1_sim_v20", "so101_cloth_v21"]


@pytest.mark.parametrize("name", FILMED)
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


def test_a_real_recording_loads_with_the_edits_of_a_review(tmp_path, demos, export):
    from demosmith.corpus import open_corpus

    source = open_corpus(demos / "so101_cloth_v21")
    with demosmith.review(source.root, edits=tmp_path / "edits.yaml", browser=False) as server:
        for body in (change(0, verdict="exclude"), change(1, trim=[10, 70], task="fold it")):
            assert ask(server, "edits", body)[0] == 200
    dataset = load(export(source.root, tmp_path / "out", edits=server.edits))
    assert len(dataset) == 60 + sum(list(source.lengths.values())[2:])
    for frame in (30, 59):
        sample, camera = dataset[frame], dataset.meta.camera_keys[0]
        np.testing.assert_array_equal(sample["action"], source.episode(1).actions[10 + frame].astype("f4"))
        nearby = np.array(list(source.pictures(1, camera, np.arange(9, 12) + frame)))
        errors = np.abs(sample[camera].permute(1, 2, 0).numpy() * 255 - nearby).mean(axis=(1, 2, 3))
        assert errors[1] < min(4, errors[0], errors[2])  # it was encoded again
    assert [dataset[at]["task"] for at in (59, 60)] == ["fold it", source.episode(2).task]


def test_a_subset_feeds_the_loader(routes):
    subset = demosmith.sample(routes[0], count=2)
    assert len(load(routes[0], episodes=subset.episodes)) == subset.frames


def test_a_selection_in_spawned_workers(routes):
    from torch.utils.data import DataLoader

    source, plan, _ = routes
    served = demosmith.Debiased(load(source, episodes=[2, 4], delta_timestamps=HISTORY, image_transforms=abs), plan)
    batches = list(DataLoader(served, batch_size=32, num_workers=1, multiprocessing_context="spawn"))
    stamps = np.concatenate([batch["action"][:, 1, -1] for batch in batches])
    assert (len(stamps), set(stamps // 1000)) == (len(served), {2, 4})
    np.testing.assert_allclose([shown(pair[1]) for batch in batches for pair in batch[CAMERA]], stamps, atol=0.501)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("route", ["wrapper", "export"])
def test_lerobot_train_takes_steps_on_retimed_batches(tmp_path, routes, batches, policy, route):
    from safetensors.numpy import load_file

    source, plan, retimed = routes
    arguments = [*small_training(policy, tmp_path / "run"), "--steps=3"]
    if route == "wrapper":
        demosmith.train(plan, [*arguments, f"--dataset.root={source}"])
    else:
        lerobot_train(*arguments, "--dataset.repo_id=local/test", f"--dataset.root={retimed}")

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


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory, routes):
    run = tmp_path_factory.mktemp("resumed") / "run"
    demosmith.train(routes[1], [*small_training("act", run), "--steps=1", f"--dataset.root={routes[0]}"])
    return [f"--config_path={run}/checkpoints/last/pretrained_model/train_config.json", "--resume=true", "--steps=3"]


def test_a_run_resumes_on_its_plan_and_on_nothing_else(tmp_path, capsys, routes, checkpoint, batches):
    source, plan, retimed = routes
    with pytest.raises((SystemExit, Exception)) as refusal:
        lerobot_train(*checkpoint)
    assert "resume_with_demosmith_train" in f"{refusal.value} {capsys.readouterr().err}"
    with pytest.raises(PlanError, match="serves other frames"):
        demosmith.train(stamped_plan(source, tmp_path / "faster", pace=1.5), checkpoint)
    assert batches == []

    demosmith.train(shutil.copytree(plan, tmp_path / "moved"), checkpoint)
    expected = load(retimed, delta_timestamps={"action": [offset / 20 for offset in range(8)]})
    assert len(batches) == 2
    for actions, indices in batches:
        np.testing.assert_array_equal(actions, [expected[int(index)]["action"] for index in indices])


def test_a_run_without_a_plan_is_resumed_on_one_only_if_the_user_vouches_for_it(tmp_path, routes):
    source, plan, _ = routes
    run = tmp_path / "run"
    lerobot_train(*small_training("act", run), "--steps=1", "--dataset.repo_id=local/test", f"--dataset.root={source}")
    resume = [f"--config_path={run}/checkpoints/last/pretrained_model/train_config.json", "--resume=true", "--steps=2"]
    with pytest.raises(PlanError, match="records no plan") as refusal:
        demosmith.train(plan, resume)
    demosmith.train(plan, [*resume, str(refusal.value).split()[-1]])
    assert (run / "checkpoints/000002").is_dir()


@pytest.mark.parametrize("name", [*FILMED, "bridge_rlds", "pusht_zarr"])
def test_every_real_recording_with_cameras_trains_act(tmp_path, demos, old, batches, name):
    if old:
        pytest.skip("`--for lerobot` writes for the newest release")
    rate = {"bridge_rlds": 5, "pusht_zarr": 10}.get(name)
    out = demosmith.export(demos / name, tmp_path / "out", trainer="lerobot", episodes=[0, 1], fps=rate).out
    arguments = ["--steps=1", "--save_checkpoint=false", "--dataset.repo_id=local/test", f"--dataset.root={out}"]
    lerobot_train(*small_training("act", tmp_path / "run"), *arguments)
    assert len(batches) == 1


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
