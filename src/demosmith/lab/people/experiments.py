"""Train on people's demonstrations and roll the policy out, or play the demonstrations themselves open loop."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import demosmith
from demosmith.arrays import Floats
from demosmith.errors import UsageError
from demosmith.lab.datasets import EXECUTED, RAW, actions_by, samples_by
from demosmith.lab.manipulation import LOOSE_LIMIT
from demosmith.lab.people.recordings import NUDGE, Recording
from demosmith.lab.people.world import World
from demosmith.lab.policies import MlpPolicy, Objective

WIDTH = 192
NUDGED = "raw, nudged"
# The recorded data without the takes that the audit says to watch, or without as many others.
UNWATCHED = "raw, less the watched"
THINNED = "raw, less random ones"
# robosuite's controller moves its target this far for an action of 1.
SQUARE_METRES = 0.05


@dataclass(frozen=True)
class PeopleTrial:
    """Train one policy and roll it out. A seed gives every method the same demonstrations, starts and weights."""

    recording: Recording
    seed: int
    method: str
    objective: Objective
    updates: int = 3000

    def run(self) -> dict[str, Any]:
        """Returns the step at which each rollout succeeded (or None), and its best score."""
        recording = self.recording
        world = recording.world
        episodes = recording.choose(self.seed)
        with TemporaryDirectory() as scratch:
            dataset = recording.write(Path(scratch, "recorded"), episodes, self.seed)
            if self.method in (UNWATCHED, THINNED):
                dropped = [watched.episode for watched in demosmith.audit(dataset, workers=1).watch]
                if self.method == THINNED:
                    dropped = np.random.default_rng([self.seed, 3]).permutation(len(episodes))[: len(dropped)].tolist()
                dataset = demosmith.export(dataset, Path(scratch, "kept"), exclude=dropped, workers=1).out
            samples = samples_by(RAW if self.method in (UNWATCHED, THINNED) else self.method, dataset, self.seed)

        def hand(observations: Floats) -> Floats:
            """Positions are learnt relative to the hand: (N, 1, A)."""
            return np.pad(observations[:, : world.axes], [(0, 0), (0, samples.actions.shape[2] - world.axes)])[:, None]

        seen = samples.observations
        samples = replace(samples, observations=world.inputs(seen), actions=samples.actions - hand(seen))
        policy = MlpPolicy(samples, self.seed, self.objective, WIDTH).fit(samples, self.updates)
        mean_demo = float(np.mean([recording.corpus.lengths[index] for index in episodes]))
        rollouts = []
        for number in range(recording.rollouts):
            rng = np.random.default_rng([self.seed, 1, number])
            world.start_afresh(recording.fields(int(rng.choice(list(recording.corpus.lengths)))), rng)
            rollouts.append(
                _roll_out(world, lambda now: policy.predict(world.inputs(now)) + hand(now), LOOSE_LIMIT * mean_demo)
            )
        steps, scores = zip(*rollouts, strict=True)
        return {"mean_demo": mean_demo, "steps": list(steps), "scores": list(scores)}


@dataclass(frozen=True)
class PeopleReplay:
    """The score of each of these episodes, played open loop after the whole set was retimed."""

    recording: Recording
    method: str
    episodes: int | None = None

    def run(self) -> dict[str, Any]:
        recording = self.recording
        world = recording.world
        indices = list(recording.corpus.lengths)[: self.episodes]
        with TemporaryDirectory() as scratch:
            played = _played(self.method, recording.write(Path(scratch, "recorded"), indices, 0), world.axes, NUDGE)
        scores = []
        for index, actions in zip(indices, played, strict=True):
            world.restore(recording.fields(index), recording.corpus.episode(index).states[0])
            scores.append(_replay(world, actions))
        return {"scores": scores}


@dataclass(frozen=True)
class SquareReplay:
    """As above, for robomimic's Square. `python` has robosuite."""

    dataset: Path
    python: Path
    method: str
    episodes: int | None = None

    def run(self) -> dict[str, Any]:
        import h5py  # only this recording needs the extra `formats`

        played = _played(self.method, self.dataset, 3, NUDGE / SQUARE_METRES)[: self.episodes]
        with h5py.File(self.dataset) as file:
            starts = [file[f"data/demo_{index}"].attrs["start_state"] for index in range(len(played))]
        with TemporaryDirectory() as scratch:
            files = Path(scratch, "episodes.npz"), Path(scratch, "successes.npy")
            np.savez(files[0], *played, starts=starts)
            # Isolated, so that the script's neighbours are not taken for libraries.
            command: list[str | Path] = [self.python, "-I", Path(__file__).with_name("square_script.py"), *files]
            if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
                raise UsageError(f"{self.python} could not replay Square.\nIt needs robosuite 1.4.1 and mujoco 2.3.7.")
            return {"scores": np.load(files[1]).astype(float).tolist()}


def _played(method: str, dataset: Path, axes: int, nudge: float) -> Sequence[Floats]:
    episodes = actions_by(RAW if method == NUDGED else method, dataset)
    rng = np.random.default_rng(0)
    for actions in episodes if method == NUDGED else ():
        actions[:, :axes] += rng.normal(0, nudge, (len(actions), axes))
    return episodes


def _roll_out(world: World, policy: Callable[[Floats], Floats], limit: float) -> tuple[int | None, float]:
    succeeded_at = None
    best = 0.0
    for step in range(round(limit)):
        if step % EXECUTED == 0:
            chunk = policy(world.observe()[None])[0]
        world.step(chunk[step % EXECUTED])
        if (step + 1) % world.scored_every == 0:
            best = max(best, world.score())
        if best >= world.pass_mark and succeeded_at is None:
            succeeded_at = step + 1
        if best == 1:
            break
    return succeeded_at, best


def _replay(world: World, actions: Floats) -> float:
    """1 as soon as the task is done, and otherwise the final score."""
    for action in actions:
        world.step(action)
        if world.pass_mark == 1 and world.score() == 1:
            break
    return world.score()
