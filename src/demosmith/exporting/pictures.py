"""The codec and the size that the user asks of the colour cameras."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av
import pyarrow as pa
from PIL import Image

from demosmith.arrays import Picture
from demosmith.corpus.video import VideoIndex


@dataclass(frozen=True)
class PictureFormat:
    """None keeps the source's. `size` is the height and the width."""

    codec: str | None = None
    size: tuple[int, int] | None = None

    def fits(self, video: VideoIndex) -> bool:
        return self.codec in (None, video.codec) and self.size in (None, (video.height, video.width))

    def resized_frames(self, frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        height, width = self.size or (None, None)
        scaler = av.video.reformatter.VideoReformatter()
        return (scaler.reformat(frame, width, height, interpolation="BICUBIC") if height else frame for frame in frames)

    def resized_column(self, pictures: Iterable[Picture]) -> pa.Array:
        """Pictures that are stored in the table stay there, as PNG."""
        cells = []
        for picture in pictures:
            height, width = self.size or picture.shape[:2]
            stored = io.BytesIO()
            Image.fromarray(picture).resize((width, height), Image.Resampling.BICUBIC).save(
                stored, "png", compress_level=3
            )
            cells.append({"bytes": stored.getvalue(), "path": None})
        return pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
