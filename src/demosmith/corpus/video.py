"""Read chosen frames of a video by their number, decoding as few others as possible."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from demosmith.arrays import Floats, Ints, Picture, sides_of
from demosmith.corpus.places import readable
from demosmith.errors import MalformedError

# Recorders often stop the camera a moment after the table.
SPARE_FRAMES = 2
_TECHNICAL_TAGS = frozenset(
    (
        "major_brand",
        "minor_version",
        "compatible_brands",
        "encoder",
        "handler_name",
        "vendor_id",
        "language",
        "creation_time",
    )
)


@dataclass(frozen=True)
class VideoIndex:
    """When each frame of a file is shown, in ticks of `time_base`, and which are keyframes.

    `stored_at` is each frame's place in the file's order of packets, which differs where there are B-frames.
    `has_tags` says whether it carries free text, such as a comment or where it was filmed.
    """

    path: Path
    ticks: Ints
    time_base: Fraction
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
        return self.ticks * float(self.time_base)

    def keyframe_before(self, number: int) -> int:
        """The last keyframe at or before frame `number`. An edit list may hide the first; then the start."""
        count = int(np.searchsorted(self.keyframes, number, side="right"))
        return int(self.keyframes[count - 1]) if count else 0


@dataclass(frozen=True)
class Clip:
    """An episode's part of a video: the number, in the file, of each row's frame.

    It may lie `within` a longer clip, of episodes that are copied together.
    """

    video: VideoIndex
    numbers: Ints
    within: "Clip | None" = None

    @property
    def stands_alone(self) -> bool:
        """Whether its packets can be copied: they are in one piece, from a keyframe on, and need no others."""
        places = self.video.stored_at[self.numbers]
        in_one_piece = (np.diff(self.numbers) == 1).all() and places[0] == places.min() == places.max() + 1 - len(
            places
        )
        return bool(in_one_piece and self.numbers[0] in self.video.keyframes)


@contextmanager
def open_video(path: Path) -> Iterator[av.container.InputContainer]:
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
            stream.time_base,
            np.flatnonzero(is_key),
            stored_at,
            coding.height,
            coding.width,
            coding.codec.canonical_name,
            has_audio=bool(container.streams.audio),
            has_tags=not _TECHNICAL_TAGS.issuperset([*container.metadata, *stream.metadata]),
        )


def whole_clip(path: Path) -> Clip:
    return Clip(video := index_video(path), np.arange(len(video)))


def decode_frames(video: VideoIndex, numbers: Ints) -> Iterator[av.VideoFrame]:
    """The frames with these numbers, which must not decrease. Seeks whenever that skips frames."""
    with open_video(video.path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1  # threads decode ahead, which a seek throws away
        frames: Iterator[av.VideoFrame] = iter(())
        frame = None
        position = -1
        wanted = set(video.ticks[numbers].tolist())
        for number in numbers.tolist():
            if frame is None or number != position:
                keyframe = video.keyframe_before(number)
                if frame is None or keyframe > position + 1:
                    container.seek(int(video.ticks[keyframe]), stream=stream)
                    frames = _decoded(container, wanted)
                tick = video.ticks[number]
                frame = next((found for found in frames if (found.pts or 0) >= tick), None)
                if frame is None or frame.pts != tick:
                    raise MalformedError(f"frame {number} does not decode")
                position = number
            yield frame


def _decoded(container: av.container.InputContainer, wanted: set[int]) -> Iterator[av.VideoFrame]:
    """From here on, without the frames that neither are wanted nor are referred to by others."""
    stream = container.streams.video[0]
    codec = stream.codec_context
    header = stream.codec_context.extradata or b""
    # In HEVC with several temporal layers, a higher one may refer to such frames after all.
    may_skip = codec.name == "h264" or (codec.name == "hevc" and header[:1] == b"\1" and header[21] >> 3 & 7 == 1)
    for packet in container.demux(stream):
        if may_skip:
            codec.skip_frame = "DEFAULT" if packet.pts is None or packet.pts in wanted else "NONREF"
        yield from packet.decode()


def decode_pictures(video: VideoIndex, numbers: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
    """`decode_frames` as RGB arrays, scaled to `size` × `size` in the decoder if given."""
    scalers: dict[int | None, VideoReformatter] = defaultdict(VideoReformatter)
    for frame, side in zip(decode_frames(video, numbers), sides_of(size), strict=False):
        scaled = scalers[side].reformat(frame, side, side, "rgb24", interpolation="BICUBIC")
        yield np.array(scaled.to_ndarray(), dtype=np.uint8)
