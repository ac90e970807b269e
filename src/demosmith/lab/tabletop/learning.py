"""Record a corpus on the tabletop, pre-train on a part of it, fine-tune, and evaluate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import demosmith
from demosmith.files.tables import csv_text
from demosmith.lab.datasets import debiased_chunks, recorded_chunks, write_dataset
from demosmith.lab.policies import Examples, Head, Policy, Size
from demosmith.lab.tabletop.chores import HELD_OUT, PRETRAINING, TARGET_SKILLS
from demosmith.lab.tabletop.scenes import DISTRACTORS, Scene, Setup
from demosmith.lab.tabletop.table import STATE_NAMES, Table, Take, demonstrate, roll_out, scene_inputs
from demosmith.lab.world import FPS

SCENES = 40
SCENES_PER_TASK = 5
CONDITIONS = ("in domain", "new objects and surroundings", "distractors")


@dataclass(frozen=True)
class Scale:
    """`takes` are recorded of each task in each of its scenes. `rollouts` are for each held-out task and condition."""

    takes: int = 10
    subset: float = 0.1
    pretraining: int = 2500
    tuning: int = 400
    rollouts: int = 25


QUICK = Scale(takes=1, subset=0.5, pretraining=200, tuning=30, rollouts=3)


class Workshop:
    """All that one seed decides: the scenes, the demonstrations and the starts."""

    def __init__(self, seed: int, scale: Scale) -> None:
        self.seed = seed
        self.scale = scale
        self._scratch = TemporaryDirectory()
        self._target = replace(Scene.draw(self._rng(0)), distractors=0)
        self._tuning_sets: dict[tuple[int, bool], Examples] = {}

    def pretrained(self, by: str, fraction: float, debiased: bool) -> tuple[Policy, dict[str, float]]:
        """A policy that has learnt a subset, and what that subset covers."""
        with TemporaryDirectory() as scratch:
            corpus, labels = self._corpus
            subset = demosmith.sample(
                corpus, by=by, fraction=fraction, labels=labels, skills=TARGET_SKILLS, seed=self.seed
            )
            examples = self._examples(corpus, subset.episodes, debiased, Path(scratch))
        covers = {name: getattr(subset.subset, name) for name in ("episodes", "tasks", "scenes", "target_share")}
        return Policy(examples, Head.FLOW, Size(self.scale.pretraining, standardises=False), self.seed), covers

    def scores(self, pretrained: Policy | None, demos: int, debiased: bool) -> dict[str, float]:
        """Under each condition, after fine-tuning on so many demonstrations of each held-out task.

        A policy with no pre-training gets those updates too, on the fine-tuning set.
        """
        examples = self._tuning_set(demos, debiased)
        scale = self.scale
        policy = (
            pretrained.fine_tuned(examples, scale.tuning)
            if pretrained
            else Policy(examples, Head.FLOW, Size(scale.pretraining + scale.tuning, standardises=False), self.seed)
        )
        return {
            condition: roll_out(
                Table(self._starts(condition)), lambda table: policy.chunks(scene_inputs(table.observe()))
            )
            for condition in CONDITIONS
        }

    @cached_property
    def _corpus(self) -> tuple[Path, Path]:
        rng = self._rng(1)
        scenes = [Scene.draw(rng) for _ in range(SCENES)]
        places = [(chore, at) for chore in PRETRAINING for at in rng.choice(SCENES, SCENES_PER_TASK, replace=False)]
        setups = [(Setup.draw(chore, scenes[at], rng), at) for chore, at in places for _ in range(self.scale.takes)]
        takes = demonstrate([setup for setup, _ in setups], (self.seed, 1))
        scene_of = {id(s): at for s, at in setups}
        rows = [
            (n, f"scene {scene_of[id(take.setup)]}", ", ".join(take.setup.chore.skills)) for n, take in enumerate(takes)
        ]
        labels = Path(self._scratch.name, "labels.csv")
        labels.write_text(csv_text(("episode", "scene", "skills"), rows), encoding="utf-8")
        return _record(Path(self._scratch.name, "corpus"), takes), labels

    def _tuning_set(self, demos: int, debiased: bool) -> Examples:
        if (demos, debiased) not in self._tuning_sets:
            takes = [
                take
                for place, chore in enumerate(HELD_OUT)
                for take in demonstrate(
                    [Setup.draw(chore, self._target, self._rng(2, place, n)) for n in range(demos)],
                    (self.seed, 2, place),
                )
            ]
            with TemporaryDirectory() as scratch:
                recorded = _record(Path(scratch, "recorded"), takes)
                self._tuning_sets[demos, debiased] = self._examples(
                    recorded, range(len(takes)), debiased, Path(scratch)
                )
        return self._tuning_sets[demos, debiased]

    def _examples(self, dataset: Path, episodes: Sequence[int], debiased: bool, scratch: Path) -> Examples:
        options = {"episodes": episodes, "seed": self.seed}
        chunks = debiased_chunks(dataset, scratch, options) if debiased else recorded_chunks(dataset, episodes)
        return Examples(scene_inputs(chunks.observations), chunks.actions, chunks.is_pad)

    def _starts(self, condition: str) -> list[Setup]:
        rng = self._rng(3)

        def scene() -> Scene:
            new = replace(Scene.draw(rng), spots=self._target.spots, distractors=0)
            return (self._target, new, replace(self._target, distractors=DISTRACTORS))[CONDITIONS.index(condition)]

        return [Setup.draw(chore, scene(), rng) for chore in HELD_OUT for _ in range(self.scale.rollouts)]

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, *purpose))


@lru_cache(1)
def workshop(seed: int, scale: Scale) -> Workshop:
    return Workshop(seed, scale)


def _record(root: Path, takes: Sequence[Take]) -> Path:
    others = takes[0].observations.shape[1] - len(STATE_NAMES)
    names = {
        "action": ("x", "y", "z", "gripper"),
        "observation.state": STATE_NAMES,
        "observation.environment_state": [f"scene_{at}" for at in range(others)],
    }
    episodes = [[take.actions, *np.split(take.observations, [len(STATE_NAMES)], axis=1)] for take in takes]
    return write_dataset(root, FPS, [take.setup.chore.text for take in takes], names, episodes)
