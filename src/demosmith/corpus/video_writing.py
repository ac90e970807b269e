"""Encode frames, and join clips into one file by copying their packets."""

import itertools
import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from demosmith.corpus.video import Clip, open_video
from demosmith.errors import UsageError

_X265 = "open-gop=0:bframes=0:frame-threads=1:pools=none:ctu=16:log-level=error"
# Codec → its encoder and options. A keyframe every second frame, as lerobot records, keeps random access fast.
COLOUR_ENCODERS = {
    "h264": ("libx264", {"crf": "20", "g": "2", "bf": "0", "preset": "veryfast"}),
    # With its usual look-ahead, SVT-AV1 3.0 garbles some frames between keyframes that are so close.
    "av1": ("libsvtav1", {"crf": "30", "g": "2", "preset": "12", "svtav1-params": "lp=1:pred-struct=1"}),
    "hevc": ("libx265", {"crf": "20", "g": "2", "preset": "ultrafast", "x265-params": _X265}),
    "vp9": ("libvpx-vp9", {"crf": "25", "g": "2", "b": "0", "deadline": "realtime", "cpu-used": "8"}),
    "mpeg4": ("mpeg4", {"g": "2", "bf": "0", "qmin": "2", "qmax": "3"}),
}
_DEPTH = {"x265-params": "lossless=1:keyint=2:open-gop=0:bframes=0:log-level=error", "preset": "ultrafast"}
_COLOUR_TAGS = ("colorspace", "color_range")


def frame_rate(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


def encode_clip(
    frames: Iterable[av.VideoFrame], path: Path, fps: float, depth: bool = False, codec: str | None = None
) -> Path:
    """Encode colour in `codec`, or in H.264 if that is none that is written. Depth stays lossless."""
    os.environ.setdefault("SVT_LOG", "1")  # it would print its settings for every episode
    frames = iter(frames)
    first = next(frames)
    encoder, pixel_format, options = _depth_encoder(first) if depth else _colour_encoder(first, codec)
    with av.open(str(path), "w", format="mp4") as container:
        if encoder == "ffv1" and encoder not in container.supported_codecs:
            raise UsageError(
                "this depth needs FFV1, which this PyAV cannot put into MP4.\nUpgrade it: pip install -U av"
            )
        stream: Any = container.add_stream(encoder, frame_rate(fps), options)
        coding = stream.codec_context
        coding.width, coding.height, coding.pix_fmt = first.width, first.height, pixel_format
        coding.thread_count = 1  # the output would depend on the number of threads
        if not first.format.is_rgb:
            for tag in _COLOUR_TAGS:
                setattr(coding, tag, getattr(first, tag))
        for number, frame in enumerate(itertools.chain([first], frames)):
            frame.pts = number
            frame.time_base = 1 / frame_rate(fps)
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encoder_settings(codec: str, depth: bool) -> dict[str, Any]:
    """What LeRobot's metadata says of the encoder, for a clip that `encode_clip` wrote."""
    options = {} if depth else COLOUR_ENCODERS[codec][1]
    stated = {name: options.get(name) for name in ("g", "crf", "preset")}
    settings = {name: int(value) if value and value.isdecimal() else value for name, value in stated.items()}
    others = {"fast_decode": 0, "extra_options": {}, "video_backend": "pyav"}
    return {f"video.{name}": value for name, value in (settings | others).items()}


def _colour_encoder(frame: av.VideoFrame, codec: str | None) -> tuple[str, str, dict[str, str]]:
    """The encoder, pixel format and options."""
    encoder, options = COLOUR_ENCODERS.get(codec or "", COLOUR_ENCODERS["h264"])
    if encoder not in av.codecs_available:
        raise UsageError(f"this PyAV cannot encode {codec}.\nUpgrade it, or add --codec h264.")
    is_odd = frame.width % 2 or frame.height % 2
    wanted = ["yuv444p"] if is_odd else [frame.format.name] * frame.format.name.startswith("yuv") + ["yuv420p"]
    if not (usable := [name for name in wanted if name in _pixel_formats(encoder)]):
        raise UsageError(
            f"pictures of {frame.height} × {frame.width} cannot be encoded as {codec}, which needs even sides.\n"
            "Add --resize with even sides, or --codec h264."
        )
    return encoder, usable[0], dict(options)


def _pixel_formats(encoder: str) -> set[str]:
    return {format.name for format in av.Codec(encoder, "w").video_formats or ()}


def _depth_encoder(frame: av.VideoFrame) -> tuple[str, str, dict[str, str]]:
    source = frame.format.name
    # x265 refuses pictures that are smaller than its blocks.
    fits = min(frame.width, frame.height) >= 64 and source in _pixel_formats("libx265")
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
