"""The sections on what the benchmark contains: its corpus, robot, documents and goals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from demosmith.benchmark.composition.evidence import NEEDS, Evidence
from demosmith.benchmark.composition.parts import Section
from demosmith.benchmark.protocols import ACTION_RATE, PHYSICS_RATE, PROTOCOLS
from demosmith.errors import some_of
from demosmith.method_fit.rules import Profile, method_fit

VERY_SHORT = 40  # seconds
AGREES_WITHIN = 1  # seconds
RULES = "built in, from the evaluator"
# What the organisers' evaluation wrapper sets, for when the dataset's own info.json is absent.
OFFICIAL_LAYOUT: Mapping[str, Any] = {
    "fps": ACTION_RATE,
    "action_values": 23,
    "cameras": {"head": 720, "left wrist": 480, "right wrist": 480},
}


def corpus(evidence: Evidence) -> Section:
    section = Section("The corpus")
    e = evidence
    section.find(
        f"There are {len(e.tasks)} tasks: {len(e.carried)} carried over from 2025, and {len(e.new)} new.",
        *e.source("entries"),
        tasks=len(e.tasks),
        new=len(e.new),
    )
    if not section.lacks((e.measures, NEEDS["measures"])):
        seconds = {task: measures.length / ACTION_RATE for task, measures in e.measures.items()}
        groups = {
            name: [seconds[t] for t in tasks if t in seconds]
            for name, tasks in (("carried", e.carried), ("new", e.new))
        }
        means = {name: float(np.mean(own)) for name, own in groups.items() if own}
        median = float(np.median([measures.length for measures in e.measures.values()]))
        section.find(
            f"Over {len(seconds)} tasks, the median task's mean demonstration lasts {median / ACTION_RATE:.0f} s "
            f"({median:,.1f} steps). "
            f"On average {' and '.join(f'{name} tasks last {mean:.0f} s' for name, mean in means.items())}.",
            *e.source("measures"),
            median_steps=median,
            mean_seconds=means,
            seconds=groups,
        )
    if not section.lacks((e.demos, NEEDS["counts"])) and (frames := e.frames):
        demos = sum(e.demos.values())
        hours = frames / ACTION_RATE / 3600
        section.find(
            f"Its {demos:,} demonstrations have {frames / 1e6:,.1f} million frames, or {hours:,.0f} hours.",
            *e.source("lengths" if e.lengths else "measures"),
            demos=demos,
            frames=round(frames),
            hours=hours,
        )
    if not section.lacks((e.scenes, NEEDS["scenes"])):
        unseen = set(e.scenes.values()) - {e.scenes.get(task) for task in e.carried}
        hosted = sum(scene in unseen for scene in e.scenes.values())
        section.find(
            f"Of its {len(set(e.scenes.values()))} scenes {len(unseen)} are new, and those host {hosted} tasks.",
            *e.source("scenes"),
            new_scenes=len(unseen),
            tasks_in_new_scenes=hosted,
        )
    if not section.lacks((e.lengths, NEEDS["lengths"])):
        short = Counter(
            task for task, lengths in e.lengths.items() for length in lengths if length < VERY_SHORT * ACTION_RATE
        )
        spread = float(np.median([max(lengths) / max(min(lengths), 1) for lengths in e.lengths.values()]))
        section.find(
            f"In the median task the longest demonstration is {spread:.1f} times the shortest. {short.total()} "
            f"episodes last under {VERY_SHORT} s{f', in {some_of(short)}' if short else ''}.",
            *e.source("lengths"),
            median_spread=spread,
            very_short=dict(short),
        )
    if not section.lacks((e.skills, NEEDS["skills"])) and (skills := e.skills):
        broken = f" {skills.broken} empty or reversed ranges are left out." if skills.broken else ""
        section.find(
            f"The {skills.files:,} annotated episodes at hand have {skills.segments.total():,} segments of "
            f"{len(skills.segments)} skills.{broken}",
            *e.source("skills"),
            skills=dict(skills.segments),
        )
        rows = [
            (skill, skills.segments[skill], frames / skills.frames.total())
            for skill, frames in skills.frames.most_common()
        ]
        section.tabulate(
            "Skills", {"Skill": "text", "Segments": ",", "Share of the time": ".1%"}, rows, *e.source("skills")
        )
    return section


def robot(evidence: Evidence) -> Section:
    section = Section("Robot and scoring")
    e = evidence
    layout, origin = e.layout or OFFICIAL_LAYOUT, e.sources.get("layout", RULES)
    rows = [
        ("Rates", f"actions at {layout['fps']:g} Hz, over physics at {PHYSICS_RATE} Hz", origin),
        ("Cameras", ", ".join(f"{name} {side}²" for name, side in layout["cameras"].items()), origin),
        ("Action", f"{layout['action_values']} values", origin),
    ]
    if not section.lacks((e.robot, NEEDS["robot"])) and e.robot:
        described = {
            "Robot": e.robot["model"],
            "Control": ", ".join(f"{part} by {mode}" for part, mode in e.robot["modes"].items()),
            "Grasping": e.robot["grasping"],
        }
        rows += [(name, value, e.sources["robot"]) for name, value in described.items()]
    for year, rules in PROTOCOLS.items():
        cap = rules.step_cap
        rows += [
            (
                f"Protocol of {year}",
                f"{rules.tasks} tasks; the script divides by {rules.instances} instances; a rollout ends at {cap:g} "
                f"mean demonstrations; the time score is {cap / (cap - 1):g} − {1 / (cap - 1):g}/t",
                RULES,
            )
        ]
    rows += [
        (
            "Q",
            "1 on success; otherwise the best option's share of literals that were false at reset and are true at the "
            "end",
            RULES,
        ),
        ("Tiebreakers", "time, base distance and each hand's displacement, against the human's", RULES),
    ]
    section.tabulate("How a rollout is run and scored", {"What": "text", "Value": "text", "Source": "text"}, rows)
    if not section.lacks((e.measures, NEEDS["measures"])):
        timeouts = [measures.timeout for measures in e.measures.values()]
        section.find(
            f"Timeouts run from {min(timeouts):,} to {max(timeouts):,} steps.",
            *e.source("measures"),
            timeouts=[min(timeouts), max(timeouts)],
        )
        less = [task for task, measures in e.measures.items() if measures.hands < measures.base]
        section.find(
            f"Hand travel leaves out the base's motion: in {len(less)} tasks both hands together travel less than the "
            "base.",
            *e.source("measures"),
            hands_less_than_base=less,
        )
    return section


def fit(evidence: Evidence, profiles: Sequence[Profile]) -> Section:
    section = Section("Method fit")
    e = evidence
    layout = e.layout or OFFICIAL_LAYOUT
    section.lacks((e.demos, NEEDS["counts"]))
    table = method_fit(
        {
            "demos_per_task": float(np.median(list(e.demos.values()))) if e.demos else None,
            "episode_steps": float(np.median([measures.length for measures in e.measures.values()]))
            if e.measures
            else None,
            "action_values": layout["action_values"],
            "mixed_control": {"position", "velocity"} <= set(e.robot["modes"].values()) if e.robot else None,
            "image_side": max(layout["cameras"].values(), default=None),
            "skill_text": True if e.skills else None,
            "tasks": len(e.tasks),
            "frames": e.frames,
            "fps": layout["fps"],
        },
        profiles,
    )
    sources = [
        *e.source("entries", "measures", "robot", "skills"),
        e.sources.get("layout", RULES),
        "the method profiles",
    ]
    for name, about in table.methods.items():
        outside = [row.label.lower() for row in table.rows if row.verdicts[name].verdict == "outside"]
        beyond = (
            f"is outside what it has been shown to handle on {len(outside)} counts: {'; '.join(outside)}"
            if outside
            else "is outside its range on no known count"
        )
        section.find(f"{name}{f' ({about})' if about else ''} {beyond}.")
    rows = [(row.label, row.value, *row.verdicts.values()) for row in table.rows]
    section.tabulate(
        "The corpus against each method",
        {"Fact": "text", "Here": ",.0f", **dict.fromkeys(table.methods, "verdict")},
        rows,
        *sources,
    )
    return section


def documents(evidence: Evidence) -> Section:
    section = Section("Documents against files")
    e = evidence
    stated = {task: e.entries[task]["duration"] for task in e.measures if e.entries[task]["duration"]}
    if not section.lacks((e.measures, NEEDS["measures"])) and stated:
        true = {task: e.measures[task].length / ACTION_RATE for task in stated}
        errors = {task: stated[task] - true[task] for task in stated}
        carried, new = ([task for task in tasks if task in stated] for tasks in (e.carried, e.new))
        agreeing = [sum(abs(errors[task]) <= AGREES_WITHIN for task in tasks) for tasks in (carried, new)]
        sources = e.source("entries", "measures")
        section.find(
            f"The website's duration is within a second of the demonstrations' for {agreeing[0]} of {len(carried)} "
            f"carried tasks, and {agreeing[1]} of {len(new)} new ones.",
            *sources,
            agreeing=agreeing,
            durations=[(task, stated[task], true[task], task in e.new) for task in stated],
        )
        if new:
            shares = {task: abs(errors[task]) / true[task] for task in new}
            seconds = float(np.median([abs(errors[t]) for t in new]))
            share = float(np.median(list(shares.values())))
            worst = max(new, key=shares.__getitem__)
            over, under = (sum(sign * errors[task] > AGREES_WITHIN for task in new) for sign in (1, -1))
            section.find(
                f"Among the new tasks the median error is {seconds:.1f} s, or {share:.1%}: {over} are overstated and "
                f"{under} understated. The worst is {worst}, at {shares[worst]:.1%}.",
                *sources,
                median_error=seconds,
                median_error_share=share,
                overstated=over,
                understated=under,
                worst=[worst, shares[worst]],
            )
        rows = [
            (task, stated[task], true[task], errors[task] / true[task], e.measures[task].timeout)
            for task in sorted(stated, key=lambda t: -abs(errors[t]) / true[t])
        ]
        section.tabulate(
            "Stated and true duration",
            {"Task": "text", "Stated, s": ".0f", "True, s": ".1f", "Error": "+.1%", "Timeout, steps": ","},
            rows,
            *sources,
        )
    lacking = [task for task, entry in e.entries.items() if not entry.get("instruction")]
    found = sum(task in e.instructions for task in lacking)
    elsewhere = f" The dataset has one for {found} of them." if found else ""
    section.find(
        f"The website has no instruction for {len(lacking)} tasks.{elsewhere}",
        *e.source("entries", *["instructions"] * bool(found)),
        without_instruction=len(lacking),
        instructions_elsewhere=found,
    )
    section.lacks((found or not lacking, NEEDS["instructions"]))
    return section


def goals(evidence: Evidence) -> Section:
    section = Section("Goals")
    e = evidence
    sizes = list(e.denominators.values())
    sources = e.source("goals")
    single = [task for task, goal in e.goals.items() if goal.denominator == 1]
    section.find(
        f"Q is out of {np.median(sizes):g} literals in the median task, and out of {max(sizes)} at most. {len(single)} "
        "tasks are all or nothing.",
        *sources,
        median_denominator=float(np.median(sizes)),
        largest_denominator=max(sizes),
        all_or_nothing=single,
        denominators=e.denominators,
    )
    quantified = sum(goal.quantifiers > 0 for goal in e.goals.values())
    widest = max(e.goals, key=lambda task: e.goals[task].options)
    section.find(
        f"{quantified} goals have quantifiers, and {widest} can be met in {e.goals[widest].options:,} ways.",
        *sources,
        quantified=quantified,
    )
    given = [task for task, goal in e.goals.items() if goal.true_at_start]
    barren = [task for task in given if e.goals[task].earnable <= 1]
    section.find(
        f"In {len(given)} tasks some literals already hold at the start, as far as :init tells. They count in the "
        "denominator and earn nothing"
        f"{f', which leaves one literal to earn in {some_of(barren)}' if barren else ''}.",
        *sources,
        with_literals_true_at_start=given,
    )
    for task, goal in e.goals.items():
        if goal.formula:
            implied = f" The 2025 rollouts imply {e.denominators_2025[task]}." if task in e.denominators_2025 else ""
            section.find(
                f"{task} depends on the scene: {goal.formula}.{implied}", *sources, *e.source("results") * bool(implied)
            )
        for ignored in goal.ignored:
            section.find(f"{task} has a condition outside its goal, which the evaluator ignores: {ignored}.", *sources)
    if not section.lacks((e.has_goals_2025, NEEDS["goals_2025"])):
        changed = {
            task: (old.sizes, e.goals[task].sizes)
            for task, old in e.goals_2025.items()
            if old.sizes != e.goals[task].sizes
        }
        for task, (old, new) in changed.items():
            section.find(
                f"{task} was out of {some_of(old)} in 2025, and is out of {some_of(new)} now.",
                *e.source("goals_2025", "goals"),
            )
    used = Counter(predicate for goal in e.goals.values() for predicate in goal.predicates)
    section.figures["predicates"] = dict(used.most_common())
    rows = [(task, e.goals[task].predicates[0], e.goals[task].written) for task in single]
    section.tabulate(
        "All-or-nothing tasks", {"Task": "text", "Predicate": "text", "Written conditions": "d"}, rows, *sources
    )
    return section
