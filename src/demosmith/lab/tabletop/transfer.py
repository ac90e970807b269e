"""Record a corpus on the tabletop, pre-train on a subset of it, fine-tune, and evaluate."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import demosmith
from demosmith.files.tables import csv_text
from demosmith.lab.datasets import Samples, debiased_samples, recorded_samples, write_dataset
from demosmith.lab.policies import MlpPolicy
from demosmith.lab.tabletop.scenes import DISTRACTORS, Scene, Setup
from demosmith.lab.tabletop.simulator import STATE_NAMES, TabletopDemo, TabletopSim, demonstrate, policy_inputs
from demosmith.lab.tabletop.tasks import HELD_OUT, PRETRAINING, TARGET_SKILLS

SCENES = 40
SCENES_PER_TASK = 5
FINE_TUNING_LR = 1e-3
CONDITIONS = ("in domain", "new objects and surroundings", "distractors")


@dataclass(frozen=True)
class TransferSize:
    demos_per_scene: int = 10  # of each task
    subset_fraction: float = 0.1
    pretraining_updates: int = 2500
    tuning_updates: int = 400
    rollouts: int = 25  # for each held-out task and condition


QUICK = TransferSize(demos_per_scene=1, subset_fraction=0.5, pretraining_updates=200, tuning_updates=30, rollouts=3)


class TransferBenchmark:
    """The scenes, demonstrations and initial states of one seed."""

    def __init__(self, seed: int, size: TransferSize) -> None:
        self._seed = seed
        self._size = size
        self._scratch = TemporaryDirectory()
        self._target_scene = replace(Scene.draw(np.random.default_rng((seed, 0))), distractors=0)
        self._tuning_samples = lru_cache(self._record_tuning_samples)

    def pretrain(self, by: str, fraction: float, debiased: bool) -> tuple[MlpPolicy, dict[str, float]]:
        """Returns a policy that is trained on a subset of the corpus, and what that subset covers."""
        corpus, labels = self._corpus
        subset = demosmith.sample(
            corpus, by=by, fraction=fraction, labels=labels, skills=TARGET_SKILLS, seed=self._seed
        )
        coverage = {name: getattr(subset.subset, name) for name in ("episodes", "tasks", "scenes", "target_share")}
        samples = self._samples(corpus, subset.episodes, debiased)
        return MlpPolicy(samples, self._seed, normalise=False).fit(samples, self._size.pretraining_updates), coverage

    def scores(self, pretrained: MlpPolicy | None, demos: int, debiased: bool) -> dict[str, float]:
        """The score under each condition, after fine-tuning on `demos` demonstrations of each held-out task.

        A policy with no pre-training gets the updates of both stages on the fine-tuning set.
        """
        samples = self._tuning_samples(demos, debiased)
        if pretrained:
            policy = copy.deepcopy(pretrained).fit(samples, self._size.tuning_updates, FINE_TUNING_LR)
        else:
            updates = self._size.pretraining_updates + self._size.tuning_updates
            policy = MlpPolicy(samples, self._seed, normalise=False).fit(samples, updates)
        return {
            condition: TabletopSim(self._starts(condition)).roll_out(lambda state: policy.predict(policy_inputs(state)))
            for condition in CONDITIONS
        }

    @cached_property
    def _corpus(self) -> tuple[Path, Path]:
        rng = np.random.default_rng((self._seed, 1))
        scenes = [Scene.draw(rng) for _ in range(SCENES)]
        pairs = [(task, scene) for task in PRETRAINING for scene in rng.choice(SCENES, SCENES_PER_TASK, replace=False)]
        scene_of = {
            Setup.draw(task, scenes[scene], rng): f"scene {scene}"
            for task, scene in pairs
            for _ in range(self._size.demos_per_scene)
        }
        demos = demonstrate(list(scene_of), (self._seed, 1))
        rows = [(index, scene_of[demo.setup], ", ".join(demo.setup.task.skills)) for index, demo in enumerate(demos)]
        labels = Path(self._scratch.name, "labels.csv")
        labels.write_text(csv_text(("episode", "scene", "skills"), rows), encoding="utf-8")
        return _record(Path(self._scratch.name, "corpus"), demos), labels

    def _record_tuning_samples(self, count: int, debiased: bool) -> Samples:
        demos = []
        for index, task in enumerate(HELD_OUT):
            seed = (self._seed, 2, index)
            setups = [Setup.draw(task, self._target_scene, np.random.default_rng((*seed, n))) for n in range(count)]
            demos += demonstrate(setups, seed)
        with TemporaryDirectory() as scratch:
            return self._samples(_record(Path(scratch, "recorded"), demos), range(len(demos)), debiased)

    def _samples(self, dataset: Path, episodes: Sequence[int], debiased: bool) -> Samples:
        if debiased:
            samples = debiased_samples(dataset, episodes=episodes, seed=self._seed)
        else:
            samples = recorded_samples(dataset, episodes)
        return replace(samples, observations=policy_inputs(samples.observations))

    def _starts(self, condition: str) -> list[Setup]:
        rng = np.random.default_rng((self._seed, 3))
        target = self._target_scene

        def scene() -> Scene:
            new = replace(Scene.draw(rng), centres=target.centres, distractors=0)
            return (target, new, replace(target, distractors=DISTRACTORS))[CONDITIONS.index(condition)]

        return [Setup.draw(task, scene(), rng) for task in HELD_OUT for _ in range(self._size.rollouts)]


# Consecutive cells of one seed share its corpus.
shared_benchmark = lru_cache(1)(TransferBenchmark)


def _record(root: Path, demos: Sequence[TabletopDemo]) -> Path:
    scene_names = [f"scene_{index}" for index in range(demos[0].observations.shape[1] - len(STATE_NAMES))]
    episodes = [(demo.setup.task.text, demo.actions, demo.observations) for demo in demos]
    return write_dataset(root, STATE_NAMES, scene_names, episodes)
