"""What `debias` would take, from the metadata and from timing a few episodes here."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from demosmith.corpus import Corpus
from demosmith.corpus.channels.file import ChannelsFile
from demosmith.corpus.files import bytes_needed, column_share
from demosmith.corpus.places import as_remote
from demosmith.corpus.remote.cache import cache_limit
from demosmith.jobs import Job
from demosmith.pace.cameras import usable_cameras, wants_pictures
from demosmith.pace.draft import draft_episode
from demosmith.pace.pipeline import FRAMES_A_SHARD, Planner
from demosmith.pace.plan_format import FRAME
from demosmith.pace.predictions import Subject
from demosmith.pace.recording import Recording, by_task, with_enough_episodes
from demosmith.pace.settings import Inputs, Settings
from demosmith.pace.vision.student import SKETCH_WIDTH
from demosmith.vision.choice import EncoderChoice

PROBED_EPISODES, PROBED_PICTURES = 12, 3
# Reading, checking and hashing, as a share of the stages that are timed.
SURVEYING = 0.1
# Bytes on the shelf for each frame, its draft and its timing; and the bytes of a report.
SHELVED, REPORT = 52, 5_000_000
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


def estimate(
    corpus: Corpus,
    episodes: Sequence[int],
    stated: ChannelsFile,
    settings: Settings,
    device: str,
    job: Job,
    workers: int,
) -> Estimate:
    """`job` runs the probe, and so many `workers` would run the whole."""
    tasks = {index: "" if settings.pool_tasks else corpus.meta.task_of(index) for index in episodes}
    members, frames = with_enough_episodes(by_task(tasks, tasks)), sum(corpus.lengths[index] for index in episodes)
    probed, cameras = max(members.values(), key=len)[:PROBED_EPISODES], usable_cameras(corpus, settings, [])
    blind = replace(settings, encoder="none", inputs=Inputs.POSE, pool_tasks=True)
    made, setting_up = _timed(lambda: Planner(corpus, blind, None, device, job).plan(probed, stated, Path()))
    model, retimed = made.model, [outcome.index for outcome in made.result.outcomes]
    recording = Recording(corpus, model.yardstick)

    def stages() -> object:
        recording.measured([retimed], job)
        subjects = [Subject(draft_episode(recording, index, model.tasks[""].peers), "", 0, ()) for index in retimed]
        return model.retime(corpus, frozenset(), subjects)

    a_frame = _timed(stages)[1] * (1 + SURVEYING) / sum(corpus.lengths[index] for index in retimed)
    seconds = setting_up + a_frame * frames / min(workers, max(frames // FRAMES_A_SHARD, 1))
    pictures, working = 0, SHELVED * frames
    if cameras := cameras if wants_pictures(settings, made.result.fallback or 0) else []:
        looking, pictures, stride = _looking(
            corpus, cameras, members, settings, EncoderChoice(settings.encoder, device), retimed[0]
        )
        seconds += looking / workers
        working += 2 * SKETCH_WIDTH * len(cameras) * frames // stride
    rows, *videos = bytes_needed(corpus, episodes, cameras) if as_remote(corpus.root) else [0]
    download = round(rows * column_share(corpus, probed[0]) + sum(videos)) if rows else 0
    working += min(download, round(cache_limit()))
    return Estimate(
        len(episodes), frames, workers, seconds, pictures, download, working, FRAME.itemsize * frames + REPORT
    )


def _looking(
    corpus: Corpus,
    cameras: Sequence[str],
    members: Mapping[str, Sequence[int]],
    settings: Settings,
    choice: EncoderChoice,
    probed: int,
) -> tuple[float, int, int]:
    """One core's seconds, the pictures to encode, and the frames between thumbnails."""
    from demosmith.pace.vision.features import Looker

    looker, encoder = Looker(corpus, cameras, choice, settings.picture_every), choice.load()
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
