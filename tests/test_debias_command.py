import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import demosmith
from tests.builders import edit_parquet, snapshot, write_dataset
from tests.planted import NAMES, operators, write_takes

FIELDS = {
    "episodes",
    "frames",
    "method",
    "chunk",
    "variance_left",
    "at_bound",
    "r2",
    "images_encoded",
    "episode_speeds",
    "channels",
}


def test_the_demo_recovers_its_operators_speeds(run, tmp_path):
    status, out, _ = run("demo", "--out", tmp_path / "demo", "--json")
    result, truth = (json.loads(out), json.loads((tmp_path / "demo/simulated/meta/simulation.json").read_text()))
    assert status == 0
    assert np.corrcoef(list(result["episode_speeds"].values()), [line["speed"] for line in truth])[0, 1] > 0.95
    assert "worth removing" in (tmp_path / "demo/plan/report.html").read_text(encoding="utf-8")


def test_json_is_all_that_is_printed_and_the_source_is_untouched(run, recording, tmp_path):
    before = snapshot(recording)
    status, out, err = run("debias", recording, "--out", tmp_path / "plan", "--json", "--exclude", "1")
    result = json.loads(out)
    assert status == 0
    assert result.keys() >= FIELDS
    assert list(result["episode_speeds"]) == ["0", "2", "3", "4"]
    assert [channel["kind"] for channel in result["channels"]] == ["position"] * 4 + ["gripper"]
    assert "on/off gripper" in err
    assert snapshot(recording) == before


def test_the_summary_says_what_went_and_the_channels_file_goes_back_in(run, recording, tmp_path):
    _, out, _ = run("debias", recording, "--out", tmp_path / "a")
    assert "Removed: 32% idle start, 7% idle end" in out
    assert "Episodes that lose most: 3 (8.2 → " in out
    assert "variance" not in out
    assert str(tmp_path / "a/report.html") in out
    run("debias", recording, "--out", tmp_path / "b", "--channels", tmp_path / "a/channels.yaml")
    assert (tmp_path / "a/frames.npy").read_bytes() == (tmp_path / "b/frames.npy").read_bytes()


def test_a_datasets_text_stays_text(run, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    root = write_takes(
        tmp_path / "d", operators(count=3), names=[markup + "\x1b[2J.pos", *NAMES[1:]], tasks=[markup] * 3
    )
    _, _, err = run("debias", root, "--out", tmp_path / "plan")
    assert "<img src=x" not in (tmp_path / "plan/report.html").read_text(encoding="utf-8")
    assert "\x1b" not in err


@pytest.mark.parametrize("method", ["floor", "warp", "paper", "uniform", "equal-duration"])
def test_very_short_and_motionless_episodes_work(tmp_path, method):
    actions = [take.actions for take in operators(count=3)]
    actions += [actions[0][:1], actions[0][:2], actions[0][:9], actions[0][:1].repeat(50, axis=0)]
    result = demosmith.debias(
        write_dataset(tmp_path / "d", actions, actions, names=NAMES), tmp_path / "plan", method=method
    )
    plan = demosmith.load_plan(tmp_path / "plan")
    assert "barely moves in them: 3, 4, 6" in result.notes[0]
    assert plan.chunk(3, 0)[1].tolist() == [False] + [True] * 19
    np.testing.assert_allclose(plan.chunk(5, 8)[0][-1], actions[5][-1], atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--episodes", "2", "--method", "warp"], "at least 3"),
        (["--exclude", "14"], "no episode 14"),
        (["--chunk", "1"], "--chunk is 1"),
        (["--pace", "nan"], "--pace is nan"),
        (["--bounds", "1.2", "1.5"], "--bounds"),
        (["--channels", "none.yaml"], "cannot read"),
        (["--encoder", "none", "--inputs", "images"], "needs an encoder"),
        (["--subset", "none.json"], "cannot read"),
    ],
)
def test_bad_usage_gives_one_message(run, recording, tmp_path, arguments, message):
    status, out, err = run("debias", recording, "--out", tmp_path / "plan", *arguments)
    assert (status, out, err.count("error:")) == (2, "", 1)
    assert message in err
    assert list(tmp_path.iterdir()) == []


def test_a_nan_is_located(run, recording, tmp_path):
    root = shutil.copytree(recording, tmp_path / "d")
    edit_parquet(
        root / "data/chunk-000/file-001.parquet", lambda rows: rows[7].update(action=[0, float("nan"), 0, 0, 0.0])
    )
    status, _, err = run("debias", root, "--out", tmp_path / "plan")
    assert status == 2
    assert "episode 3: at frame 7, the action's joint_2.pos is NaN" in err
    assert run("debias", root, "--out", tmp_path / "plan", "--exclude", "3")[0] == 0


def test_nothing_is_overwritten(run, recording, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "already exists" in run("debias", recording, "--out", tmp_path)[2]
    assert "inside the dataset" in run("debias", recording, "--out", recording / "plan")[2]
    assert "cannot write" in run("debias", recording, "--out", tmp_path / "mine.txt/plan")[2]
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


# So small a run could otherwise end before the signal comes.
STALLED_AT_FITTING = """
import sys, time
from demosmith.cli.main import main
from demosmith.pace import fitting

def stall(*_):
    print("Stalled", file=sys.stderr, flush=True)
    for _ in range(600):
        time.sleep(0.1)

fitting.fit_rate_model = stall
main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(recording, tmp_path, stop):
    command = [sys.executable, "-c", STALLED_AT_FITTING, "debias", recording, "--method", "warp"]
    command += ["--out", tmp_path / "plan"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        next(line for line in process.stderr if "Stalled" in line)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "name",
    [
        "g1_bottle_v21",
        "lingzu_panel_v30",
        "pusht_v30",
        "pusht_images_v21",
        "agibot_gong_v30_novideo",
        "piper_grape_v30_novideo",
        "so101_timer_v30_novideo",
        "so101_cube_v30",
        "so101_cloth_v21",
    ],
)
def test_real_recordings_need_no_options(run, demos, tmp_path, name):
    status, out, _ = run("debias", demos / name, "--out", tmp_path / "plan", "--json")
    assert status == 0
    assert 0.3 < json.loads(out)["new_frames"] / json.loads(out)["frames"] < 1.05
    assert np.isfinite(demosmith.load_plan(tmp_path / "plan").chunk(2, 30)[0]).all()


def test_one_episode_a_task_is_too_few_only_for_a_rate_model(run, demos, tmp_path):
    status, _, err = run("debias", demos / "gr1_sim_v20", "--out", tmp_path / "plan", "--method", "warp")
    assert status == 2
    assert "at least 3" in err
    assert run("debias", demos / "gr1_sim_v20", "--out", tmp_path / "plan")[0] == 0


@pytest.mark.heavy
@pytest.mark.parametrize("method", ["warp", "paper"])
def test_the_report_draws_in_a_browser(recording, tmp_path, browse, method):
    page = browse(demosmith.debias(recording, tmp_path / "plan", method=method, encoder="none").report)
    assert page.locator("[data-chart]:has(svg)").count() == page.locator("[data-chart]").count() >= 7
