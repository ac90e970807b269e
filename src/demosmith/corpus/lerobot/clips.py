"""Decide which frame of a video belongs to each row of an episode."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.lerobot.metadata import EpisodeRecord, Metadata, reading
from demosmith.corpus.video import Clip, VideoIndex, index_video
from demosmith.errors import DatasetError

# Recorders often stop the camera a moment after the table.
SPARE_FRAMES = 2


@contextmanager
def reading_video(path: Path, episode: int, camera: str) -> Iterator[None]:
    remedy = f", or leave the episode out with --exclude {episode}, or choose other --cameras"
    with reading(path, f"episode {episode}, camera {camera}: ", remedy):
        try:
            yield
        except av.FFmpegError as error:
            raise (error if isinstance(error, FileNotFoundError) else ValueError(error.strerror)) from error


class ClipFinder:
    """Locates the episodes of one camera, by frame number where the counts agree and else by time."""

    def __init__(self, meta: Metadata, camera: str) -> None:
        self._meta = meta
        self._camera = camera
        self._video: VideoIndex | None = None
        self._residents: dict[Path, list[EpisodeRecord]] = defaultdict(list)
        for record in meta.episodes.values():
            self._residents[meta.video_file(record.index, camera)].append(record)

    def clip(self, episode: int, timestamps: Floats) -> Clip:
        path = self._meta.video_file(episode, self._camera)
        with reading_video(path, episode, self._camera):
            if self._video is None or self._video.path != path:
                self._video = index_video(path)
            own = self._own_frames(self._meta.episodes[episode], self._video)
        if len(own) == len(timestamps):
            return Clip(self._video, own)
        return Clip(self._video, self._by_time(episode, own, self._video.seconds[own], timestamps))

    def _own_frames(self, record: EpisodeRecord, video: VideoIndex) -> Ints:
        residents = self._residents[video.path]
        if not self._meta.joined or (len(residents) == 1 and record.length == len(video)):
            return np.arange(len(video))
        if sum(other.length for other in residents) == len(video):
            # Counting is exact, whereas stored offsets are sums of rounded durations.
            start = self._offset(record, "from")
            earlier = sum(other.length for other in residents if self._offset(other, "from") < start)
            return earlier + np.arange(record.length)
        span = np.array([self._offset(record, "from"), self._offset(record, "to")]) - 0.5 / self._meta.fps
        return np.arange(*np.searchsorted(video.seconds, span))

    def _offset(self, record: EpisodeRecord, end: str) -> float:
        return float(record.fields[f"videos/{self._camera}/{end}_timestamp"])

    def _by_time(self, episode: int, own: Ints, seconds: Floats, timestamps: Floats) -> Ints:
        if len(own) > 1:
            seconds = seconds - seconds[0]
            nearest = np.rint(np.interp(timestamps, seconds, np.arange(len(own)))).astype(np.int64)
            step = max(float(np.median(np.diff(seconds))), 1 / self._meta.fps)
            all_found = np.abs(seconds[nearest] - timestamps).max() <= 0.75 * step
            if all_found and seconds[-1] - timestamps[-1] <= (SPARE_FRAMES + 0.5) * step:
                return own[np.maximum.accumulate(nearest)]
        cause = "A discarded take is probably still in the video"
        raise DatasetError(
            f"episode {episode}, camera {self._camera}: "
            f"the video has {len(own)} frames but the table has {len(timestamps)} rows.\n"
            f"{cause if len(own) > len(timestamps) else 'The video is cut short, or its offsets are wrong'}. "
            f"Leave the episode out with --exclude {episode}."
        )
