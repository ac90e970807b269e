"""Statistics of chunks relative to the state, against a literal loop."""

import json

import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus, relative
from demosmith.errors import PlanError, UsageError
from tests.builders import edit_json
from tests.planted import operators, write_takes
from tests.trainers.test_debiased import loader


def literal(root, chunk, mask):
    corpus, rows = open_corpus(root), []
    for episode in map(corpus.episode, corpus.lengths):
        for start in range(len(episode) - chunk + 1):
            anchor = episode.states[start, : len(mask)] * mask
            rows += [episode.actions[start + step] - anchor for step in range(chunk)]
    figures = {name: getattr(np, name)(rows, axis=0) for name in ("min", "max", "mean", "std")}
    return figures | {
        "q01": np.quantile(rows, 0.01, axis=0),
        "q99": np.quantile(rows, 0.99, axis=0),
        "count": [len(rows)],
    }


def assert_same(figures, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(figures[name], values, atol=1e-5, err_msg=name)


def stored(root):
    return json.loads((root / "meta/stats.json").read_text())["action"]


@pytest.fixture(scope="module")
def absolute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relative")
    root = demosmith.export(
        write_takes(folder / "d", operators(count=5, frames=60, idle=True, closes_at=0.5)), folder / "absolute"
    ).out
    demosmith.debias(root, folder / "plan")
    return root


@pytest.fixture
def source(absolute, tmp_path):
    """With lerobot's statistics for chunks of 12, in which one joint is excluded beside the gripper."""
    root = demosmith.export(absolute, tmp_path / "source").out
    figures = {name: np.asarray(values).tolist() for name, values in literal(root, 12, mask_of(root)).items()}
    edit_json(root / "meta/stats.json", lambda all_figures: all_figures.update(action=figures))
    return root


def mask_of(root):
    return [name != "joint_2.pos" and "gripper" not in name for name in open_corpus(root).action.names]


def test_by_default_only_grippers_stay_absolute(absolute):
    mask = ["gripper" not in name for name in open_corpus(absolute).action.names]
    assert not all(mask)
    assert_same(demosmith.stats(absolute, relative=20)["action"], literal(absolute, 20, mask))


def test_extremes_and_the_count_stay_exact_when_chunks_are_sampled(source, monkeypatch):
    monkeypatch.setattr(relative, "MAX_CHUNK_ROWS", 1000)
    figures, expected = demosmith.stats(source)["action"], literal(source, 12, mask_of(source))
    assert_same(figures, {name: expected[name] for name in ("min", "max", "count")})
    assert not np.array_equal(figures["std"], expected["std"])
    np.testing.assert_allclose(figures["std"], expected["std"], rtol=0.1)


def test_they_stay_relative_by_every_route(source, absolute, tmp_path):
    plan = absolute.parent / "plan"
    assert not all(mask_of(source)[:-1])
    plain = demosmith.export(source, tmp_path / "plain", exclude=[1]).out
    assert_same(stored(plain), literal(plain, 12, mask_of(source)))
    retimed = demosmith.export(source, tmp_path / "retimed", plan=plan).out
    expected = literal(retimed, 12, mask_of(source))
    assert_same(stored(retimed), expected)
    assert_same(demosmith.stats(source, plan=plan)["action"], expected)
    assert_same(demosmith.Debiased(loader(source, action=range(12)), plan).stats["action"], expected)
    assert_same(stored(demosmith.export(source, tmp_path / "a", relative=0).out), stored(absolute))
    assert_same(stored(demosmith.export(source, tmp_path / "go1", trainer="go1").out), stored(absolute))
    groot = demosmith.export(source, tmp_path / "groot", trainer="groot").out
    assert stored(groot)["mean"] == stored(absolute)["mean"]
    assert not (groot / "meta/relative_stats.json").exists()


def test_under_the_papers_rule_they_are_of_the_served_chunks(source, tmp_path):
    plan = demosmith.debias(source, tmp_path / "plan", method="paper", chunk=12).plan
    served = demosmith.Debiased(loader(source, action=range(12)), plan)
    samples = ({key: np.asarray(value) for key, value in sample.items()} for sample in served)
    rows = np.vstack([(s["action"] - s["observation.state"] * mask_of(source))[~s["action_is_pad"]] for s in samples])
    assert_same(served.stats["action"], {"std": rows.std(axis=0, dtype=float), "max": rows.max(axis=0)})
    with pytest.raises(PlanError, match="--chunk 30"):
        demosmith.stats(source, plan=plan, relative=30)


def test_the_audit_tells_them_from_stale_ones(source, absolute):
    def found(root):
        return [finding.id for finding in demosmith.audit(root).findings if "sta" in finding.id.replace("constant", "")]

    assert (found(absolute), found(source)) == ([], ["relative-statistics"])
    edit_json(source / "meta/stats.json", lambda figures: figures["action"].pop("count"))
    assert found(source) == ["relative-statistics"]
    other_unit = {
        name: (np.array(values) / 57).tolist() for name, values in stored(absolute).items() if name != "count"
    }
    edit_json(source / "meta/stats.json", lambda figures: figures.update(action=other_unit))
    assert found(source) == ["stale-statistics"]


def test_a_chunk_longer_than_every_episode_is_shortened(absolute):
    assert demosmith.stats(absolute, relative=1000)["action"]["count"] > 0
    with pytest.raises(UsageError, match="up to 1000"):
        demosmith.stats(absolute, relative=-3)


@pytest.mark.parametrize("name", ["g1_bottle_v21", "so101_tape_v21_novideo", "lingzu_panel_v30", "gr1_sim_v20"])
def test_real_recordings_are_told_apart(demos, name):
    corpus = open_corpus(demos / name)
    assert relative.stored_relative(corpus) is None
    found = relative.stored_relative(corpus, demosmith.stats(demos / name, relative=50))
    assert found.chunk == 50
    assert list(found.mask) == ["gripper" not in name.lower() for name in corpus.action.names]
