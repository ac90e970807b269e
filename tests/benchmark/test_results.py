import json

import pytest

import demosmith
from demosmith.benchmark.checkout import SUBMISSIONS
from demosmith.errors import BenchmarkError


def rollouts(folder, scores, first=301):
    """`scores` maps a task to the Q of each of its instances."""
    folder.mkdir(exist_ok=True)
    for task, values in scores.items():
        for place, q in enumerate(values):
            result = {
                "q_score": {"final": q},
                "time": {"normalized_time": 1.0},
                "normalized_agent_distance": {"base": 2.0, "left": 1.0, "right": 1.0},
            }
            (folder / f"{task}_{first + place}_0.json").write_text(json.dumps(result))
    return folder


def submission(checkout, pattern):
    [path] = (checkout / SUBMISSIONS).glob(pattern)
    return path


def test_every_real_submission_gives_its_published_figures(checkout):
    paths = list((checkout / SUBMISSIONS).iterdir())
    scores = [demosmith.benchmark_score(path, root=checkout) for path in paths]
    for path, score in zip(paths, scores, strict=True):
        stated = json.loads(path.read_text(encoding="utf-8"))["overall_scores"]
        assert (score.q_official, score.success_rate, score.notes) == (
            pytest.approx(stated["q_score"]),
            pytest.approx(stated["task_sr"]),
            [],
        )
        assert len(score.missing_tasks) + score.tasks_reported == 50
    assert (len(scores), sum(score.rollouts for score in scores)) == (23, 3256)


def test_comets_rise_is_only_coverage(run, checkout):
    public, hidden = submission(checkout, "*public.Comet*"), submission(checkout, "*hidden.Comet*")
    score = json.loads(run("benchmark", "score", public, "--json")[1])
    assert [score[key] for key in ("q_official", "q_reported", "tasks_reported", "rollouts")] == pytest.approx(
        [0.1830, 0.4816, 19, 190], abs=5e-5
    )
    found = json.loads(run("benchmark", "compare", public, hidden, "--json")[1])
    assert [found[key] for key in ("shared_tasks", "q_a", "q_b", "paired_tasks")] == pytest.approx(
        [19, 0.4816, 0.3978, 0], abs=5e-5
    )
    assert [len(found[key]) for key in ("rose", "fell", "matched")] == [4, 14, 1]
    assert found["interval"][0] < found["q_b"] - found["q_a"] < found["interval"][1] < 0
    assert "only coverage" in run("benchmark", "compare", public, hidden)[1]
    rest = demosmith.benchmark_score(hidden).per_task
    assert sum(rest[task] for task in found["only_in_b"]) / 31 == pytest.approx(0.1617, abs=5e-5)


def test_real_rollouts_of_2026(run, checkout):
    score = demosmith.benchmark_score(checkout / "rollout-results-2026", root=checkout, instances=10)
    assert (score.protocol, score.rollouts, score.tasks_reported, len(score.missing_tasks)) == (2026, 6, 5, 95)
    assert score.missing_instances["collecting_childrens_toys"] == list(range(303, 311))
    assert "putting_shoes_on_rack 10" in score.notes[0]
    assert -1e-5 < score.tiebreakers["time_score"] < 0
    assert "Not run: 95 tasks" in run("benchmark", "score", checkout / "rollout-results-2026")[1]


@pytest.mark.parametrize(
    ("first", "instances", "divisor"), [(301, None, 20 * 100), (301, 10, 10 * 100), (7, None, 10 * 50)]
)
def test_a_missing_task_is_not_a_zero(tmp_path, first, instances, divisor):
    score = demosmith.benchmark_score(
        rollouts(tmp_path, {"tidy_up": [1, 0.5, 0.5, 1], "fail": [0, 0]}, first), instances=instances
    )
    assert (score.q_official, score.success_rate) == pytest.approx((3 / divisor, 2 / divisor))
    assert (score.q_reported, score.per_task, score.incomplete_tasks) == (
        0.375,
        {"fail": 0, "tidy_up": 0.75},
        {"fail": 2, "tidy_up": 4},
    )
    assert score.tiebreakers == pytest.approx(
        {
            "time_score": 6 / divisor,
            "base_distance_score": 12 / divisor,
            "left_distance_score": 6 / divisor,
            "right_distance_score": 6 / divisor,
        }
    )


def test_a_repeated_instance_counts_once_by_its_first_attempt(tmp_path):
    folder = rollouts(tmp_path / "runs", {"tidy_up": [0]})
    (folder / "tidy_up_301_1.json").write_text('{"q_score": {"final": 1.0}}')
    (tmp_path / "s.json").write_text(
        '{"overall_scores": {"q_score": 0}, "per_rollout_scores": {"q_score": {"tidy_up": {"301_0": 0, "301_0": 1}}}}'
    )
    for score in map(demosmith.benchmark_score, (folder, tmp_path / "s.json")):
        assert (score.q_reported, score.rollouts, score.duplicated) == (0, 1, {"tidy_up": [301]})


def test_a_file_without_rollouts_claims_no_coverage(tmp_path):
    (tmp_path / "s.json").write_text(
        json.dumps({"overall_scores": {"q_score": 0.01}, "per_task_scores": {"q_score": {"a": 0.5, "b": 0}}})
    )
    score = demosmith.benchmark_score(tmp_path / "s.json")
    assert (score.q_official, score.q_reported, score.tasks_reported, score.missing_tasks) == (0.01, None, None, None)
    with pytest.raises(BenchmarkError, match="lists no rollouts"):
        demosmith.benchmark_compare(tmp_path / "s.json", tmp_path / "s.json")


def test_pairing_by_instance_shows_a_small_steady_gain_that_is_otherwise_lost(tmp_path):
    base = {f"task{n}": [0, 0.8, 0.2, 0.6, 0, 0.8, 0.4, 0.7, 0.1, 0.8] for n in range(4)}
    better = {task: [q + 0.1 for q in values] for task, values in base.items()}
    a = rollouts(tmp_path / "a", base)
    paired, unpaired = (
        demosmith.benchmark_compare(a, rollouts(tmp_path / str(first), better, first)) for first in (301, 321)
    )
    assert (paired.paired_tasks, unpaired.paired_tasks, paired.only_coverage) == (4, 0, False)
    assert unpaired.interval[0] < 0 < paired.interval[0] < 0.1 < paired.interval[1]
    half = demosmith.benchmark_compare(
        a, rollouts(tmp_path / "half", {task: values[:1] for task, values in base.items()})
    )
    assert (half.q_a, half.q_b, half.only_coverage) == (0, 0, True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cook_hot_dogs_301_0.json", '{"q_score": {"final": 1.5}}', "Q is 1.5"),
        ("cook_hot_dogs_301_0.json", '{"q_score": {"final": NaN}}', "Q is nan"),
        ("cook_hot_dogs_301_0.json", '{"q_score": {"final": 0.3337}}', "fits no denominator"),
        ("cook_hot_dogs_301_0.json", '{"q_score": {"final": 0.2}}', "out of 2"),
        ("cook_hotdogs_301_0.json", '{"q_score": {"final": 0}}', "Did you mean: cook_hot_dogs"),
        ("copy of run (1).json", '{"q_score": {"final": 0}}', "<task>_<instance>_<rollout>"),
        ("cook_hot_dogs_301_0.json", "[]", "not as expected"),
    ],
)
def test_a_bad_result_is_named(run, tmp_path, checkout, name, content, message):
    (tmp_path / name).write_text(content)
    status, _, err = run("benchmark", "score", tmp_path, "--root", checkout)
    assert (status, name in err, message in err) == (2, True, True)


def test_goals_of_another_year_are_refused(run, tmp_path):
    folder = rollouts(tmp_path / "run", {"turning_on_radio": [1, 0]})
    status, _, errors = run("benchmark", "score", folder, "--protocol", 2026, "--goals-2025", tmp_path)
    assert (status, "--goals-2025 does not apply" in errors) == (2, True)
