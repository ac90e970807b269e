"""One function's result goes into the next, and each shows as HTML."""

import numpy as np
import pytest

import demosmith
from demosmith.errors import UsageError
from tests.builders import write_dataset
from tests.planted import NAMES, operators

TASK = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    actions = [take.actions.copy() for take in operators(count=7, frames=50, idle=True, closes_at=0.5)]
    actions[2][10, 0] = np.nan
    source = write_dataset(folder / "d", actions, actions, names=NAMES, tasks=[TASK] * 7)
    found = demosmith.audit(source)
    subset = demosmith.sample(source, count=5, exclude=found)
    plan = demosmith.debias(source, folder / "plan", subset=subset)
    exported = demosmith.export(source, folder / "out", plan=plan, exclude=found)
    return source, found, subset, plan, exported


def test_each_result_is_accepted_by_the_next(results, tmp_path):
    source, found, subset, plan, exported = results
    assert found.bad_episodes == [2]
    assert 2 not in subset.episodes
    assert demosmith.load_plan(plan).episodes == subset.episodes
    assert (exported.episodes, exported.frames) == (5, plan.new_frames)
    for statistics in (demosmith.stats(exported), demosmith.stats(source, plan=demosmith.load_plan(plan))):
        assert statistics["action"]["count"] == plan.new_frames
        assert list(statistics) == list(demosmith.stats(source))
    assert demosmith.debias(source, tmp_path / "again", model=plan, episodes=subset).new_frames == plan.new_frames
    assert demosmith.export([exported], tmp_path / "copy").frames == exported.frames


def test_a_result_of_another_dataset_or_meaning_is_refused(results):
    source, found, subset, _, exported = results
    with pytest.raises(UsageError, match="the Subset is of another dataset"):
        demosmith.stats(exported, subset=subset)
    with pytest.raises(UsageError, match="lists episodes to leave out"):
        demosmith.stats(source, episodes=found)


def test_results_show_as_small_html_in_which_text_stays_text(results, tmp_path):
    source, found, subset, plan, exported = results
    (tmp_path / "scores.csv").write_text("demos,score\n10,0.4\n100,0.6\n1000,0.75\n")
    (tmp_path / "protocol.yaml").write_text("policies: [a, b]\ntrials: 1\ntasks:\n  lift: [lift]\n")
    expected = [
        (found, "&lt;script&gt;"),
        (subset, "<b>Subset by episode"),
        (plan, "Method floor"),
        (exported, f"{exported.frames} frames"),
        (demosmith.stats(exported), "action[0]"),
        (demosmith.debias_estimate(source, exclude=found), "6 episodes"),
        (demosmith.scaling(tmp_path / "scores.csv"), "<table"),
        (demosmith.trials_plan(tmp_path / "protocol.yaml", tmp_path / "trials"), "trials"),
    ]
    for result, text in expected:
        html = result._repr_html_()
        assert (text in html, "<script" in html, len(html) < 50_000) == (True, False, True), text
    assert len(repr(plan)) < 500
