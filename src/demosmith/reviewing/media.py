"""Each episode's pictures as a small video of its own that a browser plays, with frame n at n ÷ fps."""

import hashlib
import io
import threading
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from PIL import Image

from demosmith.arrays import Ints, Picture
from demosmith.corpus import Corpus, is_depth, reading_episode
from demosmith.corpus.features import camera_info
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.video import Clip, decode_frames
from demosmith.corpus.video_writing import JoinedVideo, encode_clip, stream_details
from demosmith.files.cache import cache_folder

CACHE_BYTES = 2 * 2**30
LONGEST_SIDE = 640
THUMBNAIL = 240


class Media:
    """The files are kept in the cache, where the oldest give way."""

    def __init__(self) -> None:
        self._folder = cache_folder() / "review"
        self._folder.mkdir(0o700, exist_ok=True)
        self._making: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def video(self, dataset: Corpus, index: int, camera: str, playable: Collection[str], frames: Ints | None) -> Path:
        """Of the given `frames`, or of all. Packets are copied if their codec is `playable`."""
        source = dataset.video_file(index, camera) or dataset.file(index)
        with reading_episode(source, index, camera):
            status = source.stat()
        stamp = str(source), status.st_size, status.st_mtime_ns, index, camera, dataset.fps, sorted(playable)
        digest = hashlib.sha256(repr(stamp).encode() + (b"" if frames is None else frames.tobytes()))
        path = self._folder / f"{digest.hexdigest()[:32]}.mp4"
        with self._making[path]:
            if not path.exists():
                self._make_room()
                partial = path.with_name(f"{uuid.uuid4().hex}.part")
                try:
                    _write(dataset, index, camera, playable, frames, partial)
                    partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)
        return path

    def _make_room(self) -> None:
        with suppress(OSError):  # another server may be doing the same
            files = sorted(((path.stat(), path) for path in self._folder.iterdir()), key=lambda own: -own[0].st_mtime)
            for (_, path), total in zip(files, np.cumsum([status.st_size for status, _ in files]), strict=True):
                if total > CACHE_BYTES:
                    path.unlink()


def thumbnail(dataset: Corpus, index: int, camera: str, frame: int) -> bytes:
    """A JPEG of that frame, or of the keyframe before it, which is quicker."""
    if clip := dataset.clip(index, camera):
        frame = int(
            np.searchsorted(clip.numbers, clip.video.keyframe_before(clip.numbers[min(frame, len(clip.numbers) - 1)]))
        )
    image = Image.fromarray(next(_pictures(dataset, index, camera, np.array([frame]))))
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    stored = io.BytesIO()
    image.save(stored, "jpeg")
    return stored.getvalue()


def _write(
    dataset: Corpus, index: int, camera: str, playable: Collection[str], frames: Ints | None, path: Path
) -> None:
    clip = dataset.clip(index, camera)
    with reading_episode(clip.video.path if clip else dataset.file(index), index, camera):
        if (
            clip
            and frames is None
            and clip.video.codec in playable
            and clip.stands_alone
            and _copied(clip, path, dataset.fps)
        ):
            return
        if frames is None:
            frames = np.arange(len(clip.numbers) if clip else len(dataset.episode(index)))
        if clip and not is_depth(camera, dataset.meta.features[camera]):
            decoded = decode_frames(clip.video, clip.numbers[frames])
        else:
            decoded = (av.VideoFrame.from_ndarray(own, "rgb24") for own in _pictures(dataset, index, camera, frames))
        encode_clip(_for_browser(decoded), path, dataset.fps, codec="h264" if "h264" in playable else "vp9")


def _copied(clip: Clip, path: Path, fps: float) -> bool:
    """Browsers play only 8-bit 4:2:0 everywhere."""
    video = JoinedVideo(path, fps)
    try:
        video.append(clip)
    finally:
        video.close()
    return bool(stream_details(path)["video.pix_fmt"] in ("yuv420p", "yuvj420p"))


def _for_browser(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    scaler = av.video.reformatter.VideoReformatter()
    for frame in frames:
        scale = min(LONGEST_SIDE / max(frame.width, frame.height), 1)
        width, height = (max(round(side * scale / 2) * 2, 2) for side in (frame.width, frame.height))
        yield scaler.reformat(frame, width, height, "yuv420p")


def _pictures(dataset: Corpus, index: int, camera: str, frames: Ints) -> Iterator[Picture]:
    """Depth that is kept as arrays becomes grey, on the scale of its first map."""
    if isinstance(dataset.meta, Metadata) or not camera_info(dataset.meta.features[camera]).get("is_depth_map"):
        yield from dataset.pictures(index, camera, frames)
        return
    furthest = 0.0
    for values in map(np.nan_to_num, dataset.depth_maps(index, camera, frames)):
        furthest = furthest or float(np.quantile(values, 0.99))
        yield np.repeat(np.clip(255 * values / (furthest or 1), 0, 255).astype(np.uint8)[..., None], 3, axis=2)
