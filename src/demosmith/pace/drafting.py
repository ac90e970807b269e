"""Make each episode's draft: why each step takes time, what its peers do there, and how fast it may go."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats, Ints, group_by, norms
from demosmith.compat import Self
from demosmith.corpus import Segment
from demosmith.corpus.shards import run_on
from demosmith.motion.activity import Motion
from demosmith.motion.rate import all_steps
from demosmith.motion.travel import ends_of, hand_effort, travel_of
from demosmith.numerics.series import padded, running_max
from demosmith.pace.alignment import Alignment, Peers, Route, route_of
from demosmith.pace.draft import SETTLING, Draft, DraftSummary
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.limits import limited_steps
from demosmith.pace.methods import load_method
from demosmith.pace.pauses import Reasons, drift_blocks, drift_durations, sizes_of
from demosmith.pace.peer_pace import peer_pace
from demosmith.pace.phases import approaches, contact_changes, presses
from demosmith.pace.rate_model.image_features import CorpusFeatures
from demosmith.pace.rate_model.model import EpisodeInputs
from demosmith.pace.robot import FilledEpisode, RobotProfile
from demosmith.pace.throws import run_ups
from demosmith.pace.waits import annotated_waits, shared_waits, waits_for
from demosmith.retiming.clock import INSTANT
from demosmith.running.job import Job, Results
from demosmith.running.packing import Packed

# The share of a speed limit that is left, at most, for the jump over dropped steps.
LARGEST_JUMP = 0.5
# Steps on each side that may share a new frame with that jump.
JUMP_REACH = 3

Drafted = tuple[list[Draft], dict[int, DraftSummary]]


@dataclass(frozen=True)
class Drafts:
    """A corpus ready to be retimed. The drafts stay on disk, and are read a shard at a time.

    `tasks` and `speeds` are of all episodes. `summaries` and `folds` are of those that have a draft.
    """

    tasks: Mapping[int, str]
    speeds: Mapping[int, float]
    shards: Sequence[Sequence[int]]
    results: Results[Drafted]
    summaries: Mapping[int, DraftSummary]
    folds: Mapping[int, int] = field(default_factory=dict)
    images: CorpusFeatures | None = None

    @classmethod
    def make(
        cls,
        reader: EpisodeReader,
        tasks: Mapping[int, str],
        speeds: Mapping[int, float],
        members: Mapping[str, Sequence[int]],
        peers: Mapping[str, Peers | None],
        job: Job,
    ) -> Self:
        shards = reader.shards(sorted(itertools.chain(*members.values())))
        work = ([(index, peers[tasks[index]]) for index in shard] for shard in shards)
        results = run_on(job, reader.corpus, partial(draft_shard, reader), work, "Aligning", len(shards))
        summaries = {index: summary for _, shard in results for index, summary in shard.items()}
        return cls(tasks, speeds, shards, results, summaries)

    def __iter__(self) -> Iterator[EpisodeInputs]:
        cameras = self.images or itertools.repeat(())
        for draft, features in zip((draft for shard, _ in self.results for draft in shard), cameras, strict=False):
            yield EpisodeInputs(draft, self.tasks[draft.index], self.folds.get(draft.index), features)


class _Read(NamedTuple):
    """An episode as far as it is known without its peers. `effort` is that of the hands."""

    filled: FilledEpisode
    segments: list[Segment]
    steps: tuple[Floats, Floats]
    motion: Motion
    effort: Floats


class _Match(NamedTuple):
    route: Route
    peers: Peers
    alignment: Alignment


def draft_shard(reader: EpisodeReader, shard: Sequence[tuple[int, Peers | None]]) -> Drafted:
    """Each episode comes with its task's peers, or with none if the task has too few episodes."""
    robot = reader.robot
    columns = robot.scene.other_columns(robot.channels)
    episodes = [(reader.read(index, columns), peers) for index, peers in shard]
    drafts = {}
    for task in group_by(episodes, lambda episode: id(episode[1])).values():
        peers = task[0][1]
        size = peers.batch if peers else 1
        for first in range(0, len(task), size):
            batch = [_read(reader, filled) for filled, _ in task[first : first + size]]
            for read, match in zip(batch, _matches(batch, peers) if peers else [None], strict=True):
                drafts[read.filled.episode.index] = _draft(reader, read, match)
    return Packed(drafts[index] for index, _ in shard), {index: drafts[index].summary() for index, _ in shard}


def _read(reader: EpisodeReader, filled: FilledEpisode) -> _Read:
    steps = all_steps(filled.episode, reader.robot.channels)
    motion = reader.robot.motions.read(filled.episode, steps)
    return _Read(filled, reader.segments(filled), steps, motion, hand_effort(motion))


def _matches(batch: Sequence[_Read], peers: Peers) -> list[_Match]:
    routes = [route_of(read.motion, read.effort, peers.points, read.segments) for read in batch]
    return [_Match(route, peers, alignment) for route, alignment in zip(routes, peers.align(routes), strict=True)]


def _draft(reader: EpisodeReader, read: _Read, match: _Match | None) -> Draft:
    robot = reader.robot
    method = load_method(robot.settings)
    filled, segments, steps, motion, effort = read
    index = filled.episode.index
    scene = robot.scene.changes(robot.channels, filled.values, motion)
    travel = travel_of(motion, robot.lag)
    pinned = scene.running | run_ups(motion)
    pressing = presses(motion, robot.lag) if robot.moves_by_steps else np.zeros_like(pinned)

    # The arm must have arrived when a hand starts to work, and it trails its commands.
    arrival = max(round(robot.lag) - 1, 0)
    effort = running_max(effort, 0, arrival)
    hand = effort > 0
    opening, ending = ends_of(motion, hand)
    at_rest = motion.still & ~motion.busy
    # A wait begins with its command, while the arm may still be settling.
    stops = at_rest | (motion.still & (travel == 0) & ~hand)
    inner_stops = stops & ~opening & ~ending
    seen = reader.seen_changing(filled, at_rest, opening) if method.drops_pauses else None
    if seen is not None:
        pinned |= seen
        scene = replace(scene, events=scene.events | seen)

    wait = 1.0 * (stops & annotated_waits(motion, segments) | waits_for(scene.events, inner_stops))
    pace = None
    if match:
        pace = peer_pace(index, motion, *match) if method.needs_peer_pace else None
        sees_scene = seen is not None or bool(robot.scene.values)
        wait = np.maximum(wait, shared_waits(inner_stops, motion, *match, sees_scene))

    changing = running_max(scene.changing, 0, arrival) | pinned
    reasons = Reasons(
        motion.fps, travel.astype(np.float32), hand | pressing, changing, wait.astype(np.float32), opening, ending
    )
    durations = _without_pauses(reasons, motion, robot, steps) if method.drops_pauses else np.ones(len(motion))
    min_durations, limiter = _min_durations(durations, motion, robot, steps)
    active = (travel > 0) | hand
    grasping = (effort == 1) | (hand & motion.still)
    near = approaches(scene.moving | grasping, active, motion.fps)
    return Draft(
        index=index,
        fps=motion.fps,
        step_lengths=motion.lengths,
        speeds=motion.speeds.astype(np.float32),
        moving=motion.moving & (durations == 1),
        reasons=reasons,
        effort=effort.astype(np.float32),
        clear=~near & robot.scene.has_objects,
        precise=approaches(contact_changes(scene.moving, active) | grasping, active, motion.fps),
        busy=motion.busy | changing | pressing,
        pinned=pinned | pressing,
        durations=durations.astype(np.float32),
        min_durations=min_durations,
        limiter=limiter,
        peer_pace=pace,
        gap_clock=filled.gap_clock,
        strays=robot.strays,
    )


def _without_pauses(reasons: Reasons, motion: Motion, robot: RobotProfile, steps: tuple[Floats, Floats]) -> Floats:
    dropped = reasons.durations == 0
    blocks = drift_blocks(dropped, motion.fps)
    drifts = norms(np.add.reduceat(motion.steps, blocks)) / motion.median_speed
    shares = _jumps(robot, steps, blocks).max(axis=1)
    drifting = drift_durations(dropped, blocks, np.maximum(drifts, shares), motion.lengths)
    durations = reasons.durations + np.minimum(drifting, 1)
    # Observations trail the commands, so those just after a step are still needed.
    trailing = running_max(reasons.travel > 0, math.ceil(robot.lag), 0)
    return np.maximum(durations, INSTANT * trailing)


def _jumps(robot: RobotProfile, steps: tuple[Floats, Floats], starts: Ints) -> Floats:
    """The change from each of the `starts` to the next, as a share of the speed limits."""
    return robot.limits.shares(limited_steps(robot.channels, *(np.add.reduceat(part, starts) for part in steps)))


def _min_durations(
    durations: Floats, motion: Motion, robot: RobotProfile, steps: tuple[Floats, Floats]
) -> tuple[Floats, Ints]:
    """Return each step's shortest allowed duration, and the channel that limits it.

    A step near dropped ones is slowed so that it stays within the limit together with the jump over them.
    """
    shares = robot.limits.shares(limited_steps(robot.channels, *steps))
    dropped = durations <= INSTANT
    starts = (~padded(dropped[1:] == dropped[:-1], 1, 0)).nonzero()[0]
    jumps = np.minimum(_jumps(robot, steps, starts), LARGEST_JUMP) * dropped[starts, None]
    shares /= 1 - running_max(jumps.T.repeat(sizes_of(starts, len(dropped)), axis=1).T, JUMP_REACH, JUMP_REACH)
    shortest = np.maximum(shares.max(axis=1) * (robot.settings.speed_limit & ~dropped), motion.settling)
    return shortest, np.where(motion.settling, SETTLING, shares.argmax(axis=1)).astype(np.int16)
