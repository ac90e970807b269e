"""`released/` has a dataset, plans and a model in format version 1, and the results that their release gave."""

from pathlib import Path

import numpy as np
import pytest

import demosmith
from tests.retiming.rows import episodes_of
from tests.trainers.test_debiased import loader

RELEASED = Path(__file__).parent / "released"
CUPS, RESULTS = RELEASED / "cups", dict(np.load(RELEASED / "results.npz"))


@pytest.mark.parametrize("method", ["warp", "paper"])
def test_a_plan_serves_the_same_chunks(method):
    plan = demosmith.load_plan(RELEASED / method, source=CUPS)
    chunks = [plan.chunk(episode, frame)[0] for episode, count in plan.corpus.lengths.items() for frame in range(count)]
    np.testing.assert_array_equal(chunks, RESULTS[method])


def test_the_columns_that_a_plan_has_no_rule_for_get_theirs(tmp_path):
    exported = episodes_of(demosmith.export(CUPS, tmp_path / "out", plan=RELEASED / "warp", fps=60).out)
    assert [rows["next.reward"].sum() for rows in exported] == [1, 1, 1]
    assert sum(float(sample["next.reward"]) for sample in demosmith.Debiased(loader(CUPS), RELEASED / "warp")) == 3


def test_a_model_gives_the_same_lengths_and_a_channels_file_the_same_channels(tmp_path):
    result = demosmith.debias(CUPS, tmp_path / "modelled", model=RELEASED / "warp")
    assert [outcome.new_frames for outcome in result.outcomes] == RESULTS["modelled_lengths"].tolist()
    stated = demosmith.debias(CUPS, tmp_path / "stated", channels=RELEASED / "warp/channels.yaml").channels
    assert stated.action == demosmith.load_plan(RELEASED / "warp", source=CUPS).channels.action
