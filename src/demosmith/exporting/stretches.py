"""Find the runs of episodes whose video can be copied together, though not each begins on a keyframe."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from demosmith.corpus.video import Clip


def in_stretches(clips: Iterable[Clip]) -> Iterator[Clip]:
    """The same clips, each marked with the stretch that it lies `within`, where that spares encoding."""
    waiting: list[Clip] = []
    for clip in clips:
        if waiting and not _continues(waiting, clip):
            yield from _marked(waiting)
            waiting = []
        waiting.append(clip)
    yield from _marked(waiting)


def _continues(run: list[Clip], clip: Clip) -> bool:
    """Whether the clip comes next in the file, and needs the run before it to be decoded."""
    follows = clip.video.path == run[-1].video.path and clip.numbers[0] == run[-1].numbers[-1] + 1
    return bool(follows and run[0].numbers[0] in clip.video.keyframes and clip.numbers[0] not in clip.video.keyframes)


def _marked(run: list[Clip]) -> list[Clip]:
    for count in range(len(run), 1, -1):
        stretch = Clip(run[0].video, np.concatenate([clip.numbers for clip in run[:count]]))
        if stretch.stands_alone:
            return [replace(clip, within=stretch) for clip in run[:count]] + run[count:]
    return run
