"""Read chosen frames of a video by their number, decoding as few others as possible."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from demosmith.arrays import Floats, Ints, Picture, sides_of
from demosmith.corpus.places import readable
from demosmith.errors import MalformedError

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

# Recorders often stop the camera a moment after the table.
SPARE_FRAMES = 2
_CONTAINER_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder", "creation_time"}
_STREAM_TAGS = {"handler_name", "vendor_id", "language"}


@dataclass(frozen=True)
class VideoIndex:
    """When each frame of a file is shown, in ticks of `time_base` seconds, and which are keyframes.

    `stored_at` is each frame's place in the file's order of packets, which differs where there are B-frames.
    `has_tags` says whether it carries free text, such as a comment or where it was filmed.
    """

    path: Path
    ticks: Ints
    time_base: float
    keyframes: Ints
    stored_at: Ints
    height: int
    width: int
    codec: str
    has_audio: bool = False
    has_tags: bool = False

    def __len__(self) -> int:
        return len(self.ticks)

    @property
    def seconds(self) -> Floats:
        return self.ticks * self.time_base

    def keyframe_before(self, number: int) -> int:
        """The last keyframe at or before frame `number`, or 0 if an edit list hides it."""
        count = int(np.searchsorted(self.keyframes, number, side="right"))
        return int(self.keyframes[count - 1]) if count else 0


@dataclass(frozen=True)
class Clip:
    """An episode's part of a video. `numbers` gives each row's frame in the file.

    `within` is a longer clip that holds this one, where several episodes are copied together.
    """

    video: VideoIndex
    numbers: Ints
    within: "Clip | None" = None

    @property
    def stands_alone(self) -> bool:
        """Whether its packets can be copied: they are contiguous, start at a keyframe, and need no others."""
        places = self.video.stored_at[self.numbers]
        consecutive = (np.diff(self.numbers) == 1).all()
        contiguous = places[0] == places.min() == places.max() + 1 - len(places)
        return bool(consecutive and contiguous and self.numbers[0] in self.video.keyframes)


@contextmanager
def open_video(path: Path) -> Iterator["InputContainer"]:
    import av  # PyAV stays out of a process that reads only rows

    with readable(path) as source, av.open(source, "r") as container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise MalformedError("it has no video stream")
        yield container


def index_video(path: Path) -> VideoIndex:
    """List a file's frames from its packets, without decoding any."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        shown = sorted(
            (packet.pts, packet.is_keyframe, place)
            for place, packet in enumerate(container.demux(stream))
            if packet.pts is not None and not packet.is_discard
        )
        if not shown or stream.time_base is None:
            raise MalformedError("it has no frames")
        ticks, is_key, stored_at = np.array(shown, dtype=np.int64).T
        coding = stream.codec_context
        return VideoIndex(
            path,
            ticks,
            float(stream.time_base),
            np.flatnonzero(is_key),
            stored_at,
            coding.height,
            coding.width,
            coding.codec.canonical_name,
            has_audio=bool(container.streams.audio),
            has_tags=bool({*container.metadata, *stream.metadata} - _CONTAINER_TAGS - _STREAM_TAGS),
        )


def whole_clip(path: Path) -> Clip:
    video = index_video(path)
    return Clip(video, np.arange(len(video)))


def decode_frames(video: VideoIndex, numbers: Ints) -> Iterator["VideoFrame"]:
    """The frames with these numbers, which must not decrease. Seeks whenever that skips frames."""
    with open_video(video.path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1  # threads decode ahead, which a seek throws away
        frames: Iterator[VideoFrame] = iter(())
        frame = None
        position = -1
        wanted = set(video.ticks[numbers].tolist())
        for number in numbers.tolist():
            if frame is None or number != position:
                keyframe = video.keyframe_before(number)
                if frame is None or keyframe > position + 1:
                    container.seek(int(video.ticks[keyframe]), stream=stream)
                    frames = _decode_onward(container, wanted)
                tick = video.ticks[number]
                frame = next((decoded for decoded in frames if (decoded.pts or 0) >= tick), None)
                if frame is None or frame.pts != tick:
                    raise MalformedError(f"frame {number} does not decode")
                position = number
            yield frame


def _decode_onward(container: "InputContainer", wanted: set[int]) -> Iterator["VideoFrame"]:
    """Decode from the current position, skipping frames that are neither wanted nor reference frames."""
    stream = container.streams.video[0]
    codec = stream.codec_context
    header = codec.extradata or b""
    # In HEVC with several temporal layers, a higher one may refer to such frames after all.
    may_skip = codec.name == "h264" or (codec.name == "hevc" and header[:1] == b"\1" and header[21] >> 3 & 7 == 1)
    for packet in container.demux(stream):
        if may_skip:
            codec.skip_frame = "DEFAULT" if packet.pts is None or packet.pts in wanted else "NONREF"
        yield from packet.decode()


def decode_pictures(video: VideoIndex, numbers: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
    """The frames with these numbers as RGB arrays, scaled to `size` × `size` if given."""
    from av.video.reformatter import VideoReformatter  # PyAV, as above

    scalers: dict[int | None, VideoReformatter] = defaultdict(VideoReformatter)
    for frame, side in zip(decode_frames(video, numbers), sides_of(size), strict=False):
        scaled = scalers[side].reformat(frame, side, side, "rgb24", interpolation="BICUBIC")
        yield np.array(scaled.to_ndarray(), dtype=np.uint8)
