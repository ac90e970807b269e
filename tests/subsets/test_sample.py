import json
import shutil
from collections import Counter
from itertools import pairwise
from statistics import median_high

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import demosmith
from demosmith.corpus.labels import Skills
from demosmith.errors import DemosmithError, UsageError
from demosmith.subsets import orders
from tests.builders import CAMERA, edit_parquet, write_dataset
from tests.faults import LISTING
from tests.planted import operators, write_takes
from tests.tiny_siglip import write_tiny_siglip

TASKS = ["wipe the table"] * 50 + ["pour, then stir"] * 30 + ["fold a towel"] * 17 + ["pick a cup"] * 2 + ["ring"]
SCENES = [f"room {n % 8}" if n % 3 == 0 else "lab" for n in range(100)]
SKILLS = {"wipe": ["pick up", "wipe"], "pour": ["pour"], "fold": ["fold"], "pick": ["pick up"], "ring": ["press"]}
LENGTHS = np.random.default_rng(0).integers(10, 60, 100)
STRATEGIES = {"episode": {}, "task": {"skills": ["pick"]}, "scenario": {}, "diverse": {}}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Its tables are gone, so only the metadata can be read."""
    root = write_dataset(tmp_path_factory.mktemp("c") / "d", [np.zeros((n, 2)) for n in LENGTHS], tasks=TASKS)

    def label(lines):
        for line, task, scene in zip(lines, TASKS, SCENES, strict=True):
            uses = [{"start_frame": 0, "end_frame": 5, "skill": skill} for skill in SKILLS[task[:4]]]
            line |= {"init_scene_text": scene, "action_config": uses}

    edit_parquet(root / LISTING, label)
    shutil.rmtree(root / "data")
    return root


@pytest.mark.parametrize("by", STRATEGIES)
def test_subsets_are_exact_seeded_nested_and_within_budget(corpus, by):
    def drawn(**size):
        return demosmith.sample(corpus, by=by, **STRATEGIES[by], **size).episodes

    subsets = [drawn(count=count) for count in (1, 7, 10, 25, 99, 100)]
    assert list(map(len, subsets)) == [1, 7, 10, 25, 99, 100]
    assert all(set(small) < set(large) for small, large in pairwise(subsets))
    assert drawn(fraction=0.25) == subsets[3] != drawn(fraction=0.25, seed=1)
    small, large = (drawn(hours=frames / 72_000) for frames in (300, 900))
    assert set(small) < set(large)
    assert 900 - LENGTHS.max() < LENGTHS[large].sum() <= 900


def test_episode_keeps_every_task_in_proportion(corpus):
    assert len({TASKS[n] for n in demosmith.sample(corpus, count=5).episodes}) == 5
    counts = Counter(TASKS[n][:4] for n in demosmith.sample(corpus, count=40).episodes)
    assert counts == pytest.approx({"wipe": 20, "pour": 12, "fold": 7, "pick": 1, "ring": 1}, abs=1)
    typical = sum(median_high(LENGTHS[np.array(TASKS) == task]) for task in set(TASKS))
    assert demosmith.sample(corpus, hours=(typical + 0.5) / 72_000).subset.tasks == 5


@pytest.mark.parametrize("tasks", [4, 24])
@pytest.mark.parametrize("by", ["episode", "diverse"])
@pytest.mark.parametrize("budget", ["hours", "bytes"])
def test_a_budget_does_not_prefer_aborted_takes(tmp_path, tasks, by, budget):
    rng = np.random.default_rng(0)
    takes = [rng.normal(size=(300 if n < 4 else 500 + n, 2)) for n in range(24)]
    root = write_dataset(tmp_path / "d", takes, version="v2.1")
    (tmp_path / "labels.csv").write_text("episode,task\n" + "".join(f"{n},t{n % tasks}\n" for n in range(24)))
    four = demosmith.sample(root, count=4, exclude=range(20), files=tmp_path / "files.txt")
    size = {"hours": four.subset.hours * 1.01} if budget == "hours" else {"bytes": int(four.bytes * 1.01)}
    chosen = [demosmith.sample(root, by=by, labels=tmp_path / "labels.csv", seed=s, **size).episodes for s in range(8)]
    aborted = np.mean(np.concatenate(chosen) < 4)
    # An episode that is alone in its task is as likely as any other: one in six.
    assert aborted == 0 if tasks == 4 else aborted < 0.35


def test_picture_options_are_refused_where_no_picture_counts(corpus):
    for option, value in (("cameras", ["head"]), ("encoder", "some/model")):
        with pytest.raises(UsageError, match=f"--{option}"):
            demosmith.sample(corpus, count=3, **{option: value})


def test_task_keeps_the_richest_tasks_or_those_listed(corpus):
    subset = demosmith.sample(corpus, by="task", skills=["Pick"], count=10)
    assert Counter(TASKS[n] for n in subset.episodes) == {"pick a cup": 2, "wipe the table": 8}
    assert (subset.subset.target_share, subset.whole.target_share) == (1, 0.52)
    assert demosmith.sample(corpus, by="task", tasks=["Pour, then stir", "ring,pick_a_cup"]).episodes == [
        *range(50, 80),
        97,
        98,
        99,
    ]


def test_scenario_keeps_whole_scenes_and_says_where_they_come_from(corpus):
    subset = demosmith.sample(corpus, by="scenario", count=12, seed=3)
    kept = Counter(SCENES[n] for n in subset.episodes)
    assert sum(count < SCENES.count(scene) for scene, count in kept.items()) <= 1
    assert subset.notes == ["Scenes come from the scene text."]


def test_diverse_covers_scenes_then_tasks_and_skills(corpus):
    assert demosmith.sample(corpus, by="diverse", count=9).subset.scenes == 9
    subset = demosmith.sample(corpus, by="diverse", count=20).subset
    assert (subset.tasks, subset.skills) == (5, 5)
    assert subset.effective_scenes > 8 > demosmith.sample(corpus, count=20).subset.effective_scenes


@given(st.lists(st.tuples(*[st.integers(-1, 5)] * 3), min_size=1, max_size=40), st.integers(0, 9))
def test_diverse_is_a_permutation_that_covers_everything_early(labels, seed):
    scenes, tasks, skills = np.array(labels).T
    rows = np.flatnonzero(skills >= 0)
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    order = orders.diverse(shuffled, scenes, tasks, Skills(rows, skills[rows], rows * 1.0, list("abcdef")))
    assert sorted(order) == sorted(orders.stratified(shuffled, tasks)) == list(range(len(labels)))
    counts = np.cumsum([len(set(own)) for own in (scenes, tasks, skills)])
    assert set(scenes[order[: counts[0]]]) == set(scenes)
    assert set(tasks[order[: counts[1]]]) == set(tasks)
    assert set(skills[order[: counts[2]]]) >= set(skills[rows])


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_byte_budget_lists_files_that_are_enough_on_their_own(tmp_path, run, version):
    root = write_takes(tmp_path / "d", operators(count=12, frames=30), video="mpeg4", per_file=2, version=version)
    budget = sum(path.stat().st_size for path in root.rglob("*.*") if path.is_file()) // 2
    subset = demosmith.sample(root, tmp_path / "s.json", bytes=budget, files=tmp_path / "files.txt")
    for name in (tmp_path / "files.txt").read_text().splitlines():
        (tmp_path / "part" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, tmp_path / "part" / name)
    assert 0.6 * budget < subset.bytes == sum((root / name).stat().st_size for name in subset.files) <= budget
    assert set(subset.episodes) < set(demosmith.sample(root, bytes=budget * 3 // 2).episodes)
    assert len(demosmith.sample(root, bytes=budget, cameras=[]).episodes) > len(subset.episodes)
    for command in ("export", "debias"):
        status, output, _ = run(
            command, tmp_path / "part", "--subset", tmp_path / "s.json", "--out", tmp_path / command, "--json"
        )
        assert (status, json.loads(output)["frames"]) == (0, subset.frames)


def test_image_clusters_stand_in_for_scenes(tmp_path):
    rng, rooms = np.random.default_rng(0), np.arange(18) % 3
    walls = rng.integers(0, 200, (3, 4, 4, 3)).repeat(8, axis=1).repeat(8, axis=2)
    pictures = [[(walls[room] + rng.integers(0, 9, (32, 32, 3))).astype(np.uint8)] * 4 for room in rooms]
    root = write_dataset(tmp_path / "d", [np.zeros((4, 2))] * 18, video="png", pictures=pictures)
    encoder = str(write_tiny_siglip(tmp_path / "siglip"))
    one_room = demosmith.sample(root, by="scenario", count=6, encoder=encoder)
    assert (len(set(rooms[one_room.episodes])), one_room.whole.scenes) == (1, 3)
    assert f"image clusters of {CAMERA}" in one_room.notes[0]
    assert set(rooms[demosmith.sample(root, by="diverse", count=3, encoder=encoder).episodes]) == {0, 1, 2}


def test_the_file_holds_what_is_printed_and_belongs_to_its_dataset(corpus, tmp_path, run):
    _, output, _ = run("sample", corpus, "--count", 2, "--exclude", "5-99", "--out", tmp_path / "s.json", "--json")
    stored = json.loads((tmp_path / "s.json").read_text())
    assert stored == json.loads(output)
    assert (stored["format_version"], stored["frames"]) == (3, LENGTHS[stored["episodes"]].sum())
    other = write_takes(tmp_path / "other", operators(count=5))
    assert "is of another dataset" in run("export", other, "--subset", tmp_path / "s.json", "--out", tmp_path / "x")[2]
    assert "--dataset.episodes='[" in run("sample", corpus, "--fraction", 0.1)[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "task", "skills": ["puor"], "count": 3}, "The nearest are: pour"),
        ({"tasks": ["fold the towel"]}, "The nearest are: fold a towel"),
        ({"by": "task", "count": 3}, "which tasks to keep"),
        ({"hours": 1e-6}, "no episode fits"),
        ({"count": 101}, "there are 100"),
        ({"fraction": 10}, "such as 0.1"),
        ({"fraction": 0.1, "hours": 1}, "given twice"),
        ({"bytes": "lots"}, "like 500GB"),
        ({"bytes": "1GB"}, "its size is unknown"),
        ({}, "has no size"),
    ],
)
def test_bad_requests(corpus, options, message):
    with pytest.raises(DemosmithError, match=message):
        demosmith.sample(corpus, **options)


def test_with_no_labels_and_no_cameras(tmp_path):
    root = write_dataset(tmp_path / "d", [np.zeros((4, 2))] * 4, tasks=["Picking up a cup", "fold"] * 2)
    with pytest.raises(DemosmithError, match="neither scene labels nor cameras"):
        demosmith.sample(root, by="scenario", count=2)
    assert demosmith.sample(root, by="diverse", count=2).subset.tasks == 2
    assert demosmith.sample(root, by="task", skills=["pick"], count=2).episodes == [0, 2]
