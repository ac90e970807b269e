"""Write a LeRobot dataset one episode at a time."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.arrays import distinct
from demosmith.compat import Self
from demosmith.corpus.columns import column_values
from demosmith.corpus.features import BOOKKEEPING, is_depth, is_numeric
from demosmith.corpus.lerobot.writing.layout import CHUNK_SIZE, DATA_MEGABYTES, VIDEO_MEGABYTES, Layout
from demosmith.corpus.lerobot.writing.listings import EpisodeListing, write_tasks
from demosmith.corpus.lerobot.writing.picture_statistics import (
    DepthSample,
    level_counts,
    picture_statistics,
    sampled_from_clip,
    sampled_from_column,
)
from demosmith.corpus.lerobot.writing.rows import RowFiles
from demosmith.corpus.lerobot.writing.videos import VideoFiles
from demosmith.corpus.statistics import Batch, Statistics, as_lists, corpus_statistics, exact_statistics, shaped
from demosmith.corpus.video import Clip

# Past this many seconds, float32 timestamps are too coarse for v2 loaders' check of their steps.
LONGEST_IN_FLOAT32 = 1000


class DatasetWriter:
    """`add` each episode, then `finish`. Until then the folder has no `info.json`, and is no dataset.

    `tasks` are the texts that `task_index` counts. `given_statistics` are for features that cannot be
    measured here, such as depth video. `extra_fields` are the types of what episodes carry beyond the standard.
    `bookkeeping` has the source's features of those five columns, since lerobot merges only equal features.
    """

    def __init__(
        self,
        root: Path,
        layout: Layout,
        tasks: Sequence[str],
        given_statistics: Mapping[str, Statistics] | None = None,
        extra_fields: pa.Schema | None = None,
        longest: int = 0,
        bookkeeping: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self.episodes = self.frames = 0
        self._root = root
        self._layout = layout
        self._tasks = tasks
        self._given = dict(given_statistics or {})
        self._time_type = "float32" if longest / layout.fps < LONGEST_IN_FLOAT32 else "float64"
        self._features = {key: dict(feature) for key, feature in layout.features.items()}
        for key in BOOKKEEPING:
            dtype = self._time_type if key == "timestamp" else "int64"
            self._features[key] = {"names": None, **(bookkeeping or {}).get(key, {}), "dtype": dtype, "shape": [1]}
        self._numeric = [key for key, feature in self._features.items() if is_numeric(feature)]
        self._depth = {key: DepthSample() for key in layout.keys_of("image") if _is_raw_depth(key, self._features[key])}
        colour = [key for key in layout.keys_of("image") if key not in self._depth]
        colour += [key for key in layout.keys_of("video") if not is_depth(key, self._features[key])]
        self._levels = {key: np.zeros((3, 256), np.int64) for key in colour}
        self._rows = RowFiles(root, layout)
        self._videos = {camera: VideoFiles(root, layout, camera) for camera in layout.keys_of("video")}
        self._listing = EpisodeListing(root, layout, extra_fields or pa.schema([]))

    @property
    def muted(self) -> set[str]:
        """The cameras whose clips had sound that was left out."""
        return {camera for camera, files in self._videos.items() if files.muted}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def add(
        self,
        rows: pa.Table,
        clips: Mapping[str, Clip] | None = None,
        fields: Mapping[str, Any] | None = None,
        encoded: Collection[str] = (),
    ) -> None:
        """`rows` has the layout's columns and `task_index`. `fields` go into the episode's line.

        The clips of the `encoded` cameras come from `encode_clip`.
        """
        clips = clips or {}
        frames = np.arange(len(rows))
        bookkeeping = {
            "timestamp": (frames / self._layout.fps).astype(self._time_type),
            "frame_index": frames,
            "episode_index": np.full(len(rows), self.episodes),
            "index": self.frames + frames,
            "task_index": rows["task_index"].cast(pa.int64()),
        }
        rows = pa.table({key: rows[key] for key in self._layout.features if key not in self._videos} | bookkeeping)
        places: dict[str, Any] = self._rows.add(rows)
        places |= {"dataset_from_index": self.frames, "dataset_to_index": self.frames + len(rows)}
        for camera, files in self._videos.items():
            places |= files.add(clips[camera], camera in encoded)
        tasks = [self._tasks[number] for number in distinct(column_values(rows["task_index"])[:, 0])]
        line = {"episode_index": self.episodes, "tasks": tasks, "length": len(rows), **(fields or {})}
        self._listing.add(line, places, self._measure(rows, clips))
        self.episodes += 1
        self.frames += len(rows)

    def _measure(self, rows: pa.Table, clips: Mapping[str, Clip]) -> dict[str, Statistics]:
        """Return an episode's statistics, and add its pictures to those of the dataset."""
        statistics = self._shaped({key: exact_statistics(column_values(rows[key])) for key in self._numeric})
        for camera, total in self._levels.items():
            pictures = sampled_from_clip(clips[camera]) if camera in clips else sampled_from_column(rows[camera])
            counts = level_counts(pictures)
            total += counts * len(rows) * 1000 // counts.sum()
            statistics[camera] = picture_statistics(counts, len(rows))
        statistics |= {camera: sample.add(rows[camera]) for camera, sample in self._depth.items()}
        return self._for_the_loader(statistics)

    def read_back(self, keys: Sequence[str]) -> Iterator[Batch]:
        """The written rows, an episode at a time. No episode can be added after this."""
        self._close()
        return self._rows.read_back(keys)

    def statistics(self) -> dict[str, Statistics]:
        statistics = self._shaped(corpus_statistics(lambda: self.read_back(self._numeric)))
        statistics |= {camera: picture_statistics(counts, self.frames) for camera, counts in self._levels.items()}
        statistics |= {camera: sample.statistics(self.frames) for camera, sample in self._depth.items()}
        return self._for_the_loader(statistics)

    def finish(
        self, more_info: Mapping[str, Any] | None = None, statistics: Mapping[str, Statistics] | None = None
    ) -> None:
        self._close()
        write_tasks(self._root, self._layout, self._tasks)
        write_json(self._root / "meta" / "stats.json", as_lists(statistics or self.statistics()))
        write_json(self._root / "meta" / "info.json", {**self._info(), **(more_info or {})})

    def _info(self) -> dict[str, Any]:
        layout = self._layout
        fps = int(layout.fps) if float(layout.fps).is_integer() else layout.fps
        for camera, files in self._videos.items():
            self._features[camera] = _described(self._features[camera], files.details() | {"video.fps": fps})
        # lerobot's converter to v3.0 states the rate in every feature.
        features = {
            key: feature | {"fps": fps} if "fps" in feature else feature for key, feature in self._features.items()
        }
        sizes = {"data_files_size_in_mb": DATA_MEGABYTES, "video_files_size_in_mb": VIDEO_MEGABYTES}
        chunks = math.ceil(self.episodes / CHUNK_SIZE)
        counts = {"total_videos": self.episodes * len(self._videos), "total_chunks": chunks}
        return {
            "codebase_version": layout.version.value,
            "robot_type": layout.robot,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": CHUNK_SIZE,
            **(sizes if layout.joined else counts),
            "fps": fps,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": layout.data_path,
            "video_path": layout.video_path if self._videos else None,
            "features": features,
        }

    def _shaped(self, statistics: Mapping[str, Statistics]) -> dict[str, Statistics]:
        return {key: shaped(figures, self._features[key]["shape"]) for key, figures in statistics.items()}

    def _for_the_loader(self, measured: Mapping[str, Statistics]) -> dict[str, Statistics]:
        """v2.1 loaders refuse statistics that have fewer than three channels, if a feature's name has `image` in it."""
        statistics = {**measured, **self._given}
        for key, figures in statistics.items():
            if "image" in key and not self._layout.joined:
                grey = [name for name, value in figures.items() if value.shape == (1, 1, 1)]
                statistics[key] = figures | {name: np.repeat(figures[name], 3, axis=0) for name in grey}
        return statistics

    def _close(self) -> None:
        with ExitStack() as stack:
            for close in (self._rows.close, self._listing.close, *(files.close for files in self._videos.values())):
                stack.callback(close)


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _is_raw_depth(key: str, feature: Mapping[str, Any]) -> bool:
    """A picture with three channels shows depth in colours, and loaders scale it as they do any other."""
    shape = feature.get("shape") or ()
    return is_depth(key, feature) and not (len(shape) == 3 and min(shape) == 3)


def _described(feature: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
    """A video's feature, with the size and codec that its files really have."""
    info_key = "video_info" if "video_info" in feature else "info"
    stated = feature.get(info_key) or feature.get("info") or {}
    if not details["has_audio"]:
        stated = {name: value for name, value in stated.items() if not name.startswith("audio.")}
    colours = min(feature["shape"]) if len(feature.get("shape") or ()) == 3 else 3
    info = {"video.channels": colours, **stated, **details}
    # GR00T looks for the name "channel", and lerobot takes it as well as its own "channels".
    colour_axis = "channel" if "channel" in (feature.get("names") or ()) else "channels"
    sides = {"height": details["video.height"], "width": details["video.width"], colour_axis: colours}
    names = feature["names"] if feature.get("names") == [colour_axis, "height", "width"] else list(sides)
    return {**feature, "shape": [sides[name] for name in names], "names": names, info_key: info, "info": info}
