"""Must pre-training see many robots, the target among them, or will one other robot do?"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.cells import CellRunner
from demosmith.lab.datasets import chunks_at
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.rdt import UnifiedPolicy
from demosmith.lab.tabletop.arms import ELBOW, GANTRY, POLAR, SCARA, WRISTED, ArmSpec
from demosmith.lab.tabletop.scenes import Scene, Setup
from demosmith.lab.tabletop.simulator import HAND, OPENING, TabletopSim, demonstrate, policy_inputs
from demosmith.lab.tabletop.tasks import HELD_OUT, PRETRAINING
from demosmith.lab.unified import WIDTH, UnifiedSpace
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
class EmbodimentSize:
    episodes: int = 320
    pretraining_updates: int = 3000
    tuning_updates: tuple[int, ...] = (100, 300, 1000)
    rollouts: int = 20


QUICK = EmbodimentSize(16, 100, (10, 20, 40), 2)


class _UnifiedCodec:
    """Converts a robot's values to and from the unified vector. Positions are relative to the current ones."""

    def __init__(self, arm: ArmSpec) -> None:
        self.actions = UnifiedSpace.of(arm.action)
        self._states = UnifiedSpace.of(arm.state)
        self._units = np.array([_UNITS.get((channel.part, channel.kind), 1) for channel in arm.action])
        self._positions = np.array([channel.kind is Kind.POSITION for channel in arm.action])

    def states(self, observations: Floats, joints: Floats) -> Floats:
        return self._states.padded(
            np.hstack([joints, observations[:, HAND], observations[:, OPENING]], dtype=np.float32)
        )

    def encoded(self, chunks: Floats, states: Floats) -> Floats:
        return self.actions.padded(((chunks - self._offsets(states)) / self._units).astype(np.float32))

    def decoded(self, vectors: Floats, states: Floats) -> Floats:
        return self.actions.unpadded(vectors) * self._units + self._offsets(states)

    def _offsets(self, states: Floats) -> Floats:
        return (self.actions.unpadded(states) * self._positions)[:, None]


@dataclass(frozen=True)
class RobotTrial:
    seed: int
    size: EmbodimentSize
    source: str

    def run(self) -> dict[str, Any]:
        """The score after each fine-tuning: every data size at the most updates, and the middle one at fewer."""
        size = self.size
        scene = Scene.draw(np.random.default_rng((self.seed, 0)))
        rng = np.random.default_rng((self.seed, 1))
        starts = [Setup.draw(task, scene, rng) for task in HELD_OUT for _ in range(size.rollouts)]
        policy = UnifiedPolicy(policy_inputs(TabletopSim(starts).observe()).shape[1] + WIDTH, self.seed)
        if arms := SOURCES[self.source]:
            tasks = (PRETRAINING[rng.integers(len(PRETRAINING))] for _ in range(size.episodes))
            setups = [Setup.draw(task, Scene.draw(rng), rng) for task in tasks]
            recordings = [(arm, setups[index :: len(arms)]) for index, arm in enumerate(arms)]
            policy.fit(*_samples(recordings, (self.seed, 2)), updates=size.pretraining_updates)
        *fewer_updates, most_updates = size.tuning_updates
        tunings = [(demos, most_updates) for demos in DEMOS] + [(DEMOS[1], updates) for updates in fewer_updates]
        scores = {}
        for demos, updates in tunings:
            recordings = []
            for index, task in enumerate(HELD_OUT):
                rng = np.random.default_rng((self.seed, 4, index))
                recordings.append((TARGET, [Setup.draw(task, scene, rng) for _ in range(demos)]))
            tuned = copy.deepcopy(policy).fit(*_samples(recordings, (self.seed, 3)), updates=updates)
            scores[f"{demos} {updates}"] = _score(tuned, starts)
        return scores


def _samples(recordings: Sequence[tuple[ArmSpec, Sequence[Setup]]], seed: tuple[int, ...]) -> list[Any]:
    """Record each arm in its set-ups, and return the policy's inputs, chunks and masks."""
    parts = []
    for index, (arm, setups) in enumerate(recordings):
        codec = _UnifiedCodec(arm)
        for demo in demonstrate(setups, (*seed, index), arm):
            frames = np.arange(0, len(demo.actions), FRAMES_APART)
            states = codec.states(demo.observations[frames], demo.joints[frames])
            inputs = np.hstack([policy_inputs(demo.observations[frames]), states])
            chunks = codec.encoded(chunks_at(demo.actions[: frames[-1] + 1], frames), states)
            parts.append((inputs, chunks, np.tile(codec.actions.mask, (len(frames), 1))))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _score(policy: UnifiedPolicy, starts: Sequence[Setup]) -> float:
    codec = _UnifiedCodec(TARGET)
    sim = TabletopSim(starts, TARGET)

    def predict(observations: Floats) -> Floats:
        states = codec.states(observations, sim.arms.joints)
        inputs = np.hstack([policy_inputs(observations), states])
        return codec.decoded(policy.predict(inputs, codec.actions.mask), states)

    return sim.roll_out(predict)


def study(seeds: Sequence[int], quick: bool, run: CellRunner) -> StudyReport:
    size = QUICK if quick else EmbodimentSize()
    results = run([[RobotTrial(seed, size, source)] for source in SOURCES for seed in seeds])

    def scores(source: str, demos: int, updates: int) -> list[float]:
        return [results[RobotTrial(seed, size, source)][f"{demos} {updates}"] for seed in seeds]

    by_data = panel(
        f"By data, after {size.tuning_updates[-1]} updates",
        "demonstrations a task",
        "The many-robot model led at 125 demonstrations a task. The one-robot model drew level at 250, and led beyond.",
        {(source, demos): scores(source, demos, size.tuning_updates[-1]) for source in SOURCES for demos in DEMOS},
    )
    by_updates = panel(
        f"By training, on {DEMOS[1]} demonstrations a task",
        "updates",
        "The many-robot model led early in training, and the one-robot model later.",
        {(source, updates): scores(source, DEMOS[1], updates) for source in SOURCES for updates in size.tuning_updates},
    )
    robots = [
        {
            "pre-training": source,
            "robot": arm.name + " (the target)" * (arm is TARGET),
            "joints": len(arm.chain),
            "action": f"{arm.part} {arm.kind}".replace("_", " "),
        }
        for source, arms in SOURCES.items()
        for arm in arms
    ]
    differences = (
        "The robots are light MuJoCo arms with no wrist orientation, on the simulated tabletop, with simulated "
        "operators.",
        "The policy is a two-layer flow transformer on state, with chunks of 16. RDT has a billion parameters "
        "and cameras.",
        f"Both pre-training sets have the same {size.episodes} set-ups. In the paper they differ in size and "
        f"in content.",
        "Positions are learnt relative to the present ones, and each kind of slot has a fixed scale.",
    )
    question = "Must pre-training see many robots?"
    return StudyReport("embodiment", question, seeds, differences, [by_data, by_updates], {"The robots": robots}, {})
