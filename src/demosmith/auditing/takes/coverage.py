"""Where in the workspace each task's grasps and releases lie, and where they are thin."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.takes.body import BLOCKED, Body
from demosmith.auditing.takes.peers import Peers
from demosmith.auditing.takes.sketch import Hold
from demosmith.motion.channels import Part

MAX_TASKS = 100
MIN_POINTS = 8
# From this many points on, each axis has three parts, and otherwise two.
FINE_FROM = 27
# A region is thin below this share of an even one.
THIN = 1 / 3
# Along an axis where the points cover less than this share of the widest span, they lie in one place.
ONE_PLACE = 0.1


@dataclass(frozen=True)
class Region:
    """Its limits on both axes, and the episode that comes `nearest` to its middle."""

    low: Sequence[float]
    high: Sequence[float]
    count: int
    nearest: int


@dataclass(frozen=True)
class Spread:
    """The `event` is `grasp` or `release`. Each of the `points` is in the units of the two `axes`."""

    task: str
    hand: str
    event: str
    axes: Sequence[str]
    episodes: Sequence[int]
    points: Floats
    regions: int
    thin: Sequence[Region]

    def to_dict(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("task", "hand", "event", "axes", "regions")}
        limits = {"low": self.points.min(axis=0).tolist(), "high": self.points.max(axis=0).tolist()}
        return named | limits | {"count": len(self.episodes), "thin": list(map(asdict, self.thin))}


def coverage_of(groups: Sequence[Peers], body: Body) -> Iterator[Spread]:
    for peers in sorted(groups, key=len, reverse=True)[:MAX_TASKS]:
        for at, hand in enumerate(body.hands):
            holds = list(_carrying(peers, at))
            if peers.task is None or len(holds) < MIN_POINTS:
                continue
            axes = _axes(body, hand.name, np.array([hold.places for _, hold in holds]))
            for end, event in enumerate(("grasp", "release") if len(axes) == 2 else ()):
                if len(own := [(number, hold) for number, hold in holds if hold.released or not end]) >= MIN_POINTS:
                    episodes = [number for number, _ in own]
                    points = np.array([hold.places[end, axes] for _, hold in own], float)
                    names = [body.names[axis] for axis in axes]
                    regions = _regions(points, episodes, body.scales[axes])
                    thin = [region for region in regions if region.count < THIN * len(points) / len(regions)]
                    thin.sort(key=lambda region: region.count)
                    yield Spread(peers.task, hand.name, event, names, episodes, points, len(regions), thin)


def _carrying(peers: Peers, hand: int) -> Iterator[tuple[int, Hold]]:
    """The holds in which something is taken somewhere: not a failed grasp, or a hand that shuts to go home."""
    for number, sketch in zip(peers.numbers, peers.sketches, strict=True):
        holds = [hold for hold in sketch.holds if hold.hand == hand]
        holds = [hold for hold in holds if hold.released] or holds
        holds = [hold for hold in holds if hold.blocked > BLOCKED] or holds
        furthest = max((hold.carried for hold in holds), default=0)
        yield from ((number, hold) for hold in holds if hold.carried >= furthest / 2)


def _axes(body: Body, hand: str, places: Floats) -> list[int]:
    """The hand's x and y if they are recorded. Otherwise the arm's first joint, and the one of the next three that
    varies most: these place the hand, and the wrist turns it."""
    side = re.search("left|right", hand, re.IGNORECASE)
    joints = [at for at, c in enumerate(body.channels) if c.part in (Part.ARM, Part.END_EFFECTOR) and not c.angular]
    joints = [at for at in joints if side and side[0].lower() in body.names[at].lower()] or joints
    cartesian = [at for at in joints if body.channels[at].part is Part.END_EFFECTOR]
    joints = cartesian or [at for at in joints if body.working[at]]
    # Of several arms, it is the one that the hand follows in the action.
    hands = [own.columns[0] for own in body.hands]
    column = next(own.columns[0] for own in body.hands if own.name == hand)
    previous = max((other for other in hands if other < column), default=-1)
    joints = [at for at in joints if previous < body.joints[at] < column] or joints
    if cartesian:
        triples = [joints[start : start + 3] for start in range(0, len(joints), 3)]
        return max(triples, key=lambda triple: body.spans[triple].sum())[:2]
    return [*joints[:1], *sorted(joints[1:4], key=lambda at: -places[:, 0, at].std())[:1]]


def _regions(points: Floats, episodes: Sequence[int], scales: Floats) -> list[Region]:
    """A grid over all but the outermost points."""
    lows, highs = np.quantile(points, [0.02, 0.98], axis=0)
    parts = np.where(highs - lows < ONE_PLACE * scales, 1, 3 if len(points) >= FINE_FROM else 2)
    sizes = np.maximum(highs - lows, 1e-12) / parts
    cells = np.clip((points - lows) // sizes, 0, parts - 1)
    regions = []
    for cell in itertools.product(*map(range, parts)):
        low = lows + sizes * cell
        nearest = episodes[int(np.linalg.norm((points - low) / sizes - 0.5, axis=1).argmin())]
        regions.append(Region(low.tolist(), (low + sizes).tolist(), int((cells == cell).all(axis=1).sum()), nearest))
    return regions
