"""Read pictures through the insides of lerobot's loaders: v2 (up to 0.3) and v3 (from 0.4)."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.errors import UsageError


class Pictures:
    """Reads pictures through the loader, so that its decoder, units and transforms apply."""

    def __init__(self, dataset: Any, videos: Sequence[str], images: Sequence[str]) -> None:
        self._dataset = dataset
        self._videos = videos
        self._images = images
        self.keys = [*videos, *images]
        if videos and not hasattr(self._reader, "_query_videos"):
            raise UsageError(
                f"demosmith does not know how {type(dataset).__name__} reads video.\n"
                "Train on the result of `demosmith export --plan` instead, which every loader reads."
            )

    def read(self, episode: int, frames: Ints, times: Floats, rows: Mapping[str, int | Ints]) -> dict[str, Any]:
        """`frames` and `times` are those of an episode's samples; `rows` picks one, or several, for each camera."""
        pictures = {}
        if self._videos:
            wanted = {key: np.atleast_1d(times[rows[key]]).tolist() for key in self._videos}
            pictures = self._reader._query_videos(wanted, episode)
        for key in self._images:
            stored = self._columns[key][np.atleast_1d(self._first_rows[episode] + frames[rows[key]]).tolist()][key]
            pictures[key] = sys.modules["torch"].stack(stored) if np.ndim(rows[key]) else stored[0]
        if units := getattr(self._reader, "_image_depth_units", None):
            module = sys.modules[type(self._reader).__module__]
            module.convert_image_depth_units(pictures, units, self._dataset.depth_output_unit)
        if transforms := self._dataset.image_transforms:
            depth = getattr(self._dataset.meta, "depth_keys", ())
            pictures |= {key: transforms(picture) for key, picture in pictures.items() if key not in depth}
        return dict(pictures)

    @property
    def _reader(self) -> Any:
        return getattr(self._dataset, "reader", None) or self._dataset

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {key: self._dataset.hf_dataset.select_columns(key) for key in self._images}

    @cached_property
    def _first_rows(self) -> dict[int, int]:
        column = self._dataset.hf_dataset.data.column("episode_index")
        episodes, firsts = np.unique(column.to_numpy(), return_index=True)
        return dict(zip(episodes.tolist(), firsts.tolist(), strict=True))
