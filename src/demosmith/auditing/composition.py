"""What a corpus holds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.auditing.result import EpisodeFacts
from demosmith.corpus import Corpus
from demosmith.corpus.catalog import Coded
from demosmith.corpus.labels import Skills
from demosmith.method_fit.rules import MethodFit, Profile, method_fit
from demosmith.motion.channels import Channels, Kind, Part

MAX_LISTED = 1000
# An episode is very short below this share of its task's median, or below this many seconds.
SHORT_SHARE = 0.3
SHORT_SECONDS = 0.5


@dataclass(frozen=True)
class Share:
    """One task, scene or operator. Lengths are in seconds, and `variation` is their deviation ÷ their mean."""

    name: str
    episodes: int
    hours: float
    median: float
    shortest: float
    longest: float
    variation: float


@dataclass(frozen=True)
class Breakdown:
    """`effective` is exp(entropy): how many equally large ones would be as diverse. The `largest` are listed."""

    count: int
    effective: float
    labelled: float
    largest: Sequence[Share]


@dataclass(frozen=True)
class SkillShare:
    name: str
    episodes: int
    hours: float | None


@dataclass(frozen=True)
class MotionFigures:
    """Of the `episodes` measured. Travel is an episode's median. `pace_variation` is that of speeds within a task."""

    episodes: int
    idle_share: float
    pace_variation: float | None
    hand_travel: float | None
    base_travel: float | None


@dataclass(frozen=True)
class Composition:
    formats: Sequence[str]
    robots: Mapping[str, int]
    fps: float
    hours: float
    cameras: Sequence[Mapping[str, Any]]
    action: Sequence[Mapping[str, str]]
    state_values: int
    tasks: Breakdown
    scenes: Breakdown
    scenes_from: str
    operators: Breakdown
    skills: Sequence[SkillShare]
    skills_labelled: float
    words_a_task: float
    motion: MotionFigures | None
    fit: MethodFit


def composition_of(
    corpus: Corpus, facts: EpisodeFacts, channels: Channels | None, profiles: Sequence[Profile]
) -> Composition:
    labels = facts.labels
    seconds = facts.lengths / corpus.fps
    tasks = _breakdown(labels.tasks, seconds)
    shapes = {camera.name: list(corpus.meta.features[camera.name].get("shape") or ()) for camera in corpus.cameras}
    kinds = {c.kind for c in channels.action if c.active and c.part is not Part.HAND} if channels else set()
    robots: Counter[str] = Counter()
    for part in corpus.parts:
        robots[part.robot or "not stated"] += len(part.meta.episodes)
    fit = {
        "demos_per_task": float(np.median(np.unique(labels.tasks.codes, return_counts=True)[1])),
        "episode_steps": float(np.median(facts.lengths)),
        "action_values": len(corpus.action.names),
        "mixed_control": {Kind.POSITION, Kind.VELOCITY} <= kinds if channels else None,
        "image_side": max((side for shape in shapes.values() for side in shape), default=None),
        "skill_text": bool(labels.skills.names),
        "tasks": tasks.count,
        "frames": int(facts.lengths.sum()),
        "fps": corpus.fps,
    }
    return Composition(
        formats=list(dict.fromkeys(part.meta.version for part in corpus.parts)),
        robots=dict(robots),
        fps=corpus.fps,
        hours=float(seconds.sum() / 3600),
        cameras=[
            {"name": c.name, "shape": shapes[c.name], "depth": c.depth, "present": c.present} for c in corpus.cameras
        ],
        action=[{"name": c.name, "kind": c.kind.value, "part": c.part.value} for c in channels.action]
        if channels
        else [{"name": name} for name in corpus.action.names],
        state_values=len(corpus.state.names),
        tasks=tasks,
        scenes=_breakdown(labels.scenes, seconds),
        scenes_from=labels.scenes_from,
        operators=_breakdown(labels.operators, seconds),
        skills=_skills(labels.skills, corpus.fps),
        skills_labelled=len(np.unique(labels.skills.rows)) / len(seconds),
        words_a_task=float(np.median([len(name.split()) for name in labels.tasks.names] or 0)),
        motion=_motion(facts) if facts.movements else None,
        fit=method_fit(fit, profiles),
    )


def short_episodes(facts: EpisodeFacts, fps: float) -> Iterator[Symptom]:
    for rows in _members(facts.labels.tasks.codes):
        median = np.median(facts.lengths[rows])
        for row in rows[facts.lengths[rows] < max(SHORT_SHARE * median, SHORT_SECONDS * fps)]:
            measured = f"it has {facts.lengths[row]} frames, and its task's median is {median:g}"
            yield Symptom(Fault.SHORT_EPISODE, measured, int(facts.indices[row]))


def _members(codes: Ints) -> list[Ints]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _breakdown(coded: Coded, seconds: Floats) -> Breakdown:
    groups = sorted((rows for rows in _members(coded.codes) if coded.codes[rows[0]] >= 0), key=len, reverse=True)
    largest = [
        Share(
            coded.name(rows[0]),
            len(rows),
            *map(float, (own.sum() / 3600, np.median(own), own.min(), own.max(), own.std() / (own.mean() or 1))),
        )
        for rows in groups[:MAX_LISTED]
        for own in [seconds[rows]]
    ]
    return Breakdown(len(groups), coded.effective_count(), float(np.mean(coded.codes >= 0)), largest)


def _skills(skills: Skills, fps: float) -> list[SkillShare]:
    count = len(skills.names)
    episodes = np.bincount(np.unique(skills.rows * count + skills.codes) % max(count, 1), minlength=count)
    hours = np.bincount(skills.codes, np.nan_to_num(skills.frames), count) / fps / 3600
    order = np.argsort(-episodes, kind="stable")[:MAX_LISTED].tolist()
    return [SkillShare(skills.names[code], int(episodes[code]), float(hours[code]) or None) for code in order]


def _motion(facts: EpisodeFacts) -> MotionFigures:
    movements = facts.movements.values()
    speeds = list(facts.relative_speeds().values())
    lengths = facts.lengths[np.searchsorted(facts.indices, list(facts.movements))]

    def median(travels: Sequence[float | None]) -> float | None:
        return None if travels[0] is None else float(np.median(np.array(travels, float)))

    return MotionFigures(
        len(movements),
        float(np.average([movement.idle_share for movement in movements], weights=lengths)),
        float(np.std(speeds) / np.mean(speeds)) if speeds else None,
        median([movement.hand_travel for movement in movements]),
        median([movement.base_travel for movement in movements]),
    )
