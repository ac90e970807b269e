"""Work out where episodes lie in a camera's joined videos, from the videos' frame counts."""

import itertools
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from demosmith.corpus.lerobot.paths import FileNumber, Paths, offset_columns, pointer_columns
from demosmith.corpus.reading import reading
from demosmith.corpus.video import VideoIndex, index_video
from demosmith.errors import DamagedFileError

Line: TypeAlias = dict[str, Any]


def place_in_videos(paths: Paths, camera: str, lines: Sequence[Line], lost: Container[int]) -> None:
    """Give the `lines`, which are in order, the file and the offsets that they lack, where the videos prove them.

    A recorder fills one file after another with episodes in order. So a run of episodes is placed if it fills the
    rest of a file exactly, or if only lost episodes can have followed it there.
    """
    pointers = pointer_columns(camera)
    columns = pointers + offset_columns(camera)
    files = paths.existing(camera)
    fps = float(paths.info["fps"])
    # The file and the frame at which the next episode starts. The file is None while that is unknown.
    file: FileNumber | None = (0, 0)
    start = 0
    index = lru_cache(1)(lambda file: _index(files[file]) if file in files else None)
    for row, line in enumerate(lines):
        if len(files) == 1 and columns[2] in line and pointers[1] not in line:
            line.update(zip(pointers, min(files), strict=True))
        if not all(name in line for name in columns):
            if line["episode_index"] - 1 in lost:
                file = None
            if pointers[1] in line and _file_of(line, pointers) != file:
                first_there = row == 0 or _file_of(lines[row - 1], pointers) != _file_of(line, pointers)
                file = _file_of(line, pointers) if first_there else None
                start = 0
            elif file and (video := index(file)) and start >= len(video):
                file = _file_after(file, files)
                start = 0
            if file and (video := index(file)):
                candidates = _consecutive(itertools.islice(lines, row, None), file, pointers)
                run = _run_in(video, start, candidates, lost)
                for other, span in zip(run, _time_spans(video, start, run, fps), strict=True):
                    other.update(zip(columns, (*file, *span), strict=True))
        placed = all(name in line for name in columns)
        file = _file_of(line, pointers) if placed else None
        start = round(line[columns[3]] * fps) if placed else 0


def _time_spans(video: VideoIndex, start: int, run: Sequence[Line], fps: float) -> Iterable[tuple[float, float]]:
    bounds = start + np.cumsum([0, *(line["length"] for line in run)])
    seconds = np.append(video.seconds, video.seconds[-1] + 1 / fps)
    return itertools.pairwise(seconds.take(bounds, mode="clip").tolist())


def _consecutive(lines: Iterable[Line], file: FileNumber, pointers: tuple[str, str]) -> list[Line]:
    """The leading episodes whose numbers are consecutive, and that are not said to be in another file."""
    run: list[Line] = []
    for line in lines:
        skips = run and line["episode_index"] != run[-1]["episode_index"] + 1
        if skips or _file_of(line, pointers) not in (None, file):
            break
        run.append(line)
    return run


def _run_in(video: VideoIndex, start: int, candidates: list[Line], lost: Container[int]) -> list[Line]:
    """Those of the candidates that provably lie in the video from frame `start` on."""
    stops = start + np.cumsum([line["length"] for line in candidates])
    if len(video) in stops:
        return candidates[: stops.tolist().index(len(video)) + 1]
    # Each episode is encoded apart, so it starts on a keyframe.
    lost_follow = candidates[-1]["episode_index"] + 1 in lost and np.isin(stops, video.keyframes).all()
    return candidates if lost_follow else []


def _file_of(line: Line, pointers: tuple[str, str]) -> FileNumber | None:
    return (int(line.get(pointers[0], 0)), int(line[pointers[1]])) if pointers[1] in line else None


def _file_after(file: FileNumber, files: Container[FileNumber]) -> FileNumber | None:
    """The very next file, if it exists. After a missing file, no episode's place is known."""
    return next((other for other in ((file[0], file[1] + 1), (file[0] + 1, 0)) if other in files), None)


def _index(path: Path) -> VideoIndex | None:
    with suppress(DamagedFileError), reading(path):
        return index_video(path)
    return None
