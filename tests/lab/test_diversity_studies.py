import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from demosmith.lab.diversity_studies import diversity, resolution, scaling
from demosmith.lab.diversity_studies.reporting import panel
from demosmith.lab.tabletop.arms import ELBOW, GANTRY, POLAR, SCARA, WRISTED
from demosmith.lab.tabletop.scenes import Scene, Setup
from demosmith.lab.tabletop.simulator import TabletopSim, demonstrate
from demosmith.lab.tabletop.tasks import HELD_OUT, PRETRAINING

pytestmark = pytest.mark.lab


def setups(seed=0):
    rng = np.random.default_rng(seed)
    return [Setup.draw(task, Scene.draw(rng), rng) for task in (*PRETRAINING[::4], *HELD_OUT)]


@pytest.mark.parametrize(
    "robot", [None, ELBOW, WRISTED, SCARA, POLAR, GANTRY], ids=lambda arm: getattr(arm, "name", "hand")
)
def test_operators_succeed_and_their_actions_replay_only_where_they_were_recorded(robot):
    demos = demonstrate(setups(), (0,), robot)
    assert len(demos) >= 12
    sim = TabletopSim([demos[0].setup, setups(1)[0]], robot)
    for action in demos[0].actions:
        sim.step(np.array([action, action], float))
    assert sim.scores.tolist() == [1, 0]


def test_doing_nothing_scores_nothing():
    assert TabletopSim(setups()).roll_out(lambda observations: np.zeros((len(observations), 16, 4))) == 0


def test_a_panel_pairs_its_seeds_and_notices_saturation():
    a, b = [0.2, 0.5, 0.7], [0.3, 0.62, 0.78]
    scored = panel("", "", "", {("a", "x"): a, ("b", "x"): b})
    assert scored.scores[1].gain_interval == pytest.approx(100 * np.array(stats.ttest_rel(b, a).confidence_interval()))
    assert (scored.saturated, panel("", "", "", {("a", "x"): [0.99, 1]}).saturated) == (False, True)


def planted_report(study, result_of):
    return study.study([0, 1], False, lambda groups: {cell: result_of(cell) for group in groups for cell in group})


def test_a_gain_is_credited_to_the_stage_that_was_debiased():
    def result_of(cell):
        raw = 0.5 + 0.1 * cell.debiased
        scores = {"raw": raw, "debiased": raw + 0.03}
        return {"covers": {}} | {name: dict.fromkeys(diversity.CONDITIONS, score) for name, score in scores.items()}

    gains = {row.arm: row.gain for row in planted_report(diversity, result_of).panels[1].scores}
    assert gains == pytest.approx({"neither": None, "pre-training only": 10, "fine-tuning only": 3, "both": 13})


def test_a_score_is_listed_under_its_training_and_evaluation_renders():
    scores = {"native": {"native": 0.1, "shrunken": 0.2}, "shrunken": {"native": 0.3, "shrunken": 0.4}}
    rows = planted_report(resolution, lambda cell: scores[cell.trained_on]).panels[0].scores
    assert {(row.setting, row.arm): row.score for row in rows}["shrunken", "evaluated on native"] == pytest.approx(30)


def test_the_scaling_study_recovers_a_planted_exponent():
    def result_of(cell):
        scores = {f"{kind} {demos}": 1 - demos**-0.5 for kind, demos in scaling.TUNINGS}
        return {"episodes": 2000 * cell.fraction} | scores

    fit = planted_report(scaling, result_of).fits["Fine-tuning"]
    assert [group.alpha for group in fit.fits] == pytest.approx([-0.5, -0.5])


@pytest.mark.parametrize("name", ["diversity", "scaling", "embodiment", "resolution"])
def test_the_quick_size_runs(tmp_path, name):
    """In a process of its own, since MuJoCo chooses its renderer when it is imported."""
    command = [sys.executable, "-m", "demosmith", "study", name, "--quick", "--out", tmp_path / "out", "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (result["study"], result["seeds"]) == (name, [0])
    assert result["panels"][0]["paper"][:20] in (tmp_path / "out/report.html").read_text(encoding="utf-8")
