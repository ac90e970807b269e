"""Write the video files of one camera."""

from pathlib import Path
from typing import Any

import numpy as np

from demosmith.corpus.features import camera_info, is_depth
from demosmith.corpus.lerobot.paths import offset_columns
from demosmith.corpus.lerobot.writing.layout import LONGEST_VIDEO, VIDEO_MEGABYTES, Layout
from demosmith.corpus.places import copy_file
from demosmith.corpus.video import Clip
from demosmith.corpus.video_writing import JoinedVideo, encoder_settings, stream_details


class VideoFiles:
    """`muted` says whether a clip had sound that was left out."""

    def __init__(self, root: Path, layout: Layout, camera: str) -> None:
        self._root = root
        self._layout = layout
        self._camera = camera
        self._file: JoinedVideo | None = None
        self._number = -1
        self._last_start = 0
        self._last: Clip | None = None
        self._encoded_as: set[str | None] = set()  # None for a clip that was only copied
        self.muted = False

    def add(self, clip: Clip, encoded: bool) -> dict[str, Any]:
        """Copy an episode's clip, or the clip that it lies within, which must stand alone. Return its place."""
        self._encoded_as.add(clip.video.codec if encoded else None)
        stretch = clip.within or clip
        fps = self._layout.fps
        if stretch is not self._last:
            self._last = stretch
            self._last_start = self._copy(stretch)
        start = self._last_start + int(clip.numbers[0] - stretch.numbers[0])
        # From frame counts, because sums of durations drift.
        offsets = zip(offset_columns(self._camera), (start / fps, (start + len(clip.numbers)) / fps), strict=True)
        return {**self._layout.pointers(self._number, self._camera), **dict(offsets)}

    def details(self) -> dict[str, Any]:
        """What the files hold. A stated setting of the encoder that no longer holds for all clips is null."""
        feature = self._layout.features[self._camera]
        stated = camera_info(feature)
        depth = is_depth(self._camera, feature)
        used = [encoder_settings(codec, depth) if codec else stated for codec in self._encoded_as]
        settings = {}
        for name in stated.keys() & encoder_settings("h264", depth):
            first, *others = (own.get(name) for own in used)
            settings[name] = (
                first if all(other == first for other in others) else {} if isinstance(first, dict) else None
            )
        return settings | stream_details(self._path(0))

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _copy(self, clip: Clip) -> int:
        """Copy a clip, and return the number of its first frame in the file that it went to."""
        count = len(clip.numbers)
        as_file = not self._layout.joined and self._is_whole_and_exact(clip) and not clip.video.has_tags
        self.muted |= clip.video.has_audio and not as_file
        if self._layout.joined and self._file and self._has_room(self._file, count) and self._file.append(clip):
            return self._file.frames - count
        self.close()
        self._number += 1
        if as_file:
            self._path(self._number).parent.mkdir(parents=True, exist_ok=True)
            copy_file(clip.video.path, self._path(self._number))
        else:
            self._file = JoinedVideo(self._path(self._number), self._layout.fps)
            self._file.append(clip)
        return 0

    def _has_room(self, file: JoinedVideo, frames: int) -> bool:
        return file.size < VIDEO_MEGABYTES * 2**20 and file.frames + frames <= LONGEST_VIDEO * self._layout.fps

    def _is_whole_and_exact(self, clip: Clip) -> bool:
        if len(clip.video) != len(clip.numbers) or clip.video.path.suffix != ".mp4":
            return False
        return bool(np.abs(clip.video.seconds - clip.numbers / self._layout.fps).max() < 1e-5)

    def _path(self, number: int) -> Path:
        return self._root / self._layout.file(number, self._camera)
