from typing import get_type_hints

import numpy as np
import pytest

import demosmith
from demosmith.errors import DatasetError, PlanError, UsageError
from demosmith.pace.model_format import SCHEMA
from tests.planted import operators, perform, write_takes
from tests.tiny_siglip import write_tiny_siglip


def test_a_saved_model_brings_new_episodes_to_the_old_pace(tmp_path):
    old = demosmith.debias(write_takes(tmp_path / "old", operators(count=10, frames=80)), tmp_path / "old_plan")
    rng = np.random.default_rng(1)
    takes = [perform(rng, 0.6, frames=80, idle=(20, 0)), perform(rng, 1.3, frames=80), perform(rng, 1, frames=80)]
    root = write_takes(tmp_path / "new", takes, tasks=["stack the cups"] * 2 + ["pour"])
    new = demosmith.debias(root, tmp_path / "new_plan", model=old.plan)
    assert [own.new_frames for own in new.outcomes] == pytest.approx([old.new_frames / 10] * 2, rel=0.06)
    assert [new.episode_speeds[n] for n in (0, 1)] == pytest.approx([0.6 / 1.05, 1.3 / 1.05], rel=0.05)
    assert new.notes == ["Episodes left as they are, because the model does not know their task: 2."]
    alone = demosmith.debias(root, tmp_path / "alone", model=old.plan, episodes=[1])
    np.testing.assert_array_equal(*(demosmith.load_plan(own.plan).chunk(1, 9)[0] for own in (alone, new)))


def test_a_model_with_cameras_applies_and_needs_them(tmp_path, recording):
    encoder = str(write_tiny_siglip(tmp_path / "siglip"))
    fitted = demosmith.debias(recording, tmp_path / "plan", method="paper", encoder=encoder)
    applied = demosmith.debias(recording, tmp_path / "again", model=fitted.plan)
    assert (applied.inputs, applied.images_encoded) == ("both", 0)
    predicted = [np.load(result.plan / "frames.npy")["predicted"] for result in (fitted, applied)]
    assert np.corrcoef(predicted)[0, 1] > 0.8
    assert demosmith.debias_estimate(recording, model=fitted.plan).pictures == pytest.approx(
        fitted.images_encoded, abs=3
    )
    assert demosmith.debias_estimate(recording, model=fitted.plan, episodes=[2]).episodes == 1
    with pytest.raises(PlanError, match="the model is for the cameras"):
        demosmith.debias(write_takes(tmp_path / "blind", operators(count=1)), tmp_path / "x", model=fitted.plan)


@pytest.mark.parametrize("kind", SCHEMA)
def test_the_schema_stores_every_attribute_once(kind):
    assert sorted(SCHEMA[kind].values()) == sorted(get_type_hints(kind))


def test_what_does_not_fit_is_refused(tmp_path):
    takes, out = operators(count=3, frames=30), tmp_path / "plan"
    model = demosmith.debias(write_takes(tmp_path / "old", takes), tmp_path / "old plan").plan / "model.npz"
    with pytest.raises(PlanError, match="for the fps 20"):
        demosmith.debias(write_takes(tmp_path / "fast", takes, fps=30), out, model=model)
    root = write_takes(tmp_path / "d", takes, tasks=["pour"] * 3)
    with pytest.raises(DatasetError, match="a task that the model knows"):
        demosmith.debias(root, out, model=model)
    with pytest.raises(UsageError, match="brings its own"):
        demosmith.debias(root, out, model=model, method="paper")
    model.write_bytes(model.read_bytes()[:5000])
    with pytest.raises(PlanError, match="no saved model"):
        demosmith.debias(root, out, model=model)


def test_an_estimate_writes_nothing_and_foretells_pictures_and_size(tmp_path, recording, run):
    options = {"method": "paper", "encoder": str(write_tiny_siglip(tmp_path / "siglip"))}
    estimate, result = (
        demosmith.debias_estimate(recording, **options),
        demosmith.debias(recording, tmp_path / "plan", **options),
    )
    assert (estimate.frames, estimate.download_bytes) == (result.frames, 0)
    assert estimate.pictures == pytest.approx(result.images_encoded, abs=3)
    assert estimate.plan_bytes == pytest.approx(sum(path.stat().st_size for path in result.plan.iterdir()), rel=0.2)
    status, output, _ = run("debias", recording, "--estimate", "--out", tmp_path / "none")
    assert (status, "Time: about" in output, (tmp_path / "none").exists()) == (0, True, False)
