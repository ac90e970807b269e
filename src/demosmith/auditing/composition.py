"""What a corpus holds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.facts import EpisodeFacts, rows_by_code
from demosmith.corpus import Categorical, Corpus
from demosmith.corpus.labels import Skills
from demosmith.method_fit.rules import Facts, MethodFit, Profile, method_fit
from demosmith.motion.channels import Channels, Kind, Part

MAX_LISTED = 1000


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
    """`effective` is exp(entropy): how many equally large ones would be as diverse. Only the `largest` are listed."""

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
    """Travel is the median over the measured `episodes`. `pace_variation` is std ÷ mean of their relative speeds."""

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
    shapes = {camera.name: list(corpus.meta.features[camera.name].get("shape") or ()) for camera in corpus.cameras}
    cameras = [
        {"name": c.name, "shape": shapes[c.name], "depth": c.depth, "present": c.present} for c in corpus.cameras
    ]
    action = [{"name": name} for name in corpus.action.names]
    if channels:
        action = [{"name": c.name, "kind": c.kind.value, "part": c.part.value} for c in channels.action]
    robots: Counter[str] = Counter()
    for part in corpus.parts:
        robots[part.robot or "not stated"] += len(part.meta.episodes)
    return Composition(
        formats=list(dict.fromkeys(part.meta.version for part in corpus.parts)),
        robots=dict(robots),
        fps=corpus.fps,
        hours=float(seconds.sum() / 3600),
        cameras=cameras,
        action=action,
        state_values=len(corpus.state.names),
        tasks=_breakdown(labels.tasks, seconds),
        scenes=_breakdown(labels.scenes, seconds),
        scenes_from=labels.scenes_from,
        operators=_breakdown(labels.operators, seconds),
        skills=_skills(labels.skills, corpus.fps),
        skills_labelled=len(np.unique(labels.skills.rows)) / len(seconds),
        words_a_task=float(np.median([len(name.split()) for name in labels.tasks.names] or 0)),
        motion=_motion(facts) if facts.movements else None,
        fit=method_fit(_fit_facts(corpus, facts, channels, cameras), profiles),
    )


def _fit_facts(corpus: Corpus, facts: EpisodeFacts, channels: Channels | None, cameras: Sequence[Any]) -> Facts:
    kinds = {c.kind for c in channels.action if c.active and c.part is not Part.HAND} if channels else set()
    tasks, demos = np.unique(facts.labels.tasks.codes, return_counts=True)
    return {
        "demos_per_task": float(np.median(demos)),
        "episode_steps": float(np.median(facts.lengths)),
        "action_values": len(corpus.action.names),
        "mixed_control": {Kind.POSITION, Kind.VELOCITY} <= kinds if channels else None,
        "image_side": max((side for camera in cameras for side in camera["shape"]), default=None),
        "skill_text": bool(facts.labels.skills.names),
        "tasks": int(np.sum(tasks >= 0)),
        "frames": int(facts.lengths.sum()),
        "fps": corpus.fps,
    }


def _breakdown(coded: Categorical, seconds: Floats) -> Breakdown:
    groups = sorted((rows for rows in rows_by_code(coded.codes) if coded.codes[rows[0]] >= 0), key=len, reverse=True)
    largest = [_share(coded.name(rows[0]), seconds[rows]) for rows in groups[:MAX_LISTED]]
    return Breakdown(len(groups), coded.effective_count(), float(np.mean(coded.codes >= 0)), largest)


def _share(name: str, seconds: Floats) -> Share:
    variation = seconds.std() / (seconds.mean() or 1)
    figures = seconds.sum() / 3600, np.median(seconds), seconds.min(), seconds.max(), variation
    return Share(name, len(seconds), *map(float, figures))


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
