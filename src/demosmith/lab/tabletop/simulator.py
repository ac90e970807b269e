"""Simulate many tabletop episodes at once. The hand has dynamics; objects follow rules, and nothing collides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.datasets import EXECUTED
from demosmith.lab.operators import Operator, Pacing
from demosmith.lab.tabletop.arms import ArmSpec, FloatingHands, SimulatedArms
from demosmith.lab.tabletop.scenes import Setup
from demosmith.lab.tabletop.tasks import HOLDING, MAX_SUBGOALS, RELEASING, SHUT

GRASP_RADIUS = 0.015  # metres
SUBGOAL_RADIUS = 0.02  # metres
CLOSING_FRAMES = 4
TIME_LIMIT = 240  # frames: about one and a half mean demonstrations
STATE_NAMES = ("ee.x", "ee.y", "ee.z", "gripper")
HAND = slice(0, 3)
OPENING = slice(3, 4)
OBJECT = slice(4, 7)
GOAL = slice(7, 10)
REST = slice(10, None)
# Whether the object is held, the current subgoal (one-hot), and how much of its dwell is done.
PROGRESS = slice(10, 12 + MAX_SUBGOALS)


class TabletopSim:
    """One episode for each set-up. An action is the arm's values and a grip. With no `arm`, the hand floats."""

    def __init__(self, setups: Sequence[Setup], arm: ArmSpec | None = None) -> None:
        hands = np.array([setup.hand for setup in setups])
        self.arms = SimulatedArms(arm, hands) if arm else FloatingHands(hands)
        self._objects = np.array([setup.obj for setup in setups])
        self._goals = np.array([setup.goal for setup in setups])
        self._context = np.array([np.append(setup.task.instruction, setup.appearance) for setup in setups])
        self._subgoal_counts = np.array([len(setup.task.skills) for setup in setups])
        subgoal_lists = [setup.task.subgoals(setup.obj, setup.goal) for setup in setups]
        # The last subgoal is repeated, so that a finished episode still has a current one.
        padded = [subgoals + subgoals[-1:] * (MAX_SUBGOALS + 1 - len(subgoals)) for subgoals in subgoal_lists]
        self._targets = np.array([[subgoal.position for subgoal in row] for row in padded])
        self._grips = np.array([[subgoal.grip for subgoal in row] for row in padded])
        self._dwells = np.array([[subgoal.dwell for subgoal in row] for row in padded])
        self._rows = np.arange(len(setups))
        self._openings = np.ones(len(setups))
        self._held = np.zeros(len(setups), bool)
        self._done = np.zeros(len(setups), int)
        self._dwelt = np.zeros(len(setups), int)

    @property
    def scores(self) -> Floats:
        """The share of its subgoals that each episode has reached."""
        return self._done / self._subgoal_counts

    def observe(self) -> Floats:
        subgoal = np.eye(MAX_SUBGOALS + 1)[self._done, :MAX_SUBGOALS]
        dwelt = self._dwelt / self._dwells[self._rows, self._done]
        return np.column_stack(
            [self.arms.hands, self._openings, self._objects, self._goals, self._held, subgoal, dwelt, self._context]
        )

    def step(self, actions: Floats) -> None:
        self.arms.step(actions[:, :-1])
        hands = self.arms.hands
        was_held = self._held
        can_grasp = (self._openings >= 0.5) & (np.linalg.norm(hands - self._objects, axis=1) < GRASP_RADIUS)
        self._openings = (self._openings - np.sign(actions[:, -1]) / CLOSING_FRAMES).clip(0, 1)
        shut = self._openings < 0.5
        self._held = shut & (was_held | can_grasp)
        self._objects[self._held] = hands[self._held]
        self._objects[~self._held, 2] = self._goals[~self._held, 2]

        current = (self._rows, self._done)
        grip = self._grips[current]
        grip_ok = np.select([grip == HOLDING, grip == SHUT, grip == RELEASING], [self._held, shut, was_held & ~shut])
        near = np.linalg.norm(hands - self._targets[current], axis=1) < SUBGOAL_RADIUS
        self._dwelt += grip_ok & near & (self._done < self._subgoal_counts)
        reached = self._dwelt >= self._dwells[current]
        self._done = self._done + reached
        self._dwelt[reached] = 0

    def roll_out(self, policy: Callable[[Floats], Floats]) -> float:
        """The mean score within the time limit. `policy` maps (B, S) observations to (B, T, A) chunks."""
        for _ in range(0, TIME_LIMIT, EXECUTED):
            for actions in policy(self.observe()).swapaxes(0, 1)[:EXECUTED]:
                self.step(actions)
        return float(self.scores.mean())


@dataclass(frozen=True)
class TabletopDemo:
    setup: Setup
    observations: Floats
    joints: Floats
    actions: Floats


def demonstrate(setups: Sequence[Setup], seed: tuple[int, ...], arm: ArmSpec | None = None) -> list[TabletopDemo]:
    """Record each set-up once. As in a real recording, failed episodes are discarded."""
    paths = []
    for number, setup in enumerate(setups):
        waypoints = list(setup.task.waypoints(setup.obj, setup.goal))
        commands = Operator(Pacing.OPERATOR, number, (*seed, number)).perform(setup.hand, waypoints)
        paths.append(np.array([[*position.tolist(), grip] for position, grip in commands]))
    longest = max(map(len, paths))
    sim = TabletopSim(setups, arm)
    frames = []
    for wanted in np.stack([np.pad(path, [(0, longest - len(path)), (0, 0)], "edge") for path in paths], axis=1):
        actions = np.column_stack([sim.arms.action_for(wanted[:, :3]), wanted[:, 3]])
        frames.append([values.astype(np.float32) for values in (sim.observe(), sim.arms.joints, actions)])
        sim.step(actions)
    columns = [np.stack(column, axis=1) for column in zip(*frames, strict=True)]
    succeeded = np.flatnonzero(sim.scores == 1).tolist()
    return [TabletopDemo(setups[row], *(column[row, : len(paths[row])] for column in columns)) for row in succeeded]


def policy_inputs(observations: Floats) -> Floats:
    """Make positions relative to the hand, and scale all values to about 1."""
    hand = observations[:, HAND]
    positions = np.hstack([(hand - [0, 0, 0.1]) / 2, observations[:, OBJECT] - hand, observations[:, GOAL] - hand])
    return np.hstack([positions / 0.05, 2 * observations[:, OPENING], observations[:, REST]]).astype(np.float32)
