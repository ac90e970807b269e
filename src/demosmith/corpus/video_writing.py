"""Encode frames, and join clips into one file by copying their packets."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from demosmith.corpus.video import Clip, open_video

# A keyframe every second frame, as lerobot records, keeps random access fast.
_COLOUR = {"crf": "20", "g": "2", "bf": "0", "preset": "veryfast"}
_DEPTH = {"x265-params": "lossless=1:keyint=2:open-gop=0:bframes=0:log-level=error", "preset": "ultrafast"}
_COLOUR_TAGS = ("colorspace", "color_range")


def frame_rate(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


def encode_clip(frames: Iterable[av.VideoFrame], path: Path, fps: float, depth: bool = False) -> Path:
    """Encode colour as H.264, and depth losslessly in its own pixel format."""
    frames = iter(frames)
    first = next(frames)
    codec, pixel_format, options = _codec_for(first, depth)
    with av.open(str(path), "w", format="mp4") as container:
        stream: Any = container.add_stream(codec, frame_rate(fps), options)
        stream.width = first.width
        stream.height = first.height
        stream.pix_fmt = pixel_format
        stream.codec_context.thread_count = 1  # the output would depend on the number of threads
        if not first.format.is_rgb:
            for tag in _COLOUR_TAGS:
                setattr(stream.codec_context, tag, getattr(first, tag))
        for number, frame in enumerate(itertools.chain([first], frames)):
            frame.pts = number
            frame.time_base = 1 / frame_rate(fps)
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _codec_for(frame: av.VideoFrame, depth: bool) -> tuple[str, str, dict[str, str]]:
    """The codec, pixel format and options."""
    source = frame.format.name
    if not depth:
        yuv = "yuv444p" if frame.width % 2 or frame.height % 2 else "yuv420p"
        return "libx264", source if source == "yuvj420p" else yuv, dict(_COLOUR)
    supported = {format.name for format in av.Codec("libx265", "w").video_formats or ()}
    # x265 refuses pictures that are smaller than its blocks.
    fits = min(frame.width, frame.height) >= 64 and source in supported
    return ("libx265", source, dict(_DEPTH)) if fits else ("ffv1", source, {"g": "1"})


def stream_details(path: Path) -> dict[str, Any]:
    """What LeRobot's metadata says of a video, read from the file."""
    with open_video(path) as container:
        codec = container.streams.video[0].codec_context
        return {
            "video.height": codec.height,
            "video.width": codec.width,
            "video.codec": codec.codec.canonical_name,
            "video.pix_fmt": codec.pix_fmt,
            "has_audio": bool(container.streams.audio),
        }


class JoinedVideo:
    """A file that clips are appended to. Frame n is shown at exactly n / fps, whatever its source said."""

    def __init__(self, path: Path, fps: float) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.frames = self.size = 0
        self._rate = frame_rate(fps)
        options = {"movie_timescale": str(self._rate.numerator * 100)}
        self._container = av.open(str(path), "w", format="mp4", options=options)
        self._stream: Any = None
        self._signature: object = None

    def append(self, clip: Clip) -> bool:
        """Copy a clip that stands alone. False if it was encoded differently, and needs another file."""
        places = clip.video.stored_at[clip.numbers]
        shown_as = np.argsort(places).tolist()
        delay = int(np.max(np.arange(len(places)) - shown_as))
        with open_video(clip.video.path) as source:
            stream = source.streams.video[0]
            codec = stream.codec_context
            delay = max(delay, 2 * bool(codec.has_b_frames))
            signature = (codec.name, codec.width, codec.height, codec.pix_fmt, codec.extradata, delay)
            if self._stream is None:
                self._stream = self._container.add_stream_from_template(stream, opaque=True)
                self._signature = signature
                self._stream.time_base = 1 / self._rate
            if signature != self._signature:
                return False
            start = int(clip.video.ticks[clip.numbers[0]])
            source.seek(start, stream=stream)
            following = itertools.dropwhile(lambda packet: packet.pts != start, source.demux(stream))
            packets = itertools.islice(following, len(places))
            for place, (number, packet) in enumerate(zip(shown_as, packets, strict=True)):
                packet.stream = self._stream
                packet.time_base = 1 / self._rate
                packet.duration = 1
                packet.pts = self.frames + number
                packet.dts = self.frames + place - delay
                self.size += packet.size
                self._container.mux(packet)
        self.frames += len(places)
        return True

    def close(self) -> None:
        self._container.close()
