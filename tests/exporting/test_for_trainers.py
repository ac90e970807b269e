"""`export --for`, `--codec` and `--resize`, and `audit --for`."""

import json
import shlex

import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.targets import TARGETS
from tests.builders import CAMERA, edit_json, number_in, write_dataset
from tests.stamped import stamped_plan, write_stamped


def read(root, name):
    return json.loads((root / "meta" / f"{name}.json").read_text())


def obstacles(root, trainer):
    findings = demosmith.audit(root, trainer=trainer, meta_only=True).findings
    return {finding.id: finding for finding in findings if finding.id.startswith("trainer-")}


def assert_pictures_match_stamps(root):
    corpus = open_corpus(root)
    for episode in map(corpus.episode, corpus.lengths):
        shown = map(number_in, corpus.pictures(episode.index, corpus.cameras[0].name, np.arange(len(episode)), 64))
        np.testing.assert_allclose(list(shown), episode.actions[:, -1], atol=0.501)


@pytest.mark.parametrize(
    ("encoder", "codec"), [("libsvtav1", "av1"), ("libx265", "hevc"), ("mpeg4", "mpeg4"), ("libvpx-vp9", "vp9")]
)
def test_a_retimed_video_keeps_its_codec_and_states_its_own_settings(tmp_path, encoder, codec):
    source = write_stamped(tmp_path / "d", count=3, video=encoder, version="v2.1")
    stated = {"video.codec": codec, "video.crf": 51, "video.g": 12}
    edit_json(source / "meta/info.json", lambda info: info["features"][CAMERA].update(info=stated))
    out = demosmith.export(source, tmp_path / "out", plan=stamped_plan(source, tmp_path / "plan")).out
    info = read(out, "info")["features"][CAMERA]["info"]
    assert (open_corpus(out).clip(2, CAMERA).video.codec, info["video.codec"], info["video.g"]) == (codec, codec, 2)
    assert info["video.crf"] != 51
    assert_pictures_match_stamps(out)
    assert (
        stated.items()
        <= read(demosmith.export(source, tmp_path / "copy").out, "info")["features"][CAMERA]["info"].items()
    )


@pytest.mark.parametrize(
    ("stored", "options", "dtype", "codec"),
    [
        ("libx264", ["--resize", "32x48"], "video", "h264"),
        ("libx264", ["--resize", "32 × 48", "--codec", "AV1"], "video", "av1"),
        ("png", ["--resize", "32X48"], "image", None),
        ("png", ["--resize", "32x48", "--codec", "H.264"], "video", "h264"),
    ],
)
def test_another_size_and_codec(tmp_path, run, stored, options, dtype, codec):
    source = write_stamped(tmp_path / "d", count=2, video=stored)
    assert run("export", source, "--out", tmp_path / "out", *options)[0] == 0
    feature = read(tmp_path / "out", "info")["features"][CAMERA]
    assert (feature["dtype"], feature["shape"], feature.get("info", {}).get("video.codec")) == (
        dtype,
        [32, 48, 3],
        codec,
    )
    assert next(open_corpus(tmp_path / "out").pictures(1, CAMERA, np.array([0]))).shape == (32, 48, 3)
    assert_pictures_match_stamps(tmp_path / "out")


def test_video_that_is_as_asked_is_copied(recording, tmp_path):
    result = demosmith.export(recording, tmp_path / "out", codec="h264", resize=(64, 64))
    assert (result.videos_copied, result.videos_encoded) == (5, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--resize 224", "HEIGHTxWIDTH"),
        ("--resize 99999x64", "to 4096"),
        ("--codec gif", "av1 or h264"),
        ("--for octo", "lerobot, openpi, groot, go1"),
        ("--for GR00T --codec av1", "may not decode av1"),
        ("--for openpi --format v3.0", "does not read v3.0"),
        ("--for GO-1 --relative 30", "no stored statistics"),
        ("--public", "without --push"),
    ],
)
def test_options_that_cannot_work_are_refused(recording, tmp_path, run, options, message):
    status, _, errors = run("export", recording, "--out", tmp_path / "out", *options.split())
    assert (status, message in errors, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("trainer", TARGETS)
@pytest.mark.parametrize("stored", ["png", "libsvtav1"])
def test_the_command_that_the_audit_gives_mends_all_that_it_finds(tmp_path, run, monkeypatch, trainer, stored):
    source = write_stamped(
        tmp_path / "my cups", count=2, video=stored, version="v2.1" if trainer == "lerobot" else "v3.0"
    )
    edit_json(source / "meta/info.json", lambda info: info["features"][CAMERA].update(info={"video.codec": "av1"}))
    found = obstacles(source, trainer)
    assert {"trainer-format", *(["trainer-video", "trainer-modality"] if trainer == "groot" else [])} <= found.keys()
    monkeypatch.chdir(tmp_path)
    assert run(*shlex.split(found["trainer-format"].remedy.partition(": demosmith")[2]))[0] == 0
    mended = tmp_path / "my_cups_clean"
    assert obstacles(mended, trainer) == {}
    assert not demosmith.audit(mended).has_errors
    assert_pictures_match_stamps(mended)


@pytest.mark.parametrize(
    ("trainer", "expected"),
    [
        ("lerobot", ["observation.images.left_wrist", "observation.images.top", "observation.images.right_wrist"]),
        ("openpi", ["wrist_image", "image", "right_wrist"]),
        ("go1", ["cam_hand_left_color", "cam_head_color", "cam_hand_right_color"]),
    ],
)
def test_cameras_go_to_the_slots_that_suit_them(trainer, expected):
    assert TARGETS[trainer].name_cameras(["left_wrist", "observation.rgb.top", "images/right_wrist"]) == expected


def test_a_camera_that_suits_no_slot_takes_one_that_is_free():
    assert TARGETS["openpi"].name_cameras(["front", "side", "top"]) == ["image", "wrist_image", "top"]


def test_an_action_in_parts_is_joined(tmp_path):
    rng = np.random.default_rng(0)
    arms, grippers = ([rng.normal(size=(30, width)).astype("f4") for _ in range(2)] for width in (3, 1))
    source = write_dataset(tmp_path / "d", arms, arms, more={"actions.arm": arms, "actions.gripper": grippers})
    edit_json(source / "meta/info.json", lambda info: info["features"].pop("action"))
    result = demosmith.export(source, tmp_path / "out", trainer="lerobot")
    corpus = open_corpus(result.out)
    assert corpus.action.names == ("arm.0", "arm.1", "arm.2", "gripper.0")
    np.testing.assert_array_equal(corpus.episode(1).actions, np.hstack([arms[1], grippers[1]]))
    assert "Left out, because another column takes the name: action." in result.notes


def test_groots_description_is_not_kept_for_columns_that_were_renamed(demos, tmp_path):
    result = demosmith.export(demos / "gr1_sim_v20", tmp_path / "out", trainer="openpi", episodes=[0], cameras=[])
    assert "meta/modality.json" in result.files_left_out[0]
    assert not (result.out / "meta/modality.json").exists()


def test_groot_gets_its_parts_and_statistics_that_it_can_index(demos, tmp_path):
    out = demosmith.export(demos / "so101_tape_v21_novideo", tmp_path / "out", trainer="groot", relative=16).out
    parts = {"single_arm": {"start": 0, "end": 5}, "gripper": {"start": 5, "end": 6}}
    assert (read(out, "modality")["state"], read(out, "modality")["action"]) == (parts, parts)
    assert {len(values) for values in read(out, "stats")["action"].values()} == {6}
    corpus = open_corpus(out)
    episodes = list(map(corpus.episode, corpus.lengths))
    np.testing.assert_allclose(
        read(out, "stats")["action"]["max"], np.vstack([e.actions for e in episodes]).max(axis=0)
    )
    chunks = [e.actions[t : t + 16, :5] - e.states[t, :5] for e in episodes for t in range(len(e) - 15)]
    np.testing.assert_allclose(
        read(out, "relative_stats")["single_arm"]["q99"], np.quantile(chunks, 0.99, axis=0), atol=1e-3
    )


def test_a_merge_of_two_codecs_has_the_one_that_it_states(tmp_path):
    sources = [write_stamped(tmp_path / codec, count=2, video=codec) for codec in ("libx264", "mpeg4")]
    out = demosmith.export(sources, tmp_path / "out").out
    codecs = {open_corpus(out).clip(index, CAMERA).video.codec for index in range(4)}
    assert codecs == {read(out, "info")["features"][CAMERA]["info"]["video.codec"]} == {"h264"}


@pytest.mark.parametrize("trainer", ["openpi", "go1"])
def test_a_plan_fits_its_dataset_under_a_trainers_names(recording, tmp_path, trainer):
    plan = demosmith.debias(recording, tmp_path / "plan", encoder="none")
    renamed = demosmith.export(recording, tmp_path / "renamed", trainer=trainer)
    served = demosmith.stats(renamed, plan=plan)[TARGETS[trainer].action]
    np.testing.assert_equal(served, demosmith.stats(recording, plan=plan)["action"])
