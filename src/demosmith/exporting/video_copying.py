"""Find the clips that can be copied without encoding: those between keyframes, alone or with their neighbours."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from demosmith.corpus.lerobot.writing import Layout
from demosmith.corpus.targets import colour_cameras
from demosmith.corpus.video import Clip
from demosmith.corpus.video_writing import COLOUR_ENCODERS
from demosmith.exporting.pictures import PictureFormat
from demosmith.exporting.sources.source import Source


def camera_formats(
    sources: Sequence[Source], layout: Layout, asked: PictureFormat, notes: list[str]
) -> dict[str, PictureFormat]:
    """What each camera is written as. It states one codec, and lerobot joins only videos of one."""
    formats = dict.fromkeys(layout.keys_of("video", "image"), PictureFormat())
    for camera in colour_cameras(layout.features):
        formats[camera] = asked
        codecs = [] if asked.codec or len(sources) == 1 else [_codec(source, camera) for source in sources]
        if len(set(codecs)) > 1:
            formats[camera] = replace(asked, codec=codecs[0] if codecs[0] in COLOUR_ENCODERS else "h264")
            notes.append(f"The sources differ in the codec of {camera}, so all of it is {formats[camera].codec}.")
    return formats


def _codec(source: Source, camera: str) -> str | None:
    with source.renumbering_errors():
        clip = source.corpus.clip(source.episodes[0], source.renaming.old_name(camera))
    return clip.video.codec if clip else None


def copyable_clips(
    source: Source, episodes: Sequence[int], camera: str, joined: bool, wanted: PictureFormat
) -> Iterator[Clip | None]:
    """Each episode's clip, or None if it may need encoding. `joined` says that episodes share the output's files."""
    if source.retimer or not source.corpus.video_file(episodes[0], camera):
        return itertools.repeat(None)
    clips: Iterable[Clip] = filter(None, (source.corpus.clip(index, camera) for index in episodes))
    if joined:
        clips = _with_runs_marked(clips)
    return (clip if wanted.fits(clip.video) and (clip.within or clip.stands_alone) else None for clip in clips)


def _with_runs_marked(clips: Iterable[Clip]) -> Iterator[Clip]:
    run: list[Clip] = []
    for clip in clips:
        if run and not _continues(run, clip):
            yield from _marked(run)
            run = []
        run.append(clip)
    yield from _marked(run)


def _continues(run: list[Clip], clip: Clip) -> bool:
    """Whether the clip comes next in the file, and cannot be decoded without the run."""
    follows = clip.video.path == run[-1].video.path and clip.numbers[0] == run[-1].numbers[-1] + 1
    return bool(follows and run[0].numbers[0] in clip.video.keyframes and clip.numbers[0] not in clip.video.keyframes)


def _marked(run: list[Clip]) -> list[Clip]:
    """Set `within` on the longest prefix of the run that can be copied as one clip."""
    for count in range(len(run), 1, -1):
        prefix = Clip(run[0].video, np.concatenate([clip.numbers for clip in run[:count]]))
        if prefix.stands_alone:
            return [replace(clip, within=prefix) for clip in run[:count]] + run[count:]
    return run
