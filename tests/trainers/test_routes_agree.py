"""`Debiased` and the export, compared whole. CI runs this with every supported release of lerobot."""

import dataclasses
import json
import pickle
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import demosmith
from demosmith.corpus import open_corpus
from tests.builders import CAMERA, edit_parquet
from tests.stamped import stamped_plan, write_stamped
from tests.trainers.loading import HISTORY, load, release, shown

pytestmark = pytest.mark.lerobot
# Where the two datasets' files lie must differ.
PLACES = re.compile(r"(url_)?root|videos/.*_timestamp")
EDITS = "trim: {1: [0.5, 4], 3: [2, end]}\ntasks: {3-4: pour the tea}"


def annotated(root, video):
    """Two sub-tasks an episode, in each form that a release of lerobot reads."""
    lengths = open_corpus(write_stamped(root.with_name("plain"), video=video)).lengths.values()
    write_stamped(root, video=video, more={"subtask_index": [(np.arange(n) > 0.4 * n).astype("i8") for n in lengths]})
    pq.write_table(pa.table({"subtask_index": [0, 1], "subtask": ["reach", "lift"]}), root / "meta/subtasks.parquet")

    def annotate(lines):
        for line in lines:
            bounds = [0, int(0.4 * line["length"]), line["length"]]
            line["dense_subtask_names"] = ["reach", "lift"]
            line |= {"dense_subtask_start_frames": bounds[:-1], "dense_subtask_end_frames": bounds[1:]}

    edit_parquet(root / "meta/episodes/chunk-000/file-000.parquet", annotate)
    (root / "meta/temporal_proportions_dense.json").write_text('{"reach": 0.4, "lift": 0.6}')
    return root


def plain(value):
    if dataclasses.is_dataclass(value):
        return vars(value)
    if hasattr(value, "reset_index"):  # pandas
        return value.reset_index().to_dict("list")
    return value.to_dict() if hasattr(value, "column_names") else value


def public(thing):
    names = [name for name in dir(thing) if not name.startswith("_") and not PLACES.fullmatch(name)]
    return {name: value for name in names if not callable(value := getattr(thing, name))}


def assert_agree(ours, theirs, where=()):
    ours, theirs = plain(ours), plain(theirs)
    if isinstance(theirs, dict):
        # v2 loaders pool the episodes' statistics, which loses the quantiles. The wrapper has them too.
        assert ours.keys() >= theirs.keys() if where[:1] == ("stats",) else ours.keys() == theirs.keys(), where
        for key in theirs:
            if not PLACES.fullmatch(str(key)):
                assert_agree(ours[key], theirs[key], (*where, key))
    elif hasattr(theirs, "dtype"):
        # Pictures are encoded again, and their statistics are of three frames an episode.
        lossy = CAMERA in where
        assert "stats" in str(where[:1]) or (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), where
        if not (lossy and where[-1] != CAMERA):
            difference = np.abs(np.asarray(ours, float) - np.asarray(theirs, float))
            assert (
                difference.mean() < 0.01 if lossy else (difference <= 1e-5 * np.abs(np.asarray(theirs)) + 1e-5).all()
            ), where
    else:
        assert ours == theirs, where


@pytest.mark.parametrize(("video", "edits"), [("libx264", EDITS), ("png", "keep: [0]")], ids=["edited", "images"])
def test_every_key_of_a_sample_and_of_the_metadata(tmp_path, export, video, edits):
    source = export(annotated(tmp_path / "recorded", video), tmp_path / "source")
    (tmp_path / "edits.yaml").write_text(edits)
    plan = stamped_plan(source, tmp_path / "plan", edits=tmp_path / "edits.yaml")
    exported = load(export(source, tmp_path / "retimed", plan=plan), delta_timestamps=HISTORY)
    served = pickle.loads(pickle.dumps(demosmith.Debiased(load(source, delta_timestamps=HISTORY), plan)))
    assert len(served) == len(exported) < len(served.dataset)
    for index in [*range(0, len(served), 3), len(served) - 1]:
        ours, theirs = served[index], exported[index]
        assert_agree(ours, theirs)
        assert list(map(shown, ours[CAMERA])) == list(map(shown, theirs[CAMERA]))
        assert shown(ours[CAMERA][1]) == pytest.approx(float(ours["action"][1, -1]), abs=0.501)
    assert_agree(public(served.meta), public(exported.meta))

    reopened = load(served.meta.root)
    assert_agree(reopened.meta.stats["action"], exported.meta.stats["action"])
    assert len(reopened) == len(served)
    shares = [
        json.loads((root / "meta/temporal_proportions_dense.json").read_text()) for root in (served.root, exported.root)
    ]
    ends = np.array([plain(exported.meta.episodes[index])["dense_subtask_end_frames"] for index in range(5)])
    assert (
        shares[0]
        == shares[1]
        == pytest.approx({"reach": (share := np.mean(ends[:, 0] / ends[:, 1])), "lift": 1 - share})
    )


def test_relative_chunks_normalise_into_range_by_both_routes(tmp_path, demos):
    if release() < (0, 6):
        pytest.skip("its own relative statistics are the reference")
    from lerobot.datasets.dataset_tools import recompute_stats
    from lerobot.processor.relative_action_processor import to_relative_actions

    source = demosmith.export(demos / "so101_tape_v21_novideo", tmp_path / "source", episodes=range(12)).out
    recompute_stats(load(source), relative_action=True, chunk_size=30)
    plan = demosmith.debias(source, tmp_path / "plan").plan
    retimed = demosmith.export(source, tmp_path / "retimed", plan=plan).out
    chunks = {"action": [step / 30 for step in range(30)]}
    datasets = [load(retimed, delta_timestamps=chunks), demosmith.Debiased(load(source, delta_timestamps=chunks), plan)]
    reference = recompute_stats(load(retimed), relative_action=True, chunk_size=30).meta.stats["action"]
    for dataset in datasets:
        figures = dataset.meta.stats["action"]
        for name in ("mean", "std", "min", "max", "count"):
            np.testing.assert_allclose(figures[name], reference[name], rtol=2e-3, atol=2e-3)
        samples = (dataset[index] for index in range(0, len(dataset), 7))
        rows = np.vstack(
            [to_relative_actions(s["action"][None], s["observation.state"][None], [1] * 5 + [0])[0] for s in samples]
        )
        scaled = 2 * (rows - figures["q01"]) / (figures["q99"] - figures["q01"]) - 1
        assert 0.96 < (np.abs(scaled) <= 1.001).mean(axis=0).min() < 1


@pytest.mark.parametrize("codec", ["av1", "h264"])
def test_a_retimed_export_merges_with_a_source_that_lerobot_recorded(tmp_path, routes, codec):
    if release() < (0, 7):
        pytest.skip("the recorder's options differ")
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.aggregate import aggregate_datasets
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    corpus, source = open_corpus(routes[0]), tmp_path / "source"
    features = {key: corpus.meta.features[key] for key in ("action", "observation.state", CAMERA)}
    features = {
        key: {"dtype": f["dtype"], "shape": tuple(f["shape"]), "names": f["names"]} for key, f in features.items()
    }
    encoder = RGBEncoderConfig(vcodec={"av1": "libsvtav1"}.get(codec, codec))
    recorder = LeRobotDataset.create("local/test", 20, features, root=source, rgb_encoder=encoder)
    for episode in map(corpus.episode, range(3)):
        pictures = corpus.pictures(episode.index, CAMERA, np.arange(len(episode)))
        for action, state, picture in zip(
            episode.actions.astype("f4"), episode.states.astype("f4"), pictures, strict=True
        ):
            recorder.add_frame({"action": action, "observation.state": state, CAMERA: picture, "task": episode.task})
        recorder.save_episode()
    recorder.finalize()

    retimed = demosmith.export(source, tmp_path / "retimed", plan=stamped_plan(source, tmp_path / "plan")).out
    aggregate_datasets(["local/a", "local/b"], "local/test", roots=[source, retimed], aggr_root=tmp_path / "merged")
    merged = load(tmp_path / "merged")
    assert len(merged) == len(load(source)) + len(load(retimed))
    for sample in (merged[index] for index in range(0, len(merged), 5)):
        assert shown(sample[CAMERA]) == pytest.approx(float(sample["action"][-1]), abs=0.501)


def test_scores_move_with_the_frames(tmp_path, routes, export):
    if release() < (0, 7):
        pytest.skip("it has no scores")
    from lerobot.datasets import add_scores, load_scores

    source = export(routes[0], tmp_path / "source")
    lengths = open_corpus(source).lengths

    def stamps(episode):
        return np.arange(lengths[episode]), {"stamp": 1000.0 * episode + np.arange(lengths[episode])}

    add_scores(load(source), "stamps", stamps, info={}, episodes=[0, 1, 3])
    served = demosmith.Debiased(load(source, episodes=[1, 2, 3]), routes[1])
    scores = load_scores(served, "stamps")
    assert set(scores["episode_index"]) == {1, 3}
    for row in scores:
        assert shown(served[row["index"]][CAMERA]) == row["stamp"]
