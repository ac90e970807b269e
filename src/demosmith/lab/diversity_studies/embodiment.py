"""Must pre-training see many robots, the target among them, or will one other robot do?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.cells import Cell, Results
from demosmith.lab.datasets import CHUNK
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.rdt import UnifiedExamples, UnifiedPolicy
from demosmith.lab.tabletop.arms import ELBOW, GANTRY, POLAR, SCARA, WRISTED, Design
from demosmith.lab.tabletop.chores import HELD_OUT, PRETRAINING, Chore
from demosmith.lab.tabletop.scenes import Scene, Setup
from demosmith.lab.tabletop.table import HAND, OPENING, Table, demonstrate, roll_out, scene_inputs
from demosmith.lab.unified import UnifiedSpace
from demosmith.motion.channels import Kind, Part

SEEDS = 4
TARGET = ELBOW
SOURCES = {"many robots": (ELBOW, SCARA, POLAR, GANTRY), "one robot": (WRISTED,), "no pre-training": ()}
DEMOS = (3, 8, 24)
FRAMES_APART = 2
# What counts as 1 in a slot: metres or radians from the present position, and the same a second.
_UNITS = {
    (Part.ARM, Kind.POSITION): 0.1,
    (Part.ARM, Kind.VELOCITY): 0.2,
    (Part.END_EFFECTOR, Kind.POSITION): 0.04,
    (Part.END_EFFECTOR, Kind.VELOCITY): 0.08,
}


@dataclass(frozen=True)
class Scale:
    episodes: int = 320
    pretraining: int = 3000
    tuning: tuple[int, ...] = (100, 300, 1000)
    rollouts: int = 20


QUICK = Scale(16, 100, (10, 20, 40), 2)


class _Codec:
    """Between a robot's own values and the unified vector. Positions are learnt relative to the present ones."""

    def __init__(self, design: Design) -> None:
        self.actions = UnifiedSpace.of(design.action)
        self._states = UnifiedSpace.of(design.state)
        self._units = np.array([_UNITS.get((channel.part, channel.kind), 1) for channel in design.action])
        self._positions = np.array([channel.kind is Kind.POSITION for channel in design.action])

    def states(self, seen: Floats, joints: Floats) -> Floats:
        return self._states.padded(np.hstack([joints, seen[:, HAND], seen[:, OPENING]], dtype=np.float32))

    def encoded(self, chunks: Floats, states: Floats) -> Floats:
        return self.actions.padded(((chunks - self._anchors(states)) / self._units).astype(np.float32))

    def decoded(self, vectors: Floats, states: Floats) -> Floats:
        return self.actions.own(vectors) * self._units + self._anchors(states)

    def _anchors(self, states: Floats) -> Floats:
        return (self.actions.own(states) * self._positions)[:, None]


@dataclass(frozen=True)
class RobotTrial:
    seed: int
    scale: Scale
    source: str

    def run(self) -> dict[str, Any]:
        """The score after each fine-tuning: every data size at the most updates, and the middle one at fewer."""
        scale = self.scale
        designs = SOURCES[self.source]
        scene = Scene.draw(self._rng(0))
        rng = self._rng(1)
        starts = [Setup.draw(chore, scene, rng) for chore in HELD_OUT for _ in range(scale.rollouts)]
        policy = UnifiedPolicy(scene_inputs(Table(starts).observe()).shape[1], self.seed)
        if designs:
            setups = [
                Setup.draw(PRETRAINING[rng.integers(len(PRETRAINING))], Scene.draw(rng), rng)
                for _ in range(scale.episodes)
            ]
            shares = [(design, setups[at :: len(designs)]) for at, design in enumerate(designs)]
            policy = policy.trained(self._examples(shares, 2), scale.pretraining)
        tunings = [(demos, scale.tuning[-1]) for demos in DEMOS] + [
            (DEMOS[1], updates) for updates in scale.tuning[:-1]
        ]
        scores = {}
        for demos, updates in tunings:
            shares = [(TARGET, self._setups(chore, scene, demos)) for chore in HELD_OUT]
            scores[f"{demos} {updates}"] = _score(policy.trained(self._examples(shares, 3), updates), starts)
        return scores

    def _setups(self, chore: Chore, scene: Scene, count: int) -> list[Setup]:
        rng = self._rng(4, HELD_OUT.index(chore))
        return [Setup.draw(chore, scene, rng) for _ in range(count)]

    def _examples(self, shares: Sequence[tuple[Design, Sequence[Setup]]], purpose: int) -> UnifiedExamples:
        parts = []
        for place, (design, setups) in enumerate(shares):
            codec = _Codec(design)
            for take in demonstrate(setups, (self.seed, purpose, place), design):
                frames = np.arange(0, len(take.actions), FRAMES_APART)
                seen = take.observations[frames]
                chunks = take.actions[np.minimum(frames[:, None] + np.arange(CHUNK), frames[-1])]
                states = codec.states(seen, take.joints[frames])
                parts.append(
                    (
                        scene_inputs(seen),
                        states,
                        codec.encoded(chunks, states),
                        np.tile(codec.actions.mask, (len(frames), 1)),
                    )
                )
        return UnifiedExamples(*map(np.concatenate, zip(*parts, strict=True)))

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, *purpose))


def _score(policy: UnifiedPolicy, starts: Sequence[Setup]) -> float:
    codec = _Codec(TARGET)

    def chunks(table: Table) -> Floats:
        states = codec.states(seen := table.observe(), table.arms.joints)
        return codec.decoded(policy.chunks(scene_inputs(seen), states, codec.actions.mask), states)

    return roll_out(Table(starts, TARGET), chunks)


def groups(seeds: Sequence[int], quick: bool) -> list[list[Cell]]:
    return [[RobotTrial(seed, QUICK if quick else Scale(), source)] for source in SOURCES for seed in seeds]


def report(seeds: Sequence[int], quick: bool, results: Results) -> StudyReport:
    scale = QUICK if quick else Scale()

    def scores(source: str, demos: int, updates: int) -> list[float]:
        return [results[RobotTrial(seed, scale, source)][f"{demos} {updates}"] for seed in seeds]

    by_data = panel(
        f"By data, after {scale.tuning[-1]} updates",
        "demonstrations a task",
        "The many-robot model led at 125 demonstrations a task. The one-robot model drew level at 250, and led beyond.",
        {(source, str(demos)): scores(source, demos, scale.tuning[-1]) for source in SOURCES for demos in DEMOS},
    )
    by_updates = panel(
        f"By training, on {DEMOS[1]} demonstrations a task",
        "updates",
        "The many-robot model led early in training, and the one-robot model later.",
        {(source, str(updates)): scores(source, DEMOS[1], updates) for source in SOURCES for updates in scale.tuning},
    )
    robots = [
        {
            "pre-training": source,
            "robot": d.name + " (the target)" * (d is TARGET),
            "joints": len(d.chain),
            "action": f"{d.part} {d.kind}".replace("_", " "),
        }
        for source, designs in SOURCES.items()
        for d in designs
    ]
    differences = (
        "The robots are light MuJoCo arms with no wrist orientation, on the simulated tabletop, with simulated "
        "operators.",
        "The policy is a two-layer flow transformer on state, with chunks of 16. RDT has a billion parameters "
        "and cameras.",
        f"Both pre-training sets have the same {scale.episodes} set-ups. In the paper they differ in size and "
        f"in content.",
        "Positions are learnt relative to the present ones, and each kind of slot has a fixed scale.",
    )
    return StudyReport(
        "embodiment",
        "Must pre-training see many robots?",
        seeds,
        differences,
        [by_data, by_updates],
        {"The robots": robots},
        {},
    )
