import csv
import json

import numpy as np
import pytest

import demosmith
from tests.builders import edit_json, write_dataset
from tests.faults import PLANTS, Plant, write_planted
from tests.planted import operators, write_takes

HOSTILE = "=1+1</script><img src=x onerror=alert(1)>"
# Each dataset's frame rate where it stores none, and the errors and warnings that are known to be in it.
REAL = {
    "agibot_gong_v30_novideo": (None, {"quaternion-flips", "near-constant", "wrong-quantiles", "spike"}),
    "bridge_rlds": (5, {"duplicate", "black-camera"}),
    "g1_bottle_v21": (None, set()),
    "gr1_sim_v20": (None, {"absent-camera", "timestamps", "near-constant", "past-stop"}),
    "indy7_reach_hdf5": (30, {"near-constant"}),
    "lingzu_panel_v30": (None, {"stale-statistics", "picture-statistics", "past-stop"}),
    "piper_grape_v30_novideo": (None, {"wrong-quantiles", "past-stop"}),
    "pusht_images_v21": (None, set()),
    "pusht_v30": (None, set()),
    "pusht_zarr": (10, set()),
    "robosuite_handover_hdf5": (None, set()),
    "so101_cloth_v21": (None, {"missing-column", "timestamps", "no-statistics", "stale-statistics", "black-camera"}),
    "so101_cube_v30": (None, {"unfollowed-command", "wrong-quantiles"}),
    "so101_tape_v21_novideo": (None, set()),
    "so101_timer_v30_novideo": (None, {"wrong-quantiles"}),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.heavy] * (n in ("pusht_zarr", "g1_bottle_v21"))) for n in REAL]
)
def test_real_recordings(demos, name):
    fps, known = REAL[name]
    assert {f.id for f in demosmith.audit(demos / name, fps=fps).findings if f.severity != "note"} == known


def test_planted_composition_is_recovered(tmp_path):
    takes = operators(count=12, idle=True)
    root = write_takes(tmp_path / "d", takes, tasks=["stack"] * 9 + ["pour the tea"] * 3)
    spans = [
        {"track": "pick", "start_frame": 0, "end_frame": 10},
        {"track": "place", "start_frame": 10, "end_frame": 40},
    ]
    edit_json(root / "meta/info.json", lambda info: info.update(instruction_segments={"0": spans, "1": spans[:1]}))
    (tmp_path / "labels.csv").write_text("episode,scene,operator\n0-5,kitchen,A\n6-11,lab,\n")
    result = demosmith.audit(root, labels=tmp_path / "labels.csv")
    held, lengths = result.composition, np.array([len(take.actions) for take in takes])
    assert held.hours == pytest.approx(lengths.sum() / 20 / 3600)
    assert held.tasks.effective == pytest.approx(1 / (0.75**0.75 * 0.25**0.25))
    assert (held.scenes.effective, held.operators.labelled) == (pytest.approx(2), 0.5)
    assert (held.tasks.largest[0].name, held.tasks.largest[0].longest) == ("stack", lengths[:9].max() / 20)
    assert [(s.name, s.episodes, round(s.hours * 72_000)) for s in held.skills] == [("pick", 2, 20), ("place", 1, 30)]
    still = sum(np.sum(np.diff(take.places) == 0) for take in takes)
    assert held.motion.idle_share == pytest.approx(still / lengths.sum(), abs=0.03)
    speeds = result.facts.relative_speeds()
    assert np.corrcoef([speeds[n] for n in range(9)], [take.speed for take in takes[:9]])[0, 1] > 0.99
    assert held.fit.rows[0].value == 6


def test_travel_of_the_hand_and_the_base(tmp_path):
    times = [np.linspace(0, np.pi, n) for n in (80, 100, 120)]
    hands = [np.column_stack([np.cos(t), np.sin(t), 0 * t]) * 0.2 + [0.5, -0.9, 0.3] for t in times]
    actions = [np.column_stack([hand, 0.3 + 0.1 * np.cos(7 * t), 0 * t]) for hand, t in zip(hands, times, strict=True)]
    names = ["eef_x", "eef_y", "eef_z", "base_vel_x", "base_vel_y"]
    motion = demosmith.audit(
        write_dataset(tmp_path / "d", actions, hands, names=names, state_names=names[:3])
    ).composition.motion
    assert (motion.hand_travel, motion.base_travel) == pytest.approx((0.2 * np.pi, 0.3 * 100 / 20), rel=0.02)


def test_text_stays_text_in_the_table(tmp_path):
    demosmith.audit(write_takes(tmp_path / "d", operators(count=3), tasks=[HOSTILE] * 3), csv=tmp_path / "e.csv")
    with (tmp_path / "e.csv").open(encoding="utf-8-sig") as file:
        assert [row["task"] for row in csv.DictReader(file)] == [f"'{HOSTILE}"] * 3


@pytest.mark.heavy
def test_the_page(tmp_path, browse):
    def spoil(recorded):
        PLANTS["black camera"].before(recorded)
        PLANTS["stuck sensor"].before(recorded)

    root, path = write_planted(tmp_path / "d", Plant("", before=spoil)), tmp_path / "audit.html"
    (tmp_path / "labels.csv").write_text(f"episode,scene\n0-3,{HOSTILE}\n4-8,lab\n")
    demosmith.audit(root, html=path, labels=tmp_path / "labels.csv")
    page = browse(path)
    assert page.inner_text("h1").startswith("2 warnings.")
    assert page.locator(".exhibits img").count() >= 4
    assert page.locator(".finding", has_text="stuck-sensor").locator(".Line").count() == 2
    episodes = page.locator(".listing").last
    assert HOSTILE in episodes.inner_text()
    episodes.get_by_text("Frames").click()
    frames = [int(cell) for cell in episodes.locator("td:nth-child(4)").all_inner_texts()]
    assert frames == sorted(frames) != frames[::-1]
    with page.expect_download() as saved:
        page.get_by_text("Save the spoilt episodes").click()
    assert json.loads(saved.value.path().read_text())["episodes"] == [5]
