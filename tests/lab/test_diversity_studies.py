import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from demosmith.lab.diversity_studies.reporting import panel
from demosmith.lab.tabletop.arms import ELBOW, GANTRY, POLAR, SCARA, WRISTED
from demosmith.lab.tabletop.chores import HELD_OUT, PRETRAINING
from demosmith.lab.tabletop.scenes import Scene, Setup
from demosmith.lab.tabletop.table import FloatingHands, Table, demonstrate, roll_out

pytestmark = pytest.mark.lab


def setups(seed=0):
    rng = np.random.default_rng(seed)
    return [Setup.draw(chore, Scene.draw(rng), rng) for chore in (*PRETRAINING[::4], *HELD_OUT)]


@pytest.mark.parametrize(
    "robot", [FloatingHands, ELBOW, WRISTED, SCARA, POLAR, GANTRY], ids=lambda own: getattr(own, "name", "hand")
)
def test_operators_succeed_and_their_actions_replay_only_where_they_were_recorded(robot):
    takes = demonstrate(setups(), (0,), robot)
    assert len(takes) >= 12
    table = Table([takes[0].setup, setups(1)[0]], robot)
    for action in takes[0].actions:
        table.step(np.array([action, action], float))
    assert table.scores.tolist() == [1, 0]


def test_doing_nothing_scores_nothing():
    assert roll_out(Table(setups()), lambda table: np.zeros((len(table.scores), 16, 4))) == 0


def test_a_panel_pairs_its_seeds_and_notices_saturation():
    a, b = [0.2, 0.5, 0.7], [0.3, 0.62, 0.78]
    scored = panel("", "", "", {("a", "x"): a, ("b", "x"): b})
    assert scored.scores[1].gain_interval == pytest.approx(100 * np.array(stats.ttest_rel(b, a).confidence_interval()))
    assert (scored.saturated, panel("", "", "", {("a", "x"): [0.99, 1]}).saturated) == (False, True)


@pytest.mark.parametrize("name", ["diversity", "scaling", "embodiment", "resolution"])
def test_the_quick_size_runs(tmp_path, name):
    """In a process of its own, since MuJoCo chooses its renderer when it is imported."""
    command = [sys.executable, "-m", "demosmith", "study", name, "--quick", "--out", tmp_path / "out", "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (result["study"], result["seeds"]) == (name, [0])
    assert all(0 <= own["score"] <= 100 for panel in result["panels"] for own in panel["scores"])
    assert result["panels"][0]["paper"][:20] in (tmp_path / "out/report.html").read_text(encoding="utf-8")
