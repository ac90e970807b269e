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
from demosmith.motion.task_groups import by_task
from demosmith.pace.draft import draft_episode
from demosmith.pace.episodes import MOST_PEERS, Recording
from demosmith.pace.model import FittedModel
from demosmith.pace.pipeline import FRAMES_A_SHARD, MadePlan, Planner
from demosmith.pace.rate_model.cameras import wants_pictures
from demosmith.pace.rate_model.keyframes import SKETCH_WIDTH
from demosmith.pace.rate_model.model import Subject
from demosmith.pace.request import Request
from demosmith.retiming.plan_format import EPISODE, FRAME
from demosmith.running.job import Job

PROBED_EPISODES, PROBED_PICTURES = 12, 3
# Reading, checking and hashing, as a share of the stages that are timed.
SURVEYING = 0.1
# Starting the program and its workers, and drawing the report.
FIXED_SECONDS = 4
# Bytes on the shelf for each frame, its draft and its timing; and the bytes of a report.
SHELVED, REPORT = 57, 5_000_000
Value = TypeVar("Value")


@dataclass(frozen=True)
class Estimate:
    """`seconds` leave out the download. `working_bytes` are in the cache while the job runs."""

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
    """`job` runs the probe, and so many `workers` would run the whole."""
    corpus, episodes, settings, saved = request.corpus, request.episodes, request.settings, request.saved
    in_rows = corpus.tasks_in_rows()
    tasks = {
        index: "" if settings.pool_tasks else in_rows.get(index) or corpus.meta.task_of(index) for index in episodes
    }
    members, frames = request.comparable(by_task(tasks, tasks)), sum(corpus.lengths[index] for index in episodes)
    made, setting_up, a_frame = _probe(request, max(members.values(), key=len)[:PROBED_EPISODES], job)
    seconds = FIXED_SECONDS + setting_up + a_frame * frames / min(workers, max(frames // FRAMES_A_SHARD, 1))
    pictures, working, probed = 0, SHELVED * frames, made.result.outcomes[0].index
    if cameras := request.cameras([]) if saved or wants_pictures(settings, made.result.fallback or 0) else []:
        looking, pictures, stride = _looking(request, cameras, members, probed)
        seconds += looking / workers
        working += 2 * SKETCH_WIDTH * len(cameras) * frames // stride
    rows, *videos = bytes_needed(corpus, episodes, cameras) if as_remote(corpus.root) else [0]
    download = round(rows * column_share(corpus, probed) + sum(videos)) if rows else 0
    working += min(download, round(cache_limit()))
    stored = FRAME.itemsize * frames + EPISODE.itemsize * len(episodes) + _peer_bytes(made.model, members) + REPORT
    return Estimate(len(episodes), frames, workers, seconds, pictures, download, working, stored)


def _probe(request: Request, episodes: Sequence[int], job: Job) -> tuple[MadePlan, float, float]:
    """Debias a few episodes without pictures. Gives the seconds that this took, and those that grow with each frame."""
    saved = request.saved and replace(request.saved, rates=request.saved.rates.blind())
    blind = request.settings if saved else replace(request.settings, encoder="none", inputs=None, pool_tasks=True)
    planner = Planner(replace(request, episodes=episodes, settings=blind, saved=saved), job)
    made, setting_up = _timed(lambda: planner.plan(Path()))
    model, tasks = made.model, {outcome.index: made.result.tasks[outcome.index] for outcome in made.result.outcomes}
    recording = Recording(request.corpus, model.yardstick)

    def stages() -> object:
        recording.measured([list(tasks)], job)
        drafts = {index: draft_episode(recording, index, model.tasks[task].peers) for index, task in tasks.items()}
        return model.retime(request.corpus, frozenset(), [Subject(drafts[n], task, 0, ()) for n, task in tasks.items()])

    frames = sum(request.corpus.lengths[index] for index in tasks)
    return made, setting_up, _timed(stages)[1] * (1 + SURVEYING) / frames


def _peer_bytes(probed: FittedModel, members: Mapping[str, Sequence[int]]) -> int:
    """Most of a saved model, if there are many tasks."""
    peers = next(iter(probed.tasks.values())).peers
    a_peer = len(pickle.dumps(peers.routes[0])) if peers else 0
    return a_peer * sum(min(len(own), MOST_PEERS) for own in members.values())


def _looking(
    request: Request, cameras: Sequence[str], members: Mapping[str, Sequence[int]], probed: int
) -> tuple[float, int, int]:
    """One core's seconds, the pictures to encode, and the frames between thumbnails."""
    from demosmith.pace.rate_model.image_features import Looker

    corpus, encoder = request.corpus, request.encoder.load()
    looker = Looker(corpus, cameras, request.encoder, request.settings.picture_every)
    counts = looker.picture_counts(members)
    for camera in cameras:
        corpus.clip(probed, camera)  # so that no download is timed
    scanning = _timed(lambda: [looker.scan(probed, camera, counts[probed], encoder.size) for camera in cameras])[1]
    blank = np.zeros((max(PROBED_PICTURES, encoder.batch), encoder.size, encoder.size, 3), np.uint8)
    encoder.encode(blank[:1])
    pictures = round(
        len(cameras) * sum(np.clip(count, 1, corpus.lengths[n] / looker.stride) for n, count in counts.items())
    )
    frames = sum(corpus.lengths[index] for index in counts)
    return (
        scanning * frames / corpus.lengths[probed] + pictures * _timed(lambda: encoder.encode(blank))[1] / len(blank),
        pictures,
        looker.stride,
    )


def _timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start
