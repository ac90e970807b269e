import json

import numpy as np
import openpyxl
import pytest
from scipy import stats

import demosmith
from demosmith.errors import UsageError
from demosmith.evaluation.scaling import Observation, scaling_of

PAPER = "demos,score\n100000,0.47\n250000,0.53\n1000000,0.58\n"


@pytest.fixture
def fitted(tmp_path):
    def fitted(text, **options):
        (tmp_path / "t.csv").write_text(text)
        return demosmith.scaling(tmp_path / "t.csv", **options)

    return fitted


def test_the_papers_three_points(tmp_path, run):
    (tmp_path / "t.csv").write_text(PAPER)
    (fit,) = json.loads(run("scaling", tmp_path / "t.csv", "--json")[1])["fits"]
    line = stats.linregress(np.log([1e5, 2.5e5, 1e6]), np.log([0.53, 0.47, 0.42]))
    assert (fit["alpha"], fit["beta"], fit["r"]) == pytest.approx((line.slope, np.exp(line.intercept), line.rvalue))
    assert fit["alpha_interval"] == pytest.approx(line.slope + np.array([-1, 1]) * stats.t.ppf(0.975, 1) * line.stderr)
    assert "no answer, because the points do not show" in run("scaling", tmp_path / "t.csv", "--target", 0.6)[1]


@pytest.mark.parametrize(
    "text",
    [
        "Results\n\nDemos;Score\n100K;0,47\n250 k;0,53\n1M;0,58\n",
        "demos\tscore\n100,000\t47%\n250,000\t53 %\n1,000,000\t58%\n",
        "demos;Score (%)\n100.000;47,0\n\n250.000;53\n1.000.000;58\n",
        'score,demos\n.47,"100,000"\n0.53,2.5e5\n0.58,1 000 000\n',
    ],
)
def test_tables_as_people_save_them(fitted, text):
    assert fitted(text).fits == fitted(PAPER).fits


def test_a_workbook_with_named_columns(fitted, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Title"], ["Hours", "Q %"], ["100K", 0.47], [250_000, 0.53], [1e6, "58%"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert demosmith.scaling(tmp_path / "t.xlsx", size_column="hours", score_column="Q").fits == fitted(PAPER).fits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("demos;score\n1.000;47%\n2.000;50%\n", "line 2: the size '1.000' may mean 1 or 1000"),
        ("demos,score\n10,47\n20,53\n", "line 2: the score '47' is above 1"),
        ("demos,score\n10,0.4\n20,\n", "line 3: the score '' is not a number"),
        ("demos,score\n-10,0.4\n", "not a number of 0 or more"),
        ("demos,score\n10,0,4\n", "line 2 has 3 cells"),
        ("demos,score\n10,0.4\n20,1\n", "no group has scores at two sizes. The score of 1"),
        ("n,score\n10,0.4\n", "no header with demos and score"),
    ],
)
def test_what_is_ambiguous_or_wrong_names_its_cell(fitted, text, message):
    with pytest.raises(UsageError, match=message):
        fitted(text)


def test_a_size_of_0_and_a_score_of_1_are_explained(fitted):
    without = fitted(PAPER + "0,0.28\n5000000,1\n")
    assert without.fits == fitted(PAPER).fits
    assert ["left out" in note for note in without.notes] == [True, True]
    assert fitted(PAPER + "0,0.28\n", stand_in=500).fits == fitted(PAPER + "500,0.28\n").fits
    assert fitted("demos,score\n" + "10,0\n10,1\n" * 5 + "40,1\n" * 10).fits[0].points[1].gap == 0.05


def test_planted_answers_are_recovered_with_honest_intervals():
    rng, hits = np.random.default_rng(0), []
    for _ in range(150):
        observations = [
            Observation(group, size, float(success))
            for group, worth in (("a", 1), ("b", 2.5))
            for size in (10, 30, 100, 300)
            for success in rng.random(100) > 2 * (size * worth) ** -0.4
        ]
        result = scaling_of(observations, targets=[0.75])
        answers = zip((result.demos_needed[0], result.advantages[0]), (8**2.5, 2.5), strict=True)
        hits.append(
            [bool(answer.interval) and answer.interval[0] < true < answer.interval[1] for answer, true in answers]
        )
    assert np.all((np.mean(hits, axis=0) >= 0.92) & (np.mean(hits, axis=0) < 1))


def test_it_declines_what_the_points_cannot_support(fitted):
    exact = "demos,score\n" + "".join(f"{size},{1 - size**-0.3}\n" for size in (10, 20, 40))
    near, far, perfect = fitted(exact, targets=[0.75, 0.99, 1]).demos_needed
    assert near.value == pytest.approx(4 ** (1 / 0.3))
    assert ("10 times outside" in far.declined, "never reaches" in perfect.declined) == (True, True)
    assert "three sizes" in fitted("demos,score\n10,0.2\n20,0.4\n", targets=[0.5]).demos_needed[0].declined


@pytest.mark.heavy
def test_the_page(fitted, tmp_path, browse):
    fitted("group,demos,score\n<b>x</b>,10,0.2\n<b>x</b>,20,0.4\ny,10,0.3\n", html=tmp_path / "s.html")
    page = browse(tmp_path / "s.html")
    assert page.locator(".legend span").first.text_content() == "<b>x</b>"


COUNTS = [(10, 1, 6), (25, 3, 9), (50, 7, 12), (100, 16, 20)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("demos,score,trials", "{size},{share:.2f},{trials}"),
        ("demos;Success (%);n", "{size};{percent:.1f};{trials}"),
        ("demos,score,n_eval_episodes", "{size},{share:.2f},{trials}"),
        ("demos,score", "{size},{won}/{trials}"),
        ("demos,successes", "{size},{won} of {trials}"),
        ("demos,successes,trials", "{size},{won},{trials}"),
        ("demos,success,rollouts", "{size},{won},{trials}"),
    ],
)
def test_counted_trials_give_what_they_give_when_listed_singly(fitted, header, row):
    singly = "demos,trial,score\n" + "".join(f"{size},{t},{int(t < k)}\n" for size, k, n in COUNTS for t in range(n))
    rows = [row.format(size=size, won=k, trials=n, share=k / n, percent=100 * k / n) for size, k, n in COUNTS]
    counted = fitted("\n".join([header, *rows]), targets=[0.8])
    listed = fitted(singly, targets=[0.8])
    assert (counted.fits, counted.demos_needed) == (listed.fits, listed.demos_needed)
    assert [point.trials for point in counted.fits[0].points] == [6, 9, 12, 20]


def test_a_mean_of_partial_credit_keeps_its_value(fitted):
    points = fitted("demos,score,trials\n10,0.3,5\n20,0.45,5\n40,0.725,10\n").fits[0].points
    assert [point.score for point in points] == pytest.approx([0.3, 0.45, 0.725])


TWO_POLICIES = "10,0.2,act\n20,0.3,act\n40,0.4,act\n10,0.5,dp\n20,0.7,dp\n40,0.8,dp\n"


def test_policies_are_never_pooled_unasked(fitted):
    apart = fitted("demos,score,group\n" + TWO_POLICIES)
    assert fitted("demos,score,Policy\n" + TWO_POLICIES) == apart
    assert fitted("demos,score,backbone\n" + TWO_POLICIES, group_column="backbone") == apart
    with pytest.raises(UsageError, match=r"pool rows whose 'backbone' differs \(act, dp\)"):
        fitted("demos,score,backbone\n" + TWO_POLICIES)
    pooled = fitted("demos,score,policy\n" + TWO_POLICIES, group_column="none")
    assert (len(pooled.fits), pooled.notes) == (1, ["These columns are not used: policy."])
    assert fitted("demos,score,scorer\n" + TWO_POLICIES).fits == pooled.fits


def with_column(name, cells):
    rows = zip(TWO_POLICIES.splitlines(), cells.split(","), strict=True)
    return f"demos,score,{name}\n" + "".join(f"{row.rpartition(',')[0]},{cell}\n" for row, cell in rows)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("debiased", "0,0,0,1,1,1"),
        ("debiased", "x,x,x,,,"),
        ("warm_start", "no,,,yes,,"),
        ("lr", "1e-4,1e-4,1e-4,3e-4,3e-4,3e-4"),
        ("run", "act,act,act,dp,dp,dp"),
        ("run_name", "act_10,act_20,act_40,dp_10,dp_20,dp_40"),
        ("trial_type", "seen,seen,seen,new,new,new"),
        ("time_limit", "0.5,0.5,0.5,2,2,2"),
        ("loss", "l1,l1,l1,mse,mse,mse"),
    ],
)
def test_a_column_that_splits_the_rows_into_series_is_asked_about(fitted, name, cells):
    with pytest.raises(UsageError, match=rf"(?s)'{name}' differs.*--group-column.*--ignore-column"):
        fitted(with_column(name, cells))
    assert len(fitted(with_column(name, cells), ignore_columns=[name]).fits) == 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("seed", "42,42,42,43,43,43"),
        ("Run #", "1,1,1,2,2,2"),
        ("run", "run 1,run 1,run 1,run 2,run 2,run 2"),
        ("Notes (free text)", "ok,ok,slipped,,ok,"),
        ("std", "0.05,0.05,0.04,0.05,0.04,0.04"),
        ("grip_force", "1.2,3.1,1.2,2.4,0.7,2.2"),
        ("epochs", "100,100,100,100,100,100"),
        ("id", "1,2,3,4,5,6"),
    ],
)
def test_repeats_notes_and_measurements_pass(fitted, name, cells):
    assert fitted(with_column(name, cells)).fits == fitted(with_column("blank", ",,,,,")).fits


@pytest.mark.parametrize("name", ["n_episodes", "runs", "Versuche"])
def test_a_column_that_may_count_trials_is_asked_about(fitted, name):
    rows = "10,0.2,5\n25,0.4,5\n50,0.6,5\n100,0.7,10\n"
    with pytest.raises(UsageError, match=rf"(?s)'{name}' may be the number of trials.*--trials-column"):
        fitted(f"demos,score,{name}\n{rows}")
    assert fitted(f"demos,score,{name}\n{rows}", trials_column=name) == fitted(f"demos,score,trials\n{rows}")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("demos,successes\n10,4\n20,8\n", {}, "not out of how many"),
        ("demos,successes,trials\n10,6,5\n", {}, "more than the 5 trials"),
        ("demos,score\n10,4/20\n20,0.5\n", {}, "line 3: the score '0.5' is no count"),
        ("demos,score,trials\n10,4/20,10\n", {}, "contradicts the score 4/20"),
        ("demos,score,trials\n10,0.5,2.5\n", {}, "not a whole number"),
        ("demos,score,trials\n10,0.5,9B\n", {}, "which is the limit"),
        ("demos,score,trails\n10,0.5,4\n", {}, "misspelling of `trials`"),
        ("policy,demos,score\nact,10,0.2\n,20,0.3\ndp,10,0.4\n,20,0.6\n", {}, "line 3: the policy is empty"),
        (PAPER, {"ignore_columns": ["score"]}, "no unused column"),
        ("demos,score,arm,task\n10,.2,a,x\n20,.3,a,x\n10,.4,a,y\n", {"group_column": "arm"}, "'task' differs"),
        (PAPER, {"stand_in": 500}, "the table has none"),
        (PAPER, {"baseline": "all"}, "the table has one"),
    ],
)
def test_wrong_counts_and_idle_options_are_refused(fitted, text, options, message):
    with pytest.raises(UsageError, match=message):
        fitted(text, **options)
