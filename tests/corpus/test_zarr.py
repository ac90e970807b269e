"""Replay buffers as UMI writes them, and stores of other kinds."""

import json
import shutil

import imagecodecs
import numpy as np
import pytest
import zarr

import demosmith
from demosmith.corpus import open_corpus
from demosmith.errors import DamagedFileError, DatasetError
from demosmith.motion.channels.infer import infer_channels
from tests.builders import number_in, numbered_picture

FRAMES = 40
TIME = np.tile(np.linspace(0, 1, FRAMES // 2), 2)[:, None]
HAND = {
    "eef_pos": 0.2 * np.sin(3 * TIME + np.arange(3)),
    "eef_rot_axis_angle": np.sin(TIME + np.arange(3)),
    "gripper_width": 0.04 + 0.04 * np.sin(6 * TIME),
}


def store(path, arrays):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    for name, values in ({"meta/episode_ends": np.array([FRAMES // 2, FRAMES])} | arrays).items():
        group[name] = values
    return path


def add_jpeg_xl(folder, pictures):
    """With the settings that UMI's codec writes."""
    unset = ("effort", "distance", "decodingspeed", "photometric", "planar", "usecontainer", "index", "keeporientation")
    codec = {"id": "imagecodecs_jpegxl", "level": 99, "lossless": False, "numthreads": 1, **dict.fromkeys(unset)}
    header = {"shape": pictures.shape, "chunks": (1, *pictures.shape[1:]), "dtype": "|u1", "compressor": codec}
    folder.mkdir()
    (folder / ".zarray").write_text(json.dumps(header | dict(zarr_format=2, fill_value=0, order="C", filters=None)))
    for frame, picture in enumerate(pictures):
        (folder / f"{frame}.0.0.0").write_bytes(imagecodecs.jpegxl_encode(picture, level=99, effort=1))


@pytest.mark.parametrize("zipped_folder", [False, True])
def test_a_two_armed_umi_archive_has_its_poses_as_actions(tmp_path, zipped_folder):
    arrays = {f"data/robot{arm}_{name}": values + arm / 10 for arm in (0, 1) for name, values in HAND.items()}
    folder = store(tmp_path / "cups.zarr", arrays | {"data/robot0_demo_start_pose": np.ones((FRAMES, 6))})
    add_jpeg_xl(folder / "data/camera0_rgb", np.array([numbered_picture(frame) for frame in range(FRAMES)]))
    archive = shutil.make_archive(folder, "zip", *((tmp_path, folder.name) if zipped_folder else (folder,)))
    corpus = open_corpus(archive, fps=60)
    np.testing.assert_array_equal(corpus.episode(1).actions, np.hstack(list(arrays.values()))[FRAMES // 2 :])
    assert number_in(next(corpus.pictures(1, "observation.images.camera0_rgb", np.array([3])))) == FRAMES // 2 + 3
    assert "robot0_demo_start_pose" in corpus.meta.features
    action = infer_channels(corpus, [corpus.episode(0), corpus.episode(1)]).action
    assert [channel.kind.name for channel in action] == (["POSITION"] * 3 + ["ROTATION"] * 3 + ["GRIPPER"]) * 2
    assert action[10].form.name == "AXIS_ANGLE"


def test_further_arrays_keep_their_precision_in_the_statistics(tmp_path):
    arrays = {
        "data/action": TIME,
        "data/timestamp": 1.7e9 + np.arange(FRAMES) / 10,
        "data/signals/contact": TIME[:, 0] > 0.5,
        "data/img": np.ones((FRAMES, 3, 10, 12), "f4") * np.array([1, 0, 0], "f4")[:, None, None],
        "meta/success": np.array([True, False]),
        "meta/calibration": np.eye(3),
    }
    corpus = open_corpus(store(tmp_path / "d.zarr", arrays), fps=10)
    assert corpus.meta.episodes[1].fields["success"] is False
    assert next(corpus.pictures(0, "observation.images.img", np.array([0])))[9, 11].tolist() == [255, 0, 0]
    assert any("meta/calibration" in note for note in corpus.notes)
    figures = demosmith.stats(tmp_path / "d.zarr")
    assert figures["timestamp_recorded"]["max"] - figures["timestamp_recorded"]["min"] == pytest.approx(3.9)
    assert figures["signals.contact"]["mean"] == 0.5


def test_a_store_without_actions_is_refused_with_its_arrays(tmp_path):
    with pytest.raises(DatasetError, match=r"data/wrench \(40 × 1\)") as refusal:
        open_corpus(store(tmp_path / "d.zarr", {"data/wrench": TIME}), fps=10)
    assert not isinstance(refusal.value, DamagedFileError)


@pytest.mark.parametrize("lerobot", [False, True])
def test_a_lance_dataset_is_named_for_what_it_is(tmp_path, lerobot):
    (tmp_path / "frames.lance/_versions").mkdir(parents=True)
    if lerobot:
        (tmp_path / "meta").mkdir()
        (tmp_path / "meta/info.json").write_text('{"codebase_version": "v3.0", "storage_format": "lance"}')
    with pytest.raises(DatasetError, match=r"Lance format.*frames\.lance"):
        open_corpus(tmp_path)
