"""Decide which frame of a video belongs to each row of an episode."""

from functools import cached_property, lru_cache

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.lerobot.paths import offset_columns
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.video import SPARE_FRAMES, Clip, VideoIndex, index_video
from demosmith.errors import OffsetError, frame_count_error


class ClipFinder:
    """Locates the episodes of one camera, by frame number where the counts agree and else by time."""

    def __init__(self, meta: Metadata, camera: str, files: Ints) -> None:
        """`files` numbers each episode's video."""
        self._meta = meta
        self._camera = camera
        self._files = files
        self._index_video = lru_cache(1)(index_video)

    def clip(self, episode: int, timestamps: Floats) -> Clip:
        path = self._meta.file(episode, self._camera)
        with reading_episode(path, episode, self._camera):
            video = self._index_video(path)
        frames = self._episode_frames(episode, video) if self._meta.joined else np.arange(len(video))
        if len(frames) != len(timestamps):
            frames = self._by_time(episode, frames, video, timestamps)
        return Clip(video, frames)

    def _episode_frames(self, episode: int, video: VideoIndex) -> Ints:
        for column in offset_columns(self._camera):
            self._meta.stated(episode, column, self._camera)
        episodes = self._meta.episodes
        starts, stops = self._offsets
        row = episodes.row_of(episode)
        sharing = np.flatnonzero(self._files == self._files[row])
        lengths = episodes.lengths[sharing]
        half = 0.5 / self._meta.fps
        if lengths.sum() == len(video):
            # Counting is exact, whereas stored offsets are sums of rounded durations, or plain wrong.
            order = np.argsort(starts[sharing], kind="stable")
            firsts = np.cumsum(lengths[order]) - lengths[order]
            if np.abs(starts[sharing[order]] * self._meta.fps - firsts).max() > lengths.min() / 2:
                order = np.arange(len(sharing))
                firsts = np.cumsum(lengths) - lengths
            return firsts[sharing[order] == row][0] + np.arange(episodes.lengths[row])
        if starts[row] > video.seconds[-1] + half:
            raise OffsetError(
                f"it is said to start at {starts[row]:.2f} s of a video of {video.seconds[-1]:.2f} s.\n"
                "The video is cut short, or its offsets are wrong.",
                episode=episode,
                camera=self._camera,
                file=video.path,
            )
        return np.arange(*np.searchsorted(video.seconds, [starts[row] - half, stops[row] - half]))

    @cached_property
    def _offsets(self) -> list[Floats]:
        return [self._meta.episodes.column(name).to_numpy().astype(float) for name in offset_columns(self._camera)]

    def _by_time(self, episode: int, frames: Ints, video: VideoIndex, timestamps: Floats) -> Ints:
        if len(frames) > 1:
            seconds = video.seconds[frames] - video.seconds[frames[0]]
            nearest = np.rint(np.interp(timestamps, seconds, np.arange(len(frames)))).astype(np.int64)
            step = max(float(np.median(np.diff(seconds))), 1 / self._meta.fps)
            all_found = np.abs(seconds[nearest] - timestamps).max() <= 0.75 * step
            if all_found and seconds[-1] - timestamps[-1] <= (SPARE_FRAMES + 0.5) * step:
                return frames[np.maximum.accumulate(nearest)]
        raise frame_count_error(episode, self._camera, video.path, len(frames), len(timestamps))
