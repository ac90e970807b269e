"""The page of the BEHAVIOR-1K composition study."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from demosmith.benchmark.comparison import compare_results
from demosmith.benchmark.composition.outcomes import PredicateOutcome, earned_shares
from demosmith.benchmark.composition.study import CompositionStudy
from demosmith.benchmark.composition.tasks import Duration
from demosmith.benchmark.results import Result
from demosmith.benchmark.scoring import Score
from demosmith.report.benchmark_wording import comparison_lines, comparison_table
from demosmith.report.charts import (
    BLUE,
    FAINT,
    GREY,
    ORANGE,
    Axis,
    Bars,
    Chart,
    Dots,
    Line,
    Mark,
    in_rows,
    numbers,
    ranked_bars,
)
from demosmith.report.pages import render

MAX_COMPARED = 40


def composition_page(study: CompositionStudy, submissions: Sequence[tuple[Result, Score]]) -> str:
    drawn = [
        (key, draw(data), caption)
        for key, name, caption, draw in _CHARTS
        if (data := study.sections[key].figures.get(name))
    ]
    return render("composition.html", sections=study.sections, drawn=drawn, **_comparisons(submissions))


def _comparisons(submissions: Sequence[tuple[Result, Score]]) -> dict[str, Any]:
    """What `benchmark compare` says of each pair of the best ones. Rows name their tasks by number, to stay small."""
    best = sorted(submissions, key=lambda submission: -submission[1].q_official)[:MAX_COMPARED]
    tasks = {task: at for at, task in enumerate(sorted({task for result, _ in best for task in result.by_task}))}

    def said(a: tuple[Result, Score], b: tuple[Result, Score]) -> list[Any] | None:
        if a is b or a[0].by_task.keys().isdisjoint(b[0].by_task):
            return None
        pair = compare_results(a[0], b[0], a[1], b[1])
        return [
            list(comparison_lines(pair)),
            [[tasks[task], " ".join(rest)] for task, *rest in comparison_table(pair)[1]],
        ]

    entrants = [f"{result.team} ({result.track}, {result.testset}): {score.q_official:.4f}" for result, score in best]
    return {
        "entrants": entrants,
        "compared": {"tasks": list(tasks), "pairs": [[said(a, b) for b in best] for a in best]},
    }


def _lengths(groups: Mapping[str, list[float]]) -> Chart:
    marks = []
    for name, colour, offset in (("carried", BLUE, 17), ("new", ORANGE, 43)):
        counts = Counter(60 * int(seconds // 60) for seconds in groups[name])
        texts = [f"{start} to {start + 60} s" for start in counts]
        places = [start + offset for start in counts]
        tip = "{text}: {stop} {name}"
        marks.append(
            Bars(places, list(counts.values()), width=25, upright=True, colour=colour, name=name, tip=tip, texts=texts)
        )
    return Chart(marks, Axis("mean demonstration, seconds"), Axis("tasks", whole=True), 280)


def _durations(durations: list[Duration]) -> Chart:
    top = max(max(row.stated, row.true) for row in durations)
    marks: list[Mark] = [Line([0, top], [0, top], 1, colour=GREY)]
    tip = "{text}: stated {y} s, true {x} s"
    for name, colour, is_new in (("carried", BLUE, False), ("new", ORANGE, True)):
        if rows := [row for row in durations if row.is_new == is_new]:
            tasks, stated, true, _ = zip(*rows, strict=True)
            marks.append(Dots(numbers(true), numbers(stated), 7, colour=colour, name=name, tip=tip, texts=tasks))
    return Chart(marks, Axis("true seconds"), Axis("stated seconds"), 360)


def _goal_sizes(denominators: Mapping[str, int]) -> Chart:
    counts = Counter(denominators.values())
    bars = Bars(list(counts), list(counts.values()), upright=True, tip="out of {at}: {stop} tasks")
    return Chart([bars], Axis("literals that Q is out of", whole=True), Axis("tasks", whole=True), 340)


def _predicate_outcomes(rows: list[PredicateOutcome]) -> Chart:
    outcomes = (
        ("any credit", GREY, -0.19, [row.any_credit for row in rows]),
        ("completed", BLUE, 0.19, [row.completed for row in rows]),
    )
    tip = "{row}: {name} in {stop}"
    marks = [
        Bars(numbers(np.arange(len(rows)) + offset), numbers(shares, 3), width=0.36, colour=colour, name=name, tip=tip)
        for name, colour, offset, shares in outcomes
    ]
    return in_rows(marks, Axis("share of the rollouts", percent=True), [row.predicate for row in rows], 34)


def _literals_earned(counts: Mapping[int, list[int]]) -> Chart:
    sizes, earned, shares, starts = zip(*earned_shares(counts), strict=True)
    rows = list(dict.fromkeys(sizes))
    bars = Bars(
        list(map(rows.index, sizes)),
        numbers(np.add(starts, shares)),
        numbers(starts),
        labels=list(map(str, earned)),
        colour=[_shade(count / size) for count, size in zip(earned, sizes, strict=True)],
        tip="{text}",
        texts=[f"{count} out of {size}: {share:.1%}" for count, size, share in zip(earned, sizes, shares, strict=True)],
    )
    return in_rows([bars], Axis("share of the rollouts", 0, 1, percent=True), [f"out of {size}" for size in rows], 26)


def _shade(share: float) -> str:
    return (
        FAINT
        if share == 0
        else ORANGE
        if share == 1
        else f"color-mix(in srgb, {BLUE} {15 + 55 * share:.0f}%, transparent)"
    )


def _travel(points: list[tuple[str, float, float, int]]) -> Chart:
    tasks, hands, q, coverage = zip(*points, strict=True)
    texts = [f"{task}, run by {count}" for task, count in zip(tasks, coverage, strict=True)]
    dots = Dots(
        numbers(hands), numbers(q, 3), numbers(4 * np.sqrt(coverage), 3), opacity=0.6, tip="{text}: Q {y}", texts=texts
    )
    return Chart([dots], Axis("both hands' travel, m"), Axis("mean Q"), 340)


def _submissions(entries: list[tuple[str, float, float, int]]) -> Chart:
    teams, official, run, tasks = zip(*entries, strict=True)
    marks: list[Mark] = [Line([count, count], numbers(ends), colour=FAINT) for _, *ends, count in entries]
    for name, q, colour in (("official", official, BLUE), ("of what was run", run, ORANGE)):
        marks.append(Dots(tasks, numbers(q, 3), colour=colour, name=name, tip="{text}: {y}", texts=teams))
    return Chart(marks, Axis("tasks reported", whole=True), Axis("Q"), 340)


# Each chart's section, the figure that it draws, its caption, and its function.
_CHARTS: list[tuple[str, str, str, Callable[[Any], Chart]]] = [
    ("corpus", "seconds", "How long tasks take", _lengths),
    ("documents", "durations", "Stated against true duration", _durations),
    ("goals", "denominators", "Goal sizes", _goal_sizes),
    (
        "goals",
        "predicates",
        "Tasks that use each predicate",
        lambda counts: ranked_bars(counts, "tasks", most=30),
    ),
    ("payout", "payouts", "Rollouts on tasks with one kind of predicate", _predicate_outcomes),
    ("depth", "depths", "Literals earned, by goal size. Orange is success", _literals_earned),
    ("difficulty", "points", "Hand travel against Q. A larger dot was run by more submissions", _travel),
    ("leaderboard", "entries", "Each submission's Q against its coverage", _submissions),
]
