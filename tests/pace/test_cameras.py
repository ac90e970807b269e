import shutil

import numpy as np
import pytest

import demosmith
from demosmith.errors import DatasetError, EncoderError, UsageError
from demosmith.vision.encoder import Encoder
from tests.builders import CAMERA, edit_json
from tests.planted import perform, write_takes
from tests.tiny_siglip import write_tiny_siglip


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(write_tiny_siglip(tmp_path_factory.mktemp("siglip")))


@pytest.mark.parametrize("inputs", ["images", "both"])
def test_cameras_reveal_a_rate_that_the_pose_cannot(tmp_path, tiny, inputs):
    """A red object is handled at half the speed of a blue one."""
    rng = np.random.default_rng(0)
    takes = [perform(rng, 0.6 if episode % 2 else 1.2, frames=80) for episode in range(12)]
    colours = [(200, 30, 30) if episode % 2 else (30, 30, 200) for episode in range(12)]
    pictures = [
        list((rng.integers(0, 40, (len(t.places), 32, 32, 3)) + c).astype("u1"))
        for t, c in zip(takes, colours, strict=True)
    ]
    root = write_takes(tmp_path / "d", takes, video="libx264", pictures=pictures)
    result = demosmith.debias(root, tmp_path / "plan", method="paper", chunk=6, encoder=tiny, inputs=inputs)
    assert result.r2 > result.r2_of("pose") + 0.4
    assert 0 < result.images_encoded < result.frames / 10


def test_nothing_is_encoded_twice_even_after_an_interruption(tmp_path, recording, tiny, monkeypatch):
    encode, seen = Encoder.encode, []

    def interrupted(encoder, pictures):
        if len(seen) == 6 and not (tmp_path / "resumed").exists():
            raise KeyboardInterrupt
        seen.append(pictures.tobytes())
        return encode(encoder, pictures)

    monkeypatch.setattr(Encoder, "encode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        demosmith.debias(recording, tmp_path / "first", method="paper", encoder=tiny)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "resumed").touch()
    second = demosmith.debias(recording, tmp_path / "second", method="paper", encoder=tiny)
    third = demosmith.debias(
        shutil.copytree(recording, tmp_path / "moved"), tmp_path / "third", method="paper", encoder=tiny
    )
    assert (second.images_encoded, third.images_encoded) == (len(seen) - 6, 0)
    assert len(set(seen)) == len(seen) > 6
    assert (tmp_path / "second/frames.npy").read_bytes() == (tmp_path / "third/frames.npy").read_bytes()


def test_another_encoder_has_its_own_features(tmp_path, recording, tiny):
    other = str(write_tiny_siglip(tmp_path / "other", seed=1))
    counts = [
        demosmith.debias(recording, tmp_path / str(n), method="paper", encoder=model).images_encoded
        for n, model in enumerate([tiny, other])
    ]
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("method", ["warp", "uniform", "equal-duration"])
def test_no_encoder_is_loaded_when_the_method_would_not_use_it(tmp_path, recording, method):
    assert demosmith.debias(recording, tmp_path / "plan", method=method, encoder=str(tmp_path)).images_encoded == 0
    with pytest.raises(EncoderError, match="--encoder none"):
        demosmith.debias(recording, tmp_path / "other", method="paper", encoder=str(tmp_path))


def test_a_camera_with_no_files_is_left_out_with_a_note(tmp_path, recording, tiny):
    root = shutil.copytree(recording, tmp_path / "d")
    edit_json(root / "meta/info.json", lambda info: info["features"].update(wrist=info["features"][CAMERA]))
    result = demosmith.debias(root, tmp_path / "plan", method="paper", encoder=tiny)
    assert result.cameras == [CAMERA]
    assert "wrist is declared but has no files" in result.notes[0]
    with pytest.raises(UsageError, match=f"(?s)no cameras called side.*{CAMERA}"):
        demosmith.debias(root, tmp_path / "other", cameras=["side"])


def test_one_missing_video_is_an_error_with_a_way_out(tmp_path, recording, tiny):
    root = shutil.copytree(recording, tmp_path / "d")
    (root / f"videos/{CAMERA}/chunk-000/file-001.mp4").unlink()
    with pytest.raises(DatasetError, match=r"(?s)episode 3.*is missing.*--exclude 3"):
        demosmith.debias(root, tmp_path / "plan", method="paper", encoder=tiny)
    assert demosmith.debias(root, tmp_path / "plan", method="paper", encoder=tiny, exclude=[3, 4]).episodes == 3


@pytest.mark.parametrize("name", ["g1_bottle_v21", "lingzu_panel_v30", "pusht_v30", "so101_cloth_v21"])
def test_real_cameras(tmp_path, demos, tiny, name):
    result = demosmith.debias(demos / name, tmp_path / "plan", method="paper", encoder=tiny, episodes=range(8))
    assert result.images_encoded > 20
    assert result.variance_left < 0.6
