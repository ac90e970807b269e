"""Many episodes on the table at once. The hand has dynamics; objects follow rules, and nothing collides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.datasets import EXECUTED
from demosmith.lab.operators import Operator, Pacing
from demosmith.lab.tabletop.chores import EMPTY, FIST, HOLDING, MAX_STEPS
from demosmith.lab.tabletop.scenes import Setup
from demosmith.lab.world import LARGEST_STEP

GRASP_RADIUS = 0.015  # metres
STEP_RADIUS = 0.02  # metres
CLOSING_FRAMES = 4
# About one and a half mean demonstrations.
TIME_LIMIT = 240
STATE_NAMES = ("ee.x", "ee.y", "ee.z", "gripper")
HAND = slice(0, 3)
OPENING = slice(3, 4)
THING = slice(4, 7)
GOAL = slice(7, 10)
REST = slice(10, None)
# What a policy sees next: whether the object is held, which step it is at, and how much of its dwell is done.
PROGRESS = slice(10, 12 + MAX_STEPS)


class Arms(Protocol):
    """One arm for each episode. An action is the arm's own values, and then a grip."""

    @property
    def hands(self) -> Floats: ...

    @property
    def joints(self) -> Floats: ...

    def action_for(self, places: Floats) -> Floats:
        """The arm's values that take the hands towards these places, as teleoperation works them out."""

    def step(self, values: Floats) -> None: ...


class FloatingHands:
    """A hand with no arm. It takes deltas, and closes half of the gap to its command in each frame."""

    def __init__(self, hands: Floats) -> None:
        self.hands = hands.copy()
        self.joints = hands[:, :0]
        self._commands = hands.copy()

    def action_for(self, places: Floats) -> Floats:
        return (places - self._commands) / LARGEST_STEP

    def step(self, values: Floats) -> None:
        self._commands += LARGEST_STEP * values.clip(-1, 1)
        self.hands = (self.hands + self._commands) / 2


Robot = Callable[[Floats], Arms]


class Table:
    def __init__(self, setups: Sequence[Setup], robot: Robot = FloatingHands) -> None:
        self.arms = robot(np.array([setup.hand for setup in setups]))
        self.things, self.goals = np.array([[setup.thing, setup.goal] for setup in setups]).transpose(1, 0, 2).copy()
        self._fixed = np.array([np.concatenate([s.chore.instruction, s.looks, s.clutter.ravel()]) for s in setups])
        steps = [setup.chore.steps(setup.thing, setup.goal) for setup in setups]
        self._counts = np.array(list(map(len, steps)))
        steps = [own + own[-1:] * (MAX_STEPS + 1 - len(own)) for own in steps]
        self._places, self._ways, self._dwells = (
            np.array([[getattr(step, name) for step in own] for own in steps]) for name in ("place", "hand", "dwell")
        )
        self._rows = np.arange(len(setups))
        self._openings = np.ones(len(setups))
        self._held = np.zeros(len(setups), bool)
        self._done = np.zeros(len(setups), int)
        self._dwelt = np.zeros(len(setups), int)

    @property
    def scores(self) -> Floats:
        """The share of its steps that each episode has done, as a scorer would give it."""
        return self._done / self._counts

    def observe(self) -> Floats:
        at = np.eye(MAX_STEPS + 1)[self._done, :MAX_STEPS]
        dwelt = self._dwelt / self._dwells[self._rows, self._done]
        return np.column_stack(
            [self.arms.hands, self._openings, self.things, self.goals, self._held, at, dwelt, self._fixed]
        )

    def step(self, actions: Floats) -> None:
        self.arms.step(actions[:, :-1])
        hands = self.arms.hands
        was_open = self._openings >= 0.5
        was_held = self._held
        self._openings = (self._openings - np.sign(actions[:, -1]) / CLOSING_FRAMES).clip(0, 1)
        shut = self._openings < 0.5
        self._held = shut & (was_held | (was_open & (np.linalg.norm(hands - self.things, axis=1) < GRASP_RADIUS)))
        self.things[self._held] = hands[self._held]
        self.things[~self._held, 2] = self.goals[~self._held, 2]
        ways = self._ways[self._rows, self._done]
        rightly = np.select([ways == HOLDING, ways == FIST, ways == EMPTY], [self._held, shut, was_held & ~self._held])
        near = np.linalg.norm(hands - self._places[self._rows, self._done], axis=1) < STEP_RADIUS
        self._dwelt += rightly & near & (self._done < self._counts)
        finished = self._dwelt >= self._dwells[self._rows, self._done]
        self._done = self._done + finished
        self._dwelt = self._dwelt * ~finished


@dataclass(frozen=True)
class Take:
    """A demonstration: for each frame, what was observed, the arm's `joints`, and the action."""

    setup: Setup
    observations: Floats
    joints: Floats
    actions: Floats


def demonstrate(setups: Sequence[Setup], key: tuple[int, ...], robot: Robot = FloatingHands) -> list[Take]:
    """By the lab's operators in turn. As in a real recording, a failed take is thrown away."""
    paths = []
    for number, setup in enumerate(setups):
        moves = list(setup.chore.moves(setup.thing, setup.goal))
        performed = Operator(Pacing.OPERATOR, number, (*key, number)).perform(setup.hand, moves)
        paths.append(np.array([[*place.tolist(), grip] for place, grip in performed]))
    longest = max(map(len, paths))
    table = Table(setups, robot)
    frames = []
    for wanted in np.stack([np.pad(path, [(0, longest - len(path)), (0, 0)], "edge") for path in paths], axis=1):
        actions = np.column_stack([table.arms.action_for(wanted[:, :3]), wanted[:, 3]])
        frames.append([own.astype(np.float32) for own in (table.observe(), table.arms.joints, actions)])
        table.step(actions)
    recorded = [np.stack(own, axis=1) for own in zip(*frames, strict=True)]
    return [
        Take(setups[row], *(own[row, : len(paths[row])] for own in recorded))
        for row in np.flatnonzero(table.scores == 1).tolist()
    ]


def roll_out(table: Table, chunks: Callable[[Table], Floats]) -> float:
    """The mean score within the time limit. `chunks` gives the next actions of every episode, (B, T, A)."""
    for _ in range(0, TIME_LIMIT, EXECUTED):
        for actions in chunks(table).transpose(1, 0, 2)[:EXECUTED]:
            table.step(actions)
    return float(table.scores.mean())


def scene_inputs(seen: Floats) -> Floats:
    """Observations as a policy takes them: relative to the hand, and all of about the same size."""
    hand = seen[..., HAND]
    places = np.concatenate([(hand - [0, 0, 0.1]) / 2, seen[..., THING] - hand, seen[..., GOAL] - hand], axis=-1)
    return np.concatenate([places / 0.05, 2 * seen[..., OPENING], seen[..., REST]], axis=-1).astype(np.float32)
