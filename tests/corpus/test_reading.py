import shutil

import av
import numpy as np
import pytest

from demosmith.corpus import Columns, open_corpus
from demosmith.corpus.columns import content_hash
from demosmith.corpus.reading import reading
from demosmith.corpus.video import decode_frames, index_video
from demosmith.errors import DatasetError, InternalError, UsageError
from tests.builders import CAMERA, edit_json, edit_parquet, number_in, numbered_picture, write_dataset, write_video

EPISODES = "meta/episodes/chunk-000/file-000.parquet"


def ramps(*lengths):
    return [1000 * episode + np.arange(length)[:, None] + [0, 0.5] for episode, length in enumerate(lengths)]


def shown(corpus, episode, frames):
    return [number_in(picture) for picture in corpus.pictures(episode, CAMERA, np.array(frames))]


@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
@pytest.mark.parametrize("video", ["libx264", "libx265", "libsvtav1", "mpeg4", "png"])
def test_rows_and_pictures_belong_to_their_episode(tmp_path, version, video, monkeypatch):
    monkeypatch.setenv("SVT_LOG", "0")
    actions = ramps(17, 40, 9)
    corpus = open_corpus(
        write_dataset(tmp_path / "d", actions, actions, version=version, video=video, per_file=2, aligned=False)
    )
    for index in (2, 0, 1):
        np.testing.assert_array_equal(corpus.episode(index).actions, actions[index])
        frames = [0, 1, 1, 7, len(actions[index]) - 1]
        assert shown(corpus, index, frames) == [1000 * index + frame for frame in frames]


def test_offsets_that_drift_do_not_shift_frames(tmp_path):
    lengths = np.random.default_rng(0).integers(7, 18, 50)
    root = write_dataset(tmp_path / "d", ramps(*lengths), video="libx264")

    def drift(rows):
        for row in rows:
            for end in ("from", "to"):
                row[f"videos/{CAMERA}/{end}_timestamp"] *= 1.004

    edit_parquet(root / EPISODES, drift)
    assert shown(open_corpus(root), 49, [0, lengths[49] - 1]) == [49_000, 49_000 + lengths[49] - 1]


def test_a_video_at_another_rate_is_read_by_time(tmp_path):
    root = write_dataset(tmp_path / "d", ramps(10), version="v2.1", video="libx264")
    write_video(next(root.rglob("*.mp4")), [numbered_picture(number) for number in range(20)], fps=40)
    assert shown(open_corpus(root), 0, [0, 3, 9]) == [0, 6, 18]


@pytest.mark.parametrize(("frames", "cause"), [(15, "discarded take"), (6, "cut short")])
def test_a_video_of_the_wrong_length_is_named(tmp_path, frames, cause):
    root = write_dataset(tmp_path / "d", ramps(10), version="v2.1", video="libx264")
    write_video(next(root.rglob("*.mp4")), [numbered_picture(number) for number in range(frames)], fps=20)
    with pytest.raises(DatasetError, match=f"(?s){frames} frames but the table has 10 rows.*{cause}.*--exclude 0"):
        shown(open_corpus(root), 0, [0])


def test_a_stale_pointer_is_followed_to_the_right_file(tmp_path):
    root = write_dataset(tmp_path / "d", ramps(5, 6, 7), per_file=2)
    edit_parquet(root / EPISODES, lambda rows: rows[2].update({"data/file_index": 0}))
    corpus = open_corpus(root)
    assert corpus.episode(2).actions[0, 0] == 2000
    assert "file-001.parquet" in min(corpus.notes)


def test_the_scene_and_split_columns_join_the_vectors(tmp_path):
    actions = ramps(5)
    root = write_dataset(
        tmp_path / "d", actions, actions, more={"observation.environment_state": [actions[0] + 7], "base": actions}
    )
    np.testing.assert_array_equal(open_corpus(root).episode(0).states[0], [0, 0.5, 7, 7.5])
    chosen = open_corpus(root, Columns(("base", "action"), ()))
    assert chosen.action.names == ("base_0", "base_1", "action_0", "action_1")
    assert chosen.episode(0).states.shape == (5, 0)


@pytest.mark.parametrize(
    "victim",
    [
        "meta/info.json",
        "meta/tasks.parquet",
        EPISODES,
        "data/chunk-000/file-001.parquet",
        f"videos/{CAMERA}/chunk-000/file-001.mp4",
    ],
)
@pytest.mark.parametrize("damage", ["missing", "cut", "pointer", "empty"])
def test_a_damaged_file_is_named(tmp_path, recording, victim, damage):
    path = shutil.copytree(recording, tmp_path / "d") / victim
    content = {"cut": path.read_bytes()[:200], "pointer": b"version https://git-lfs.github.com/spec/v1\n", "empty": b""}
    path.unlink() if damage == "missing" else path.write_bytes(content[damage])
    with pytest.raises(DatasetError, match="meta/episodes" if victim == EPISODES else path.name):
        shown(open_corpus(tmp_path / "d"), 4, [0])


def test_a_path_template_cannot_leave_the_dataset(tmp_path):
    root = write_dataset(tmp_path / "d", ramps(5))
    edit_json(root / "meta/info.json", lambda info: info.update(data_path="../elsewhere.parquet"))
    with pytest.raises(DatasetError, match="leads outside"):
        open_corpus(root).episode(0)


def test_a_folder_one_level_too_high_points_down(recording):
    with pytest.raises(DatasetError, match=f"Did you mean .*{recording.name}"):
        open_corpus(recording.parent)


def test_an_unknown_episode_is_refused(recording):
    with pytest.raises(UsageError, match="no episode 14"):
        open_corpus(recording).episode(14)


@pytest.mark.parametrize(
    ("name", "episodes", "frames", "cameras"),
    [
        ("g1_bottle_v21", 93, 32_485, 1),
        ("lingzu_panel_v30", 43, 17_108, 1),
        ("pusht_v30", 206, 25_650, 1),
        ("pusht_images_v21", 10, 1347, 1),
        ("agibot_gong_v30_novideo", 25, 9469, 0),
        ("piper_grape_v30_novideo", 55, 13_331, 0),
        ("so101_timer_v30_novideo", 4, 1492, 0),
        ("so101_cube_v30", 3, 2094, 0),
        ("so101_cloth_v21", 8, 2022, 2),
        ("gr1_sim_v20", 5, 2096, 1),
    ],
)
def test_real_recordings_open_as_they_are(demos, name, episodes, frames, cameras):
    corpus = open_corpus(demos / name)
    lengths = [len(corpus.episode(index)) for index in corpus.lengths]
    assert (len(lengths), sum(lengths)) == (episodes, frames)
    present = [camera.name for camera in corpus.cameras if camera.present]
    ends = [list(corpus.pictures(episodes - 1, camera, np.array([0, lengths[-1] - 1]), 32)) for camera in present]
    assert [np.shape(pair) for pair in ends] == [(2, 32, 32, 3)] * cameras


def test_joined_video_shows_what_the_lossless_copy_does(demos):
    joined, lossless = open_corpus(demos / "pusht_v30"), open_corpus(demos / "pusht_images_v21")
    [decoded] = joined.pictures(7, "observation.image", np.array([30]))
    errors = [
        np.abs(decoded - picture.astype(float)).mean()
        for picture in lossless.pictures(7, "observation.image", np.arange(28, 33))
    ]
    assert np.argmin(errors) == 2


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_skipping_frames_changes_no_picture(tmp_path, codec):
    noise = np.random.default_rng(0).integers(0, 256, (16, 60, 3), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
    write_video(tmp_path / "v.mp4", [noise[:, shift : shift + 64].copy() for shift in range(90)], 30, codec, g="60")
    with av.open(tmp_path / "v.mp4") as container:
        every = np.array([frame.to_ndarray() for frame in container.decode(video=0)])
    numbers = np.arange(1, 90, 7)
    sparse = [frame.to_ndarray() for frame in decode_frames(index_video(tmp_path / "v.mp4"), numbers)]
    np.testing.assert_array_equal(sparse, every[numbers])


@pytest.mark.parametrize(
    "fault", [lambda: None.name, lambda: {}["a"], lambda: [][0], lambda: len(1), lambda: np.ones(2) + np.ones(3)]
)
def test_a_fault_of_ours_while_reading_is_no_verdict_on_the_file(recording, monkeypatch, fault):
    monkeypatch.setattr("demosmith.corpus.base.column_values", lambda _: fault())
    with pytest.raises(InternalError, match="fault of demosmith"):
        open_corpus(recording).episode(0)


def test_a_failed_operation_in_our_own_code_is_no_verdict_either(tmp_path):
    with pytest.raises(InternalError, match="ValueError"), reading(tmp_path):
        content_hash("text")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda info: info.pop("fps"), "no usable fps"),
        (lambda info: info.update(fps="fast"), "gives fps as fast"),
        (lambda info: info.update(features=[]), "no usable features"),
        (lambda info: info["features"]["action"].pop("dtype"), "no dtype for the feature action"),
        (lambda info: info["features"]["action"].update(shape="2"), "gives the shape of action as 2"),
        (lambda info: info.update(data_path="{name}.parquet"), "not a plain path template"),
    ],
)
def test_malformed_metadata_is_named(tmp_path, change, cause):
    root = write_dataset(tmp_path / "d", ramps(5))
    edit_json(root / "meta/info.json", change)
    with pytest.raises(DatasetError, match=cause):
        open_corpus(root)
