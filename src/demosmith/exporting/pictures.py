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

    def resized_column(self, pictures: Iterable[Picture]) -> pa.ChunkedArray:
        """Pictures that are stored in the table stay there."""
        images = map(Image.fromarray, pictures)
        return picture_column(
            image.resize(self.size[::-1] if self.size else image.size, Image.Resampling.BICUBIC) for image in images
        )


def picture_column(images: Iterable[Image.Image]) -> pa.ChunkedArray:
    """Without loss, as lerobot stores pictures in a table: as PNG or, since that has no floats, as TIFF."""
    cells = []
    for image in images:
        stored = io.BytesIO()
        if image.mode == "F":
            image.save(stored, "tiff", compression="tiff_adobe_deflate")
        else:
            image.save(stored, "png", compress_level=3)
        cells.append({"bytes": stored.getvalue(), "path": None})
    column = pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
