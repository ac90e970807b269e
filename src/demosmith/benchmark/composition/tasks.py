"""The sections on the tasks: what the website says of them, their goals, and a table of them all."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from demosmith.benchmark.composition.corpus import longest_over_shortest
from demosmith.benchmark.composition.inputs import StudyInputs
from demosmith.benchmark.composition.sections import Cell, SectionBuilder
from demosmith.benchmark.protocols import ACTION_RATE
from demosmith.errors import some_of

TOLERANCE_SECONDS = 1


class Duration(NamedTuple):
    """A task's seconds as the website states them, and the true mean of its demonstrations."""

    task: str
    stated: float
    true: float
    is_new: bool

    @property
    def error(self) -> float:
        return self.stated - self.true


def check_website(section: SectionBuilder, inputs: StudyInputs) -> None:
    durations = [
        Duration(task, inputs.entries[task]["duration"], measures.length / ACTION_RATE, task in inputs.new_tasks)
        for task, measures in inputs.measures.items()
        if inputs.entries[task]["duration"]
    ]
    if section.require("measures") and durations:
        _check_durations(section, inputs, durations)
    lacking = [task for task, entry in inputs.entries.items() if not entry.get("instruction")]
    in_dataset = sum(task in inputs.instructions for task in lacking)
    elsewhere = f" The dataset has one for {in_dataset} of them." if in_dataset else ""
    section.cite("entries", "instructions" if in_dataset else None)
    section.add_finding(f"The website has no instruction for {len(lacking)} tasks.{elsewhere}")
    section.add_figures(without_instruction=len(lacking), instructions_elsewhere=in_dataset)
    if lacking and not in_dataset:
        section.add_missing("instructions")


def _check_durations(section: SectionBuilder, inputs: StudyInputs, durations: list[Duration]) -> None:
    by_task = {duration.task: duration for duration in durations}
    carried = [by_task[task] for task in inputs.carried_tasks if task in by_task]
    new = {task: by_task[task] for task in inputs.new_tasks if task in by_task}
    agreeing = [sum(abs(row.error) <= TOLERANCE_SECONDS for row in group) for group in (carried, new.values())]
    section.cite("entries", "measures")
    section.add_finding(
        f"The website's duration is within a second of the demonstrations' for {agreeing[0]} of {len(carried)} "
        f"carried tasks, and {agreeing[1]} of {len(new)} new ones."
    )
    section.add_figures(agreeing=agreeing, durations=durations)
    if new:
        _duration_errors(section, new)
    columns = {"Task": "text", "Stated, s": ".0f", "True, s": ".1f", "Error": "+.1%", "Timeout, steps": ","}
    ranked = sorted(durations, key=lambda row: -abs(row.error) / row.true)
    rows = [(row.task, row.stated, row.true, row.error / row.true, inputs.measures[row.task].timeout) for row in ranked]
    section.add_table("Stated and true duration", columns, rows)


def _duration_errors(section: SectionBuilder, new: Mapping[str, Duration]) -> None:
    errors = np.array([duration.error for duration in new.values()])
    shares = {task: abs(duration.error) / duration.true for task, duration in new.items()}
    seconds = float(np.median(np.abs(errors)))
    share = float(np.median(list(shares.values())))
    worst = max(shares, key=shares.__getitem__)
    over = int(np.sum(errors > TOLERANCE_SECONDS))
    under = int(np.sum(errors < -TOLERANCE_SECONDS))
    section.add_finding(
        f"Among the new tasks the median error is {seconds:.1f} s, or {share:.1%}: {over} are overstated and "
        f"{under} understated. The worst is {worst}, at {shares[worst]:.1%}."
    )
    section.add_figures(median_error=seconds, median_error_share=share, overstated=over, understated=under)
    section.add_figures(worst=[worst, shares[worst]])


def describe_goals(section: SectionBuilder, inputs: StudyInputs) -> None:
    goals = inputs.goals
    median = float(np.median(list(inputs.denominators.values())))
    largest = max(inputs.denominators.values())
    single = [task for task, goal in goals.items() if goal.denominator == 1]
    section.cite("goals")
    section.add_finding(
        f"Q is out of {median:g} literals in the median task, and out of {largest} at most. "
        f"{len(single)} tasks are all or nothing."
    )
    section.add_figures(median_denominator=median, largest_denominator=largest, all_or_nothing=single)
    rows = [(task, goals[task].predicates[0], goals[task].written) for task in single]
    section.add_table("All-or-nothing tasks", {"Task": "text", "Predicate": "text", "Written conditions": "d"}, rows)
    quantified = sum(goal.quantifiers > 0 for goal in goals.values())
    widest = max(goals, key=lambda task: goals[task].options)
    ways = goals[widest].options
    section.add_finding(f"{quantified} goals have quantifiers, and {widest} can be met in {ways:,} ways.")
    section.add_figures(denominators=inputs.denominators, quantified=quantified)
    _true_at_start(section, inputs)
    _unusual_goals(section, inputs)
    predicates = Counter(predicate for goal in goals.values() for predicate in goal.predicates)
    section.add_figures(predicates=dict(predicates.most_common()))


def _true_at_start(section: SectionBuilder, inputs: StudyInputs) -> None:
    tasks = [task for task, goal in inputs.goals.items() if goal.true_at_start]
    one_left = [task for task in tasks if inputs.goals[task].earnable <= 1]
    remark = f", which leaves one literal to earn in {some_of(one_left)}" if one_left else ""
    section.add_finding(
        f"In {len(tasks)} tasks some literals already hold at the start, as far as :init tells. "
        f"They count in the denominator and earn nothing{remark}."
    )
    section.add_figures(with_literals_true_at_start=tasks)


def _unusual_goals(section: SectionBuilder, inputs: StudyInputs) -> None:
    """Goals that depend on the scene, have ignored conditions, or have changed since 2025."""
    for task, goal in inputs.goals.items():
        if goal.formula:
            size = inputs.denominators_2025.get(task)
            implied = f" The 2025 rollouts imply {size}." if size else ""
            section.cite("goals", "results" if size else None)
            section.add_finding(f"{task} depends on the scene: {goal.formula}.{implied}")
        section.cite("goals")
        for ignored in goal.ignored:
            section.add_finding(f"{task} has a condition outside its goal, which the evaluator ignores: {ignored}.")
    section.require("has_goals_2025")
    section.cite("goals_2025", "goals")
    for task, old in inputs.goals_2025.items():
        if old.sizes != (sizes := inputs.goals[task].sizes):
            section.add_finding(f"{task} was out of {some_of(old.sizes)} in 2025, and is out of {some_of(sizes)} now.")


def list_tasks(section: SectionBuilder, inputs: StudyInputs) -> None:
    section.require("lengths")
    section.cite("entries", "measures", "goals", "results", "lengths", "instructions")
    section.add_cells("Click a heading to sort, or a task to read it", _task_rows(inputs))


def _task_rows(inputs: StudyInputs) -> Iterator[list[Cell]]:
    for task, entry in inputs.entries.items():
        measures = inputs.measures.get(task)
        lengths = inputs.lengths.get(task)
        yield [
            ("Task", "text", task),
            ("Since", "text", "new" if task in inputs.new_tasks else "2025"),
            ("Length, s", ".0f", measures and measures.length / ACTION_RATE),
            ("Out of", "d", inputs.denominators[task]),
            ("Best partial Q", ".2f", inputs.goals[task].most_partial_credit),
            ("Base, m", ".1f", measures and measures.base),
            ("Hands, m", ".1f", measures and measures.hands),
            ("Q in 2025", ".3f", inputs.mean_q.get(task)),
            ("Longest ÷ shortest", ".1f", lengths and longest_over_shortest(lengths)),
            ("Predicates", "folded", ", ".join(inputs.goals[task].predicates)),
            ("Instruction", "folded", str(entry.get("instruction") or inputs.instructions.get(task, ""))),
            ("Video", "link", entry.get("video")),
        ]
