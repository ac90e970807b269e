"""Make each episode's draft: align it with its peers, drop its pauses, and find its speed limits."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.shards import run_on
from demosmith.motion.activity import Motion
from demosmith.motion.rate import all_steps
from demosmith.pace.alignment import Peers, route_of
from demosmith.pace.draft import SETTLING, Draft, DraftSummary
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.methods import load_method
from demosmith.pace.pauses import LARGEST_JUMP, Pause, Reason, drop_pauses, find_pauses, waits
from demosmith.pace.peer_pace import peer_pace
from demosmith.pace.rate_model.image_features import CorpusFeatures
from demosmith.pace.rate_model.model import EpisodeInputs
from demosmith.pace.throws import run_ups
from demosmith.running.job import Job, Results


@dataclass(frozen=True)
class Drafts:
    """A corpus ready to be retimed. The drafts stay on disk, and are read a shard at a time.

    `tasks` and `speeds` are of all episodes. `summaries` and `folds` are of those that have a draft.
    """

    tasks: Mapping[int, str]
    speeds: Mapping[int, float]
    shards: Sequence[Sequence[int]]
    results: Results[list[tuple[Draft, DraftSummary]]]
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
        results = run_on(job, reader.corpus, partial(_draft_shard, reader), work, "Aligning", len(shards))
        summaries = {draft.index: summary for shard in results for draft, summary in shard}
        return cls(tasks, speeds, shards, results, summaries)

    def __iter__(self) -> Iterator[EpisodeInputs]:
        cameras = self.images or itertools.repeat(())
        for (draft, _), features in zip(itertools.chain.from_iterable(self.results), cameras, strict=False):
            yield EpisodeInputs(draft, self.tasks[draft.index], self.folds.get(draft.index), features)


def draft_episode(reader: EpisodeReader, index: int, peers: Peers | None) -> Draft:
    """`peers` are needed to drop pauses, and by a method that `needs_peer_pace`."""
    robot = reader.robot
    method = load_method(robot.settings)
    filled = reader.read(index, robot.scene.other_columns(robot.channels))
    steps = all_steps(filled.episode, robot.channels)
    motion = robot.motions.read(filled.episode, steps)
    scene_changes, process_runs = robot.scene.changes(robot.channels, filled.values, motion)
    pinned = process_runs | run_ups(motion)
    busy = motion.busy | scene_changes | pinned

    pauses: list[Pause] = []
    pace = None
    if peers:
        segments = reader.segments(filled)
        route = route_of(motion, peers.points, segments)
        alignment = peers.align(route)
        if method.drops_pauses:
            pauses = find_pauses(index, replace(motion, busy=busy), route, peers, alignment, waits(motion, segments))
        if method.needs_peer_pace:
            pace = peer_pace(index, motion, route, peers, alignment)

    def jump_sizes(skipped: slice) -> Floats:
        jumps = (np.cumsum(part[skipped], axis=0) for part in steps)
        return robot.limits.shares(*jumps).max(axis=1) * robot.settings.speed_limit

    durations, jumps = drop_pauses(pauses, motion, jump_sizes)
    min_durations, limiter = _min_durations(robot.limits.shares(*steps), jumps, motion, robot.settings.speed_limit)
    min_durations *= durations > 0
    removed: Counter[Reason] = Counter()
    for pause in pauses:
        removed[pause.reason] += round(np.sum(1 - np.maximum(durations, min_durations)[pause.steps].clip(max=1)))
    return Draft(
        index=index,
        fps=motion.fps,
        step_lengths=motion.lengths,
        speeds=motion.speeds.astype(np.float32),
        moving=motion.moving & (durations > 0),
        busy=busy,
        pinned=pinned,
        durations=durations.astype(np.float32),
        min_durations=min_durations,
        limiter=limiter,
        peer_pace=pace,
        removed=removed,
        kept_pauses=sum(pause.needed for pause in pauses if pause.reason is Reason.SHARED),
        gap_clock=filled.gap_clock,
    )


def _draft_shard(reader: EpisodeReader, shard: Sequence[tuple[int, Peers | None]]) -> list[tuple[Draft, DraftSummary]]:
    drafts = (draft_episode(reader, index, peers) for index, peers in shard)
    return [(draft, draft.summary(reader.robot.chunk)) for draft in drafts]


def _min_durations(shares: Floats, jumps: Floats, motion: Motion, speed_limit: bool) -> tuple[Floats, Ints]:
    """Return each step's shortest allowed duration, and the channel that limits it.

    A step beside a dropped pause is slowed so that step plus jump stay within the limit, and lasts at least a frame.
    """
    needed = shares.max(axis=1) * speed_limit
    shortest = np.where(jumps > 0, np.maximum(needed / (1 - np.minimum(jumps, LARGEST_JUMP)), 1), needed)
    shortest = np.maximum(shortest, motion.settling)
    return shortest, np.where(motion.settling, SETTLING, shares.argmax(axis=1)).astype(np.int16)
