"""What `debias` would take, from the metadata and from timing a few episodes here."""

import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from demosmith.corpus.files import bytes_needed, column_share
from demosmith.corpus.places import as_remote
from demosmith.corpus.remote.cache import cache_limit
from demosmith.files.display import Shown
from demosmith.motion.task_groups import by_task
from demosmith.pace.drafting import draft_shard
from demosmith.pace.episodes import FRAMES_PER_SHARD, MAX_PEERS, EpisodeReader
from demosmith.pace.fitting import comparable_tasks
from demosmith.pace.methods import load_method
from demosmith.pace.model import PaceModel
from demosmith.pace.new_plan import NewPlan
from demosmith.pace.pipeline import make_plan
from demosmith.pace.rate_model.keyframes import SKETCH_WIDTH
from demosmith.pace.rate_model.model import EpisodeInputs
from demosmith.pace.request import Request
from demosmith.pace.reusing import known_tasks
from demosmith.retiming.plan_format import EPISODE, FRAME
from demosmith.running.job import Job

PROBED_EPISODES = 12
PROBED_PICTURES = 3
# Reading, checking and hashing, as a share of the stages that are timed.
SURVEYING = 0.1
# Starting the program and its workers, and drawing the report.
FIXED_SECONDS = 2
# For each frame's draft and timing.
CHECKPOINT_BYTES = 90
SKETCH_BYTES = 2 * SKETCH_WIDTH  # in float16
REPORT_BYTES = 250_000
Value = TypeVar("Value")


@dataclass(frozen=True)
class Estimate(Shown):
    """`seconds` leave out the download. `working_bytes` are in the cache while the job runs."""

    shown_by = "estimate"

    episodes: int
    frames: int
    workers: int
    seconds: float
    pictures: int
    download_bytes: int
    working_bytes: int
    plan_bytes: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def estimate(request: Request, job: Job, workers: int) -> Estimate:
    """`job` debiases a few episodes as a probe. The whole run would have this many `workers`."""
    corpus = request.corpus
    episodes = request.episodes
    in_rows = corpus.tasks_in_rows()
    tasks = {n: "" if request.settings.pool_tasks else in_rows.get(n) or corpus.meta.task_of(n) for n in episodes}
    members = by_task(tasks, episodes)
    method = load_method(request.settings)
    members = known_tasks(request.saved_model, members) if request.saved_model else comparable_tasks(members, method)
    frames = sum(corpus.lengths[index] for index in episodes)
    probe, setup_seconds, frame_seconds = _probe(request, max(members.values(), key=len)[:PROBED_EPISODES], job)
    seconds = FIXED_SECONDS + setup_seconds + frame_seconds * frames / min(workers, max(frames // FRAMES_PER_SHARD, 1))
    working = CHECKPOINT_BYTES * frames
    probed = probe.result.outcomes[0].index

    pictures = 0
    unaligned = probe.result.fallback or 0
    cameras = request.cameras if request.saved_model or method.needs_pictures(unaligned) else []
    if cameras:
        camera_seconds, pictures = _camera_cost(request, members, probed)
        seconds += camera_seconds / workers
        working += SKETCH_BYTES * len(cameras) * frames // request.extractor.stride

    watched = EpisodeReader(corpus, probe.model.robot).watched if method.drops_pauses else []
    rows, *videos = bytes_needed(corpus, episodes, cameras or watched) if as_remote(corpus.root) else [0]
    download = round(rows * column_share(corpus, probed) + sum(videos)) if rows else 0
    working += min(download, round(cache_limit()))
    stored = FRAME.itemsize * frames + EPISODE.itemsize * len(episodes) + _peer_bytes(probe.model, members)
    return Estimate(len(episodes), frames, workers, seconds, pictures, download, working, stored + REPORT_BYTES)


def _probe(request: Request, episodes: Sequence[int], job: Job) -> tuple[NewPlan, float, float]:
    """Debias a few episodes without the encoder. Return the plan, the total seconds, and the seconds per frame."""
    saved = request.saved_model
    saved = saved and replace(saved, rate_model=saved.rate_model and saved.rate_model.without_cameras())
    settings = request.settings if saved else replace(request.settings, pool_tasks=True)
    small = replace(request, episodes=episodes, settings=settings, cameras=(), saved_model=saved)
    plan, setup_seconds = _timed(lambda: make_plan(small, Path(), job))
    tasks = {outcome.index: plan.result.tasks[outcome.index] for outcome in plan.result.outcomes}
    reader = EpisodeReader(request.corpus, plan.model.robot)

    def stages() -> None:
        reader.measure(tasks, job)
        drafts, _ = draft_shard(reader, [(index, plan.model.tasks[task].peers) for index, task in tasks.items()])
        episodes = [EpisodeInputs(draft, tasks[draft.index], 0, ()) for draft in drafts]
        plan.model.retime(request.corpus, frozenset(), episodes)

    frames = sum(request.corpus.lengths[index] for index in tasks)
    return plan, setup_seconds, _timed(stages)[1] * (1 + SURVEYING) / frames


def _peer_bytes(probed: PaceModel, members: Mapping[str, Sequence[int]]) -> int:
    """Estimate the bytes of the stored reference episodes, which are most of a model with many tasks."""
    peers = next(iter(probed.tasks.values())).peers
    size = len(pickle.dumps(peers.routes[0])) if peers else 0
    return size * sum(min(len(indices), MAX_PEERS) for indices in members.values())


def _camera_cost(request: Request, members: Mapping[str, Sequence[int]], probed: int) -> tuple[float, int]:
    """One core's seconds, and the pictures to encode."""
    lengths = request.corpus.lengths
    encoder = request.encoder.load()
    extractor = request.extractor
    counts = extractor.picture_counts(members)
    for camera in request.cameras:
        request.corpus.clip(probed, camera)  # so that no download is timed
    _, scanning = _timed(lambda: [extractor.scan(probed, c, counts[probed], encoder.size) for c in request.cameras])
    blank = np.zeros((max(PROBED_PICTURES, encoder.batch), encoder.size, encoder.size, 3), np.uint8)
    encoder.encode(blank[:1])
    _, encoding = _timed(lambda: encoder.encode(blank))
    pictures_per_camera = sum(np.clip(count, 1, lengths[index] / extractor.stride) for index, count in counts.items())
    pictures = round(len(request.cameras) * pictures_per_camera)
    frames = sum(lengths[index] for index in counts)
    return scanning * frames / lengths[probed] + pictures * encoding / len(blank), pictures


def _timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start
