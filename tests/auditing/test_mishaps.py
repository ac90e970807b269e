"""Faults of a session or of a take: each is named for what it is, in just its episodes."""

import json
import shlex

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation

import demosmith
from demosmith.auditing.checks.spelling import usual_spellings
from demosmith.auditing.groups import odd_group
from demosmith.corpus import open_corpus
from tests.builders import CAMERA, edit_json, edit_parquet, write_dataset
from tests.faults import LISTING, write_planted
from tests.mishaps import FILMED, MISHAPS
from tests.performed import FPS, performed
from tests.real_takes import RECORDINGS, real_takes


def found(result):
    findings = (f for f in result.findings if f.severity != "note" and f.id != "no-statistics")
    return {(finding.id, tuple(finding.episodes)) for finding in findings}


def audited(takes, tmp_path):
    return demosmith.audit(takes.write(tmp_path / "my takes"))


@pytest.mark.parametrize("seed", range(6))
def test_sound_takes_stay_quiet(tmp_path, seed):
    assert found(audited(performed(seed, count=6 + 8 * seed, filmed=seed < 2), tmp_path)) == set()


@pytest.mark.parametrize("kind", MISHAPS)
def test_each_is_named_in_just_its_episodes(tmp_path, kind):
    filmed = MISHAPS[kind] in FILMED
    takes = performed(1, 10 if filmed else 24, filmed=filmed)
    episodes = MISHAPS[kind](takes, np.random.default_rng(2), 1)
    assert found(audited(takes, tmp_path)) == {(kind, tuple(episodes))}


@pytest.mark.parametrize("name", RECORDINGS)
@pytest.mark.parametrize(
    "kind", ["command-offset", "recalibrated", "gripper-inverted", "abandoned", "several-takes", "columns-swapped"]
)
def test_in_real_recordings(demos, tmp_path, name, kind):
    takes = real_takes(demos, name).copy()
    episodes = MISHAPS[kind](takes, np.random.default_rng(1), 2)
    assert (kind, tuple(episodes)) in found(audited(takes, tmp_path))


def test_one_jump_across_a_joints_whole_range_is_no_wrap(demos, tmp_path):
    takes = real_takes(demos, "g1_bottle_v21").copy()
    takes.actions[4][56:, 8] += 1.4
    takes.states[4][56:, 8] += 1.4
    assert ("jump", (4,)) in found(audited(takes, tmp_path))


@pytest.mark.parametrize("odd", [range(15, 24), range(12, 24), range(5, 9)])
@pytest.mark.parametrize(("kind", "factor", "shift"), [("recalibrated", 1, 25), ("other-units", np.pi / 180, 0)])
def test_two_groups_are_both_given_and_neither_is_spoilt(tmp_path, odd, kind, factor, shift):
    takes = performed()
    for episode in odd:
        for values in (takes.actions[episode], takes.states[episode]):
            values[:, :5] = values[:, :5] * factor + [0, 0, shift, 0, 0]
    result = audited(takes, tmp_path).to_dict()
    (finding,) = (finding for finding in result["findings"] if finding["id"] == kind)
    assert sorted(finding["groups"]) == sorted([list(odd), [episode for episode in range(24) if episode not in odd]])
    assert (finding["boundaries"], result["bad_episodes"]) == ([end for end in (odd.start, odd.stop) if end < 24], [])


def test_an_object_that_was_moved_or_another_start_is_no_calibration(tmp_path):
    moved = performed(places=[(0, 0)] * 15 + [(-30, 25)] * 9)
    started = performed()
    for values in (*started.actions[15:], *started.states[15:]):
        values[:, 2] -= 30 * np.clip(1 - np.linspace(0, 4, len(values)), 0, 1)
    assert found(audited(moved, tmp_path / "moved")) == found(audited(started, tmp_path / "started")) == set()


def test_findings_give_their_frames(tmp_path):
    takes = performed()
    takes.actions[3][40, 1] += 100
    takes.states[4][0, :5] += 30
    takes.actions[5][25:55] = takes.states[5][25:55]
    lengths = [len(own) for own in takes.actions]
    for side in (takes.actions, takes.states):
        side[7] = np.vstack(side[7:9])
    frames = {f["id"]: f["details"][0]["frames"] for f in audited(takes, tmp_path).to_dict()["findings"]}
    assert (frames["spike"], frames["stale-first-row"], frames["action-copies-state"]) == (
        [[40, 41]],
        [[0, 1]],
        [[25, 55]],
    )
    assert frames["several-takes"][0] == pytest.approx([lengths[7], lengths[7] + lengths[8]], abs=FPS)


def test_further_kinds(tmp_path):
    takes = performed(count=30)
    takes.actions[1][50, 5] += 100
    takes.states[2][70] = 0
    for values in (takes.actions[3], takes.states[3]):
        values[:, 5] = np.maximum.accumulate(values[:, 5])
    there = np.arange(takes.frame_at(4, 0.22))
    takes.rearrange(4, np.append(there, there[::-1]))
    for values in (*takes.actions[22:], *takes.states[22:]):
        values[:, 2] *= -1
    expected = {"spike": (1, 2), "never-grasps": (3,), "abandoned": (4,), "joint-reversed": tuple(range(22, 30))}
    assert dict(found(audited(takes, tmp_path))) == expected


def test_what_many_takes_do_is_no_fault(tmp_path):
    twice, short = performed(count=30), performed(count=30)
    for episode in range(24, 30):
        short.rearrange(episode, np.arange(short.frame_at(episode, 0.72)))
        twice.rearrange(episode, np.tile(np.arange(len(twice.actions[episode])), 2))
    assert found(audited(twice, tmp_path / "twice")) == found(audited(short, tmp_path / "short")) == set()


@pytest.mark.parametrize("every", [2, 5, 24])
def test_either_arm_may_do_the_task(tmp_path, every):
    takes = performed()
    vectors = [
        [np.hstack([own, np.tile(own[0], (len(own), 1))][:: 1 if at % every else -1]) for at, own in enumerate(side)]
        for side in (takes.actions, takes.states)
    ]
    names = [f"{side}_{name}" for side in ("right", "left") for name in takes.names]
    assert found(demosmith.audit(write_dataset(tmp_path / "d", *vectors, names=names))) == set()


def test_a_command_may_jump_if_the_robot_follows(tmp_path):
    takes = performed()
    takes.actions[3][60:, 0] += 50
    takes.states[3][60:, 0] += 50 * (1 - 0.8 ** np.arange(len(takes.states[3]) - 60))
    assert "jump" not in dict(found(audited(takes, tmp_path)))


@pytest.mark.parametrize(("column", "kind"), [(0, "joint-reversed"), (5, "gripper-inverted")])
def test_a_command_alone_that_runs_the_other_way(tmp_path, column, kind):
    takes = performed()
    for actions in takes.actions[19:]:
        actions[:, column] = 50 - actions[:, column]
    assert found(audited(takes, tmp_path)) == {(kind, tuple(range(19, 24)))}


def test_two_arms_that_change_places(tmp_path):
    left, right = performed(0), performed(1)
    vectors = []
    for own, other in ((left.actions, right.actions), (left.states, right.states)):
        pairs = [
            (a, 30 - 0.8 * np.resize(b[:, [1, 0, 3, 2, 4, 5]][np.linspace(0, len(b) - 1, len(a)).astype(int)], a.shape))
            for a, b in zip(own, other, strict=True)
        ]
        vectors.append([np.hstack(pair[:: -1 if episode >= 18 else 1]) for episode, pair in enumerate(pairs)])
    names = [f"{side}_{name}" for side in ("left", "right") for name in left.names]
    assert ("arms-swapped", tuple(range(18, 24))) in found(
        demosmith.audit(write_dataset(tmp_path / "d", *vectors, names=names))
    )


@pytest.mark.parametrize("shift", [0, 1, -1])
def test_the_order_of_a_quaternion(tmp_path, shift):
    actions = []
    for episode, own in enumerate(performed().actions):
        turns = (Rotation.from_euler("x", 2.5) * Rotation.from_rotvec(own[:, 2:5] / 200)).as_quat()
        actions.append(np.hstack([own[:, :3] / 300, np.roll(turns, shift * (episode >= 17), axis=1)]))
    names = [*(f"eef_{axis}" for axis in "xyz"), *(f"eef_quat_{axis}" for axis in "xyzw")]
    result = demosmith.audit(write_dataset(tmp_path / "d", actions, names=names))
    assert found(result) == ({("quaternion-order", tuple(range(17, 24)))} if shift else set())


def test_a_recording_in_which_nothing_ever_moves(tmp_path):
    rows = [np.tile([0.0, -1.7, 1.5], (length, 1)) for length in (40, 50, 60)]
    result = demosmith.audit(write_dataset(tmp_path / "d", rows, rows))
    assert (found(result), result.findings[0].command) == ({("no-motion", (0, 1, 2))}, "")


@pytest.mark.parametrize(
    ("variant", "count", "is_slip"),
    [
        ("Put the yellow block in cup 1.", 9, True),
        ("put the  yellow_block in cup 1 ", 9, True),
        ("put teh yellow block in cup 1", 9, True),
        ("put the yelow block in cup 1", 9, True),
        ("put the yellow blck in cup 1", 1, True),
        ("put the yellow black in cup 1", 9, False),
        ("put the yellow clock in cup 1", 1, False),
        ("put the yellow blocks in cup 1", 1, False),
        ("put the yellow block on cup 1", 1, False),
        ("put the yellow block in cap 1", 1, False),
        ("put the yellow block in cup 1 ->", 1, False),
        ("put the yellow block in cup 11", 1, False),
        ("put the yellow block in cup -1", 1, False),
    ],
)
def test_what_counts_as_spelling(variant, count, is_slip):
    usual = "put the yellow block in cup 1"
    assert usual_spellings({usual: 10, variant: count}) == ({variant: usual} if is_slip else {})


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_found_where_they_were_put_and_not_in_noise(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=rng.integers(12, 300))
    start = rng.integers(len(noise) - 4)
    places = np.arange(len(noise))
    session = (places >= start) & (places < start + len(noise) // 3)
    assert odd_group(noise, 1) is None
    for odd in (session, rng.permutation(session)):
        np.testing.assert_array_equal(odd_group(noise + rng.choice([-20, 20]) * odd, 1), odd)


def _tasks_by_other_numbers(root):
    listed = pq.read_table(root / "meta/tasks.parquet")
    pq.write_table(listed.take([1, 0]), root / "meta/tasks.parquet")


def _texts_in_a_column(root):
    pq.write_table(pa.table({"task_index": [0, 1], "task": ["pour", "stack"]}), root / "meta/tasks.parquet")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (_tasks_by_other_numbers, ("task-lookup", (0, 1, 2, 3))),
        (_texts_in_a_column, ("task-lookup", (0, 1, 2, 3))),
        (
            lambda root: edit_parquet(root / LISTING, lambda lines: lines.insert(1, lines.pop(2))),
            ("episode-order", (1, 2)),
        ),
        (
            lambda root: edit_json(root / "meta/stats.json", lambda stats: stats["action"].pop("q99")),
            ("no-quantiles", ()),
        ),
    ],
)
def test_metadata_that_a_loader_reads_otherwise(tmp_path, change, expected):
    takes = performed(count=4)
    takes.tasks = ["pour", "pour", "stack", "stack"]
    root = demosmith.export(takes.write(tmp_path / "raw"), tmp_path / "d").out
    change(root)
    assert found(demosmith.audit(root)) == {expected}
    assert found(demosmith.audit(demosmith.export(root, tmp_path / "mended").out)) == set()


@pytest.mark.parametrize(
    ("figure", "factor", "is_wrong"), [("std", 0.05, True), ("mean", 255, True), ("std", 0.7, False)]
)
def test_stored_statistics_of_pictures(tmp_path, figure, factor, is_wrong):
    root = demosmith.export(write_planted(tmp_path / "raw"), tmp_path / "d").out
    edit_json(
        root / "meta/stats.json", lambda s: s[CAMERA].update({figure: (factor * np.array(s[CAMERA][figure])).tolist()})
    )
    assert found(demosmith.audit(root)) == ({("picture-statistics", ())} if is_wrong else set())


def test_only_the_named_cameras_are_checked(tmp_path, run):
    takes = performed(count=6, filmed=True)
    takes.films["wrist"][2] = 0 * takes.films["wrist"][2]
    root = takes.write(tmp_path / "d")
    (root / "videos/chunk-000/observation.images.wrist/episode_000004.mp4").unlink()
    assert found(demosmith.audit(root, cameras=["wrist"])) == {("black-camera", (2,)), ("missing-file", (4,))}
    assert [
        json.loads(run("audit", root, "--json", "--cameras", names)[1])["bad_episodes"] for names in ("top", "none")
    ] == [[], []]
    assert "no cameras called side" in run("audit", root, "--cameras", "side")[2]


def test_every_remedy_can_be_pasted(tmp_path, run, monkeypatch):
    takes = performed(count=12)
    takes.actions[1][40, 1] += 100
    takes.actions[2][9, 0] = np.nan
    takes.rearrange(3, np.append([0] * 30, np.arange(len(takes.actions[3]))))
    for actions in takes.actions[8:]:
        actions[:, 2] += 17
    monkeypatch.chdir(root := takes.write(tmp_path / "it's; my data"))
    kept = {}
    for id in ("not-finite", "spike", "command-offset", "no-statistics", "opening-pause"):
        (finding,) = (finding for finding in demosmith.audit(".").findings if finding.id == id)
        assert f"\n    {finding.command}\n" in run("audit", ".")[1]
        for words in map(shlex.split, finding.command.split(" && ")):
            assert (words[2], run(*words[1:])[0]) == (str(root), 0)
            kept.setdefault(id, []).append(words[1] == "debias" or len(open_corpus(words[-1]).lengths))
    assert kept == {
        "not-finite": [11],
        "spike": [10],
        "command-offset": [7, 4],
        "no-statistics": [11],
        "opening-pause": [True],
    }
