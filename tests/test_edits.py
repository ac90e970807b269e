"""Every command reads a dataset as edited. The truth is a dataset that was recorded that way."""

import json
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.edits import Edits
from demosmith.corpus.edits_file import edits_text, read_edits
from demosmith.corpus.identity import Identity
from demosmith.errors import UsageError
from tests.builders import CAMERA, add_camera, number_in, numbered_picture, snapshot, write_dataset
from tests.exporting.datasets import all_rows, edit_lines, firsts, info_of, small
from tests.planted import NAMES, following, operators
from tests.stamped import stamped_plan, write_stamped

TYPED = 'exclude: [1]\ntrim: {3: [0.5, 2.0]}\ntasks: {"2-3": put the cube in the box}\n'
NEW = "put the cube in the box"
MEANT = Edits(frozenset({1}), {3: range(10, 40)}, {2: NEW, 3: NEW})


@pytest.fixture(scope="module")
def stamped(tmp_path_factory):
    return write_stamped(tmp_path_factory.mktemp("edits") / "cups")


@pytest.fixture
def typed(tmp_path):
    def typed(text=TYPED):
        (tmp_path / "edits.yaml").write_text(text, encoding="utf-8")
        return tmp_path / "edits.yaml"

    return typed


def stamps(root):
    """Of each episode, after checking that its pictures show them too."""
    corpus = open_corpus(root)
    for episode in map(corpus.episode, corpus.lengths):
        shown = list(map(number_in, corpus.pictures(episode.index, CAMERA, np.arange(len(episode)))))
        np.testing.assert_allclose(shown, episode.actions[:, -1], atol=0.501)
        yield shown


@pytest.mark.parametrize(("version", "video"), [("v3.0", "libx264"), ("v2.1", "libx264"), ("v3.0", "png")])
def test_an_export_has_exactly_the_edits(tmp_path, typed, version, video):
    source = write_stamped(tmp_path / "source", version=version, video=video)
    before, lengths = snapshot(source), open_corpus(source).lengths
    out = demosmith.export(source, tmp_path / "out", edits=typed()).out
    kept = {0: range(lengths[0]), 2: range(lengths[2]), 3: range(10, 40), 4: range(lengths[4])}
    assert list(stamps(out)) == [[1000 * episode + frame for frame in frames] for episode, frames in kept.items()]
    exported = open_corpus(out)
    assert [exported.episode(index).task for index in range(4)] == ["stack the cups", NEW, NEW, "stack the cups"]
    np.testing.assert_allclose(exported.table(2)["timestamp"], np.arange(30) / 20, atol=1e-6)
    record = json.loads((out / "meta/demosmith.json").read_text())["episodes"][2]
    assert (record["source_episode"], record["source_frames"]) == (3, [10, 40])
    assert [finding.id for finding in demosmith.audit(out).findings if finding.severity == "error"] == []
    assert snapshot(source) == before


def test_flags_and_sub_tasks_move_with_a_trim(tmp_path, typed):
    frames = np.arange(8)
    source = small(tmp_path / "source", more={"next.done": [frames == 7] * 3, "is_first": [frames == 0] * 3})
    steps = [
        {"start_frame": 0, "end_frame": 1, "action_text": "wait"},
        {"start_frame": 1, "end_frame": 4, "action_text": "reach"},
        {"start_frame": 4, "end_frame": 8, "action_text": "lift"},
    ]
    edit_lines(source, [{"action_config": steps}] * 3)
    out = demosmith.export(source, tmp_path / "out", format="v2.1", edits=typed("trim: {0: [0.1, 0.3]}")).out
    rows = all_rows(out).slice(0, 4).to_pydict()
    assert (rows["is_first"], rows["next.done"]) == ([True, False, False, False], [False, False, False, True])
    line = json.loads((out / "meta/episodes.jsonl").read_text().splitlines()[0])
    assert [(own["start_frame"], own["end_frame"]) for own in line["action_config"]] == [(0, 2), (2, 4)]


def test_each_command_gives_the_result_of_a_dataset_that_was_recorded_so(tmp_path, typed):
    actions = [take.actions for take in operators(count=8, frames=60, idle=True, closes_at=0.5)]
    states, tasks = list(map(following, actions)), ["stack the cups"] * 8
    actions[3][5] = np.nan
    source = write_dataset(tmp_path / "source", actions, states, names=NAMES)
    actions[3], states[3], tasks[2:4] = actions[3][10:90], states[3][10:90], [NEW, NEW]
    truth = write_dataset(tmp_path / "truth", actions[:7], states[:7], names=NAMES, tasks=tasks[:7])
    edits = typed(f"exclude: [7]\ntrim: {{3: [0.5, 4.5]}}\ntasks: {{2-3: {NEW}}}")

    for name, figure in demosmith.stats(source, edits=edits)["action"].items():
        np.testing.assert_allclose(figure, demosmith.stats(truth)["action"][name])
    subsets = demosmith.sample(source, count=7, edits=edits), demosmith.sample(truth, count=7)
    assert (subsets[0].episodes, subsets[0].frames) == (subsets[1].episodes, subsets[1].frames)
    assert demosmith.sample(source, count=2, tasks=[NEW], edits=edits).episodes == [2, 3]
    audits = demosmith.audit(source, edits=edits), demosmith.audit(truth)
    assert list(demosmith.audit(source).bad_episodes) == [3]
    assert [(f.id, f.episodes) for f in audits[0].findings] == [(f.id, f.episodes) for f in audits[1].findings]
    plans = demosmith.debias(source, tmp_path / "a", edits=edits).plan, demosmith.debias(truth, tmp_path / "b").plan
    outs = [
        demosmith.export(own, plan.with_suffix(".out"), plan=plan).out
        for own, plan in zip((source, truth), plans, strict=True)
    ]
    assert all_rows(outs[0])["action"].equals(all_rows(outs[1])["action"])
    assert open_corpus(outs[0]).episode(3).task == NEW


def test_a_plan_remembers_its_edits_and_fits_their_export(stamped, tmp_path, typed):
    plan = stamped_plan(stamped, tmp_path / "plan", edits=typed())
    edited = demosmith.export(stamped, tmp_path / "edited", edits=typed()).out
    with pytest.raises(UsageError, match="trims episode 3 otherwise"):
        demosmith.export(stamped, tmp_path / "other", plan=plan, edits=typed("trim: {3: [0, 1]}"))
    more = demosmith.export(stamped, tmp_path / "more", plan=plan, edits=typed("exclude: [3]\ntasks: {4: pour}")).out
    assert [open_corpus(more).episode(index).task for index in range(3)] == ["stack the cups", NEW, "pour"]
    typed().unlink()
    served = list(stamps(demosmith.export(stamped, tmp_path / "a", plan=plan).out))
    assert [shown[0] // 1000 for shown in served] == [0, 2, 3, 4]
    assert 3010 <= served[2][0] < served[2][-1] < 3040
    assert list(stamps(demosmith.export(edited, tmp_path / "b", plan=plan).out)) == served


def test_merged_sources_are_numbered_from_nought(tmp_path, typed):
    sources = small(tmp_path / "a"), small(tmp_path / "b", first=10)
    out = demosmith.export(sources, tmp_path / "out", edits=typed("exclude: [0, 4]\ntrim: {5: [0, 0.1]}")).out
    assert (firsts(out), list(open_corpus(out).lengths.values())) == ([1, 2, 10, 12], [8, 8, 8, 2])


@pytest.mark.parametrize(
    "text",
    [
        TYPED,
        "\ufeff" + TYPED.replace("\n", "\r\n\r\n"),
        f"# mine\nExclude: 1\nTrim:\n  '3': ['0,5', 2 s]\n  0: [start, end]\nTASKS:\n  2, 3: {NEW}\n",
        f"exclude:\n- 01\nkeep:\ntrim: {{3: ['0:00.5', '0:02']}}\ntasks:\n  2: {NEW}\n  3: {NEW}\n",
    ],
)
def test_a_file_as_people_type_it(stamped, typed, text):
    assert read_edits(typed(text), [open_corpus(stamped)]) == MEANT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("exclude: [9]", "no episode 9"),
        ("exlude: [1]", "exlude"),
        ("trim: {3: [2, 1]}", "keeps nothing"),
        ("trim: {3: [100, 200]}", "keeps nothing"),
        ("trim: {3: [-1, 2]}", "trim"),
        ("trim: {3: 2}", "trim"),
        ("tasks: {0-2: a, 2: b}", "episode 2 is in two entries"),
        ("tasks: {0: ''}", "tasks"),
        ("format_version: 2", "format_version"),
        ("exclude: 0-4", "no episode"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, stamped, tmp_path, typed, text, cause):
    status, _, errors = run("export", stamped, "--out", tmp_path / "out", "--edits", typed(text))
    assert (status, cause in errors, (tmp_path / "out").exists()) == (2, True, False), errors


def test_a_review_without_edits_leaves_no_file_and_the_error_says_so(stamped, tmp_path):
    demosmith.review(stamped, edits=tmp_path / "e.yaml", browser=False).close()
    with pytest.raises(UsageError, match="With no edits, leave --edits out"):
        demosmith.stats(stamped, edits=tmp_path / "e.yaml")


def test_the_edits_of_another_dataset_are_refused(stamped, tmp_path, typed):
    path = typed(edits_text(MEANT, Identity.of([open_corpus(stamped)]), 20))
    out = demosmith.export(stamped, tmp_path / "out", edits=path).out
    with pytest.raises(UsageError, match="of another dataset"):
        demosmith.stats(out, edits=path)


@pytest.mark.parametrize("fps", [3, 29.97, 500])
def test_what_is_written_is_read_back(tmp_path, typed, fps):
    parts = [open_corpus(write_dataset(tmp_path / "d", [np.zeros((99, 1))] * 12, fps=fps))]
    numbers = st.integers(0, 11)
    texts = st.sampled_from(["null", "1.0", "~", "a: b", "# c", "'", "把杯子叠起来", "two\nlines", "yes", "{x}"])

    @given(
        st.frozensets(numbers),
        st.dictionaries(numbers, st.builds(range, st.integers(1, 40), st.integers(42, 99))),
        st.dictionaries(numbers, texts),
    )
    def check(exclude, trim, tasks):
        edits = Edits(exclude, trim, tasks, frozenset({0, 5}) - exclude)
        assert read_edits(typed(edits_text(edits, Identity.of(parts), fps)), parts) == edits

    check()


@pytest.fixture
def sessions(tmp_path):
    """The second has other names for its robot, its camera and its joints, and one more column."""
    takes = [take.actions for take in operators(count=6, frames=30, closes_at=0.5)]
    more = {"observation.effort": [take[:, :2] for take in takes[4:]]}
    first = write_dataset(tmp_path / "monday", takes[:4], version="v2.1", names=NAMES, robot="so101")
    old_names = [f"main_{name}" for name in NAMES]
    second = write_dataset(
        tmp_path / "friday", takes[4:], version="v2.1", names=old_names, robot="so101_follower", more=more
    )
    for root, camera, own in ((first, "front", takes[:4]), (second, "laptop", takes[4:])):
        films = [[numbered_picture(len(take))] * len(take) for take in own]
        add_camera(root, f"observation.images.{camera}", films, 20)
    return first, second


def test_the_audit_gives_the_command_that_merges_two_sessions(run, sessions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("export", *sessions, "--out", "refused")[0] == 2
    [merge] = demosmith.audit(sessions, html="audit.html").merges
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert ("export monday friday --rename" in page, str(tmp_path) in page) == (True, False)
    assert merge.command in run("audit", *sessions)[1]
    words = shlex.split(merge.command)[1:]
    assert run(*words)[0] == 0
    out = tmp_path / words[words.index("--out") + 1]
    info, merged = info_of(out), open_corpus(out)
    assert (info["robot_type"], info["features"]["action"]["names"]) == ("so101", NAMES)
    assert [key for key in info["features"] if key.startswith("observation")] == ["observation.images.front"]
    shown = [number_in(next(merged.pictures(n, "observation.images.front", np.array([1])))) for n in range(6)]
    assert shown == list(merged.lengths.values())


def test_groots_description_and_task_columns_follow_a_rename(demos, tmp_path):
    source, old = demos / "gr1_sim_v20", "annotation.human.action.task_description"
    renames = {"ego_view": "front", old: "instruction"}
    out = demosmith.export(
        source, tmp_path / "out", episodes=[1], rename=renames, drop=["annotation.human.validity"]
    ).out
    modality = json.loads((out / "meta/modality.json").read_text())
    assert modality["video"] == {"ego_view": {"original_key": "observation.images.front"}}
    assert modality["annotation"] == {
        name: {"original_key": "instruction"} for name in ("human.action.task_description", "human.coarse_action")
    }
    text = open_corpus(source).meta.tasks[open_corpus(source).table(1)[old][0].as_py()]
    assert open_corpus(out).meta.tasks[firsts(out, "instruction")[0]] == text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rename lpatop=front", "no source has"),
        ("--rename laptop", "OLD=NEW"),
        ("--rename observation.effort=action", "has a column action already"),
        ("--rename laptop=a/b", "slash"),
        ("--drop action", "which is the action"),
        ("--drop timestamp", "of its own"),
    ],
)
def test_a_rename_or_drop_that_cannot_be_meant_is_refused(run, sessions, tmp_path, options, cause):
    status, _, errors = run("export", sessions[1], "--out", tmp_path / "out", *options.split())
    assert (status, cause in errors) == (2, True), errors
