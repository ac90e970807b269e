"""The sections on the demonstrations, the robot, and the methods that suit them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from demosmith.benchmark.composition.demos import SkillCounts
from demosmith.benchmark.composition.inputs import BUILT_IN, StudyInputs
from demosmith.benchmark.composition.sections import SectionBuilder
from demosmith.benchmark.protocols import ACTION_RATE, PHYSICS_RATE, PROTOCOLS
from demosmith.errors import some_of
from demosmith.method_fit.rules import Facts, method_fit

VERY_SHORT_SECONDS = 40


def describe_corpus(section: SectionBuilder, inputs: StudyInputs) -> None:
    tasks = len(inputs.entries)
    new = len(inputs.new_tasks)
    section.cite("entries")
    section.add_finding(f"There are {tasks} tasks: {tasks - new} carried over from 2025, and {new} new.")
    section.add_figures(tasks=tasks, new=new)
    if section.require("measures"):
        _mean_lengths(section, inputs)
    if section.require("demo_counts") and inputs.frames:
        _totals(section, inputs)
    if section.require("scenes"):
        _scenes(section, inputs)
    if section.require("lengths"):
        _episode_lengths(section, inputs)
    if section.require("skills") and inputs.skills:
        _skills(section, inputs.skills)


def longest_over_shortest(lengths: Sequence[int]) -> float:
    return max(lengths) / max(min(lengths), 1)


def _mean_lengths(section: SectionBuilder, inputs: StudyInputs) -> None:
    seconds = {
        group: [inputs.measures[task].length / ACTION_RATE for task in tasks if task in inputs.measures]
        for group, tasks in (("carried", inputs.carried_tasks), ("new", inputs.new_tasks))
    }
    means = {group: float(np.mean(values)) for group, values in seconds.items() if values}
    averages = " and ".join(f"{group} tasks last {mean:.0f} s" for group, mean in means.items())
    median = _median_steps(inputs)
    section.cite("measures")
    section.add_finding(
        f"Over {len(inputs.measures)} tasks, the median task's mean demonstration lasts {median / ACTION_RATE:.0f} s "
        f"({median:,.1f} steps). On average {averages}."
    )
    section.add_figures(median_steps=median, mean_seconds=means, seconds=seconds)


def _median_steps(inputs: StudyInputs) -> float:
    return float(np.median([measures.length for measures in inputs.measures.values()]))


def _totals(section: SectionBuilder, inputs: StudyInputs) -> None:
    demos = sum(inputs.demo_counts.values())
    millions = inputs.frames / 1e6
    hours = inputs.frames / ACTION_RATE / 3600
    section.cite("lengths" if inputs.lengths else "measures")
    section.add_finding(f"Its {demos:,} demonstrations have {millions:,.1f} million frames, or {hours:,.0f} hours.")
    section.add_figures(demos=demos, frames=round(inputs.frames), hours=hours)


def _scenes(section: SectionBuilder, inputs: StudyInputs) -> None:
    scenes = set(inputs.scenes.values())
    new = scenes - {inputs.scenes.get(task) for task in inputs.carried_tasks}
    hosted = sum(scene in new for scene in inputs.scenes.values())
    section.cite("scenes")
    section.add_finding(f"Of its {len(scenes)} scenes {len(new)} are new, and those host {hosted} tasks.")
    section.add_figures(new_scenes=len(new), tasks_in_new_scenes=hosted)


def _episode_lengths(section: SectionBuilder, inputs: StudyInputs) -> None:
    limit = VERY_SHORT_SECONDS * ACTION_RATE
    short = Counter(task for task, lengths in inputs.lengths.items() for length in lengths if length < limit)
    spread = float(np.median([longest_over_shortest(lengths) for lengths in inputs.lengths.values()]))
    where = f", in {some_of(short)}" if short else ""
    section.cite("lengths")
    section.add_finding(
        f"In the median task the longest demonstration is {spread:.1f} times the shortest. "
        f"{short.total()} episodes last under {VERY_SHORT_SECONDS} s{where}."
    )
    section.add_figures(median_spread=spread, very_short=dict(short))


def _skills(section: SectionBuilder, skills: SkillCounts) -> None:
    broken = f" {skills.broken} empty or reversed ranges are left out." if skills.broken else ""
    section.cite("skills")
    section.add_finding(
        f"The {skills.files:,} annotated episodes at hand have {skills.segments.total():,} segments of "
        f"{len(skills.segments)} skills.{broken}"
    )
    section.add_figures(skills=dict(skills.segments))
    total = skills.frames.total()
    rows = [(skill, skills.segments[skill], frames / total) for skill, frames in skills.frames.most_common()]
    section.add_table("Skills", {"Skill": "text", "Segments": ",", "Share of the time": ".1%"}, rows)


def describe_robot(section: SectionBuilder, inputs: StudyInputs) -> None:
    section.require("robot")
    columns = {"What": "text", "Value": "text", "Source": "text"}
    section.add_table("How a rollout is run and scored", columns, [*_robot_rows(inputs), *_scoring_rows()])
    if not section.require("measures"):
        return
    timeouts = [measures.timeout for measures in inputs.measures.values()]
    mobile = [task for task, measures in inputs.measures.items() if measures.hands < measures.base]
    section.cite("measures")
    section.add_finding(f"Timeouts run from {min(timeouts):,} to {max(timeouts):,} steps.")
    section.add_finding(
        "Hand travel leaves out the base's motion: "
        f"in {len(mobile)} tasks both hands together travel less than the base."
    )
    section.add_figures(timeouts=[min(timeouts), max(timeouts)], hands_less_than_base=mobile)


def _robot_rows(inputs: StudyInputs) -> Iterator[tuple[str, str, str]]:
    source = inputs.sources["layout"]
    yield "Rates", f"actions at {inputs.layout.fps:g} Hz, over physics at {PHYSICS_RATE} Hz", source
    yield "Cameras", ", ".join(f"{name} {side}²" for name, side in inputs.layout.cameras.items()), source
    yield "Action", f"{inputs.layout.action_values} values", source
    if inputs.robot:
        source = inputs.sources["robot"]
        yield "Robot", inputs.robot["model"], source
        yield "Control", ", ".join(f"{part} by {mode}" for part, mode in inputs.robot["modes"].items()), source
        yield "Grasping", inputs.robot["grasping"], source


def _scoring_rows() -> Iterator[tuple[str, str, str]]:
    for year, protocol in PROTOCOLS.items():
        cap = protocol.step_cap
        rules = (
            f"{protocol.tasks} tasks; the script divides by {protocol.instances} instances; a rollout ends at {cap:g} "
            f"mean demonstrations; the time score is {cap / (cap - 1):g} − {1 / (cap - 1):g}/t"
        )
        yield f"Protocol of {year}", rules, BUILT_IN
    q = "1 on success; otherwise the best option's share of literals that were false at reset and are true at the end"
    yield "Q", q, BUILT_IN
    yield "Tiebreakers", "time, base distance and each hand's displacement, against the human's", BUILT_IN


def describe_method_fit(section: SectionBuilder, inputs: StudyInputs) -> None:
    section.require("demo_counts")
    fit = method_fit(_corpus_facts(inputs), inputs.profiles)
    for name, about in fit.methods.items():
        method = f"{name} ({about})" if about else name
        outside = [row.label.lower() for row in fit.rows if row.verdicts[name].verdict == "outside"]
        counts = f"what it has been shown to handle on {len(outside)} counts: {'; '.join(outside)}"
        section.add_finding(f"{method} is outside {counts if outside else 'its range on no known count'}.")
    columns = {"Fact": "text", "Here": ",.0f", **dict.fromkeys(fit.methods, "verdict")}
    rows = [(row.label, row.value, *row.verdicts.values()) for row in fit.rows]
    section.cite("entries", "measures", "robot", "skills", "layout", "profiles")
    section.add_table("The corpus against each method", columns, rows)


def _corpus_facts(inputs: StudyInputs) -> Facts:
    return {
        "demos_per_task": float(np.median(list(inputs.demo_counts.values()))) if inputs.demo_counts else None,
        "episode_steps": _median_steps(inputs) if inputs.measures else None,
        "action_values": inputs.layout.action_values,
        "mixed_control": {"position", "velocity"} <= set(inputs.robot["modes"].values()) if inputs.robot else None,
        "image_side": max(inputs.layout.cameras.values(), default=None),
        "skill_text": True if inputs.skills else None,
        "tasks": len(inputs.entries),
        "frames": inputs.frames or None,
        "fps": inputs.layout.fps,
    }
