"""An episode's rows on a new clock. The exporter writes these, and the training wrapper serves them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.channels import Channel, Channels, Kind, Part
from demosmith.corpus.channels.names import read_name
from demosmith.corpus.columns import column_like, column_values
from demosmith.corpus.features import flat_names
from demosmith.retiming.clock import Clock
from demosmith.retiming.tracks import ON_FRAME, Track


@dataclass(frozen=True)
class Retimer:
    """`rate_ratio` is the new frame rate over the old."""

    corpus: Corpus
    channels: Channels
    rate_ratio: float = 1.0

    def retimed(self, rows: pa.Table, episode: Episode, clock: Clock) -> pa.Table:
        """`episode` holds the action and the state; all other columns come from `rows`."""
        blended: dict[str, pa.Array] = {}
        for vector, values, channels, commands in (
            (self.corpus.state, episode.states, self.channels.state, False),
            (self.corpus.action, episode.actions, self.channels.action, True),
        ):
            moved = values if clock.as_recorded else self._resampled(values, channels, clock, commands)
            blended |= {key: column_like(moved[:, place], rows[key]) for key, place in vector.slices.items()}
        return pa.table(
            {key: blended[key] if key in blended else self._other(key, rows[key], clock) for key in rows.column_names}
        )

    def _resampled(self, values: Floats, channels: tuple[Channel, ...], clock: Clock, commands: bool) -> Floats:
        track = Track(values, channels)
        if commands:
            moved = track.commands(clock.sampling)
        else:
            # A gripper has a lag of its own, and must never be seen to close before it is told to.
            hands = [channel.part is Part.HAND for channel in channels]
            moved = np.where(
                hands, *(track.readings(at, clock.paces(at)) for at in (clock.sampling.moments, clock.observed))
            )
        # A delta is per frame, and a velocity per second.
        moved[:, [channel.kind is Kind.VELOCITY for channel in channels]] *= self.rate_ratio
        return moved

    def _other(self, key: str, column: pa.ChunkedArray, clock: Clock) -> pa.ChunkedArray | pa.Array:
        """Pictures and measurements come from the nearest frame; labels and rewards from the last one reached."""
        if clock.as_recorded:
            return column
        feature = self.corpus.meta.features.get(key, {})
        if key in ("language_events", "language_persistent"):
            return self._language(key, column, clock)
        measured = str(feature.get("dtype")).startswith(("float", "image")) and not key.startswith("next.")
        reached = (clock.sampling.moments + ON_FRAME).astype(np.int64)
        taken = column.take(clock.nearest_frames if measured or "depth" in key else reached)
        if measured and feature["dtype"] != "image" and (channels := _relative_by_name(key, feature)):
            return column_like(
                self._resampled(column_values(column).astype(float), channels, clock, "action" in key), column
            )
        return taken

    def _language(self, key: str, column: pa.ChunkedArray, clock: Clock) -> pa.Array:
        """Each event happens once, at its new frame. What persists has the time at which it began."""
        column = column.combine_chunks()
        if key == "language_events":
            frames = clock.new_frames(np.arange(len(column)))
            before = np.concatenate([[0], np.cumsum(column.value_lengths().fill_null(0))])
            offsets = before[np.searchsorted(frames, np.arange(len(clock) + 1))]
            return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column.flatten(), column.type)
        taken = column.take(clock.nearest_frames)
        entries, fps = taken.flatten(), self.corpus.fps
        began = np.rint(entries.field("timestamp").to_numpy(zero_copy_only=False) * fps).astype(np.int64)
        times = pa.array(clock.new_frames(began) / (fps * self.rate_ratio)).cast(
            entries.field("timestamp").type, safe=False
        )
        fields = [times if field.name == "timestamp" else entries.field(field.name) for field in entries.type]
        return pa.ListArray.from_arrays(
            taken.offsets, pa.StructArray.from_arrays(fields, fields=list(entries.type)), column.type
        )


def _relative_by_name(key: str, feature: Mapping[str, Any]) -> tuple[Channel, ...]:
    """The channels of a further column, if its names say that it holds velocities or deltas."""
    names, width = flat_names(feature.get("names")), int(np.prod(feature["shape"]))
    kinds = [read_name(name, key).kind for name in (names if len(names) == width else [""] * width)]
    channels = tuple(Channel(key, kind if kind and kind.relative else Kind.UNKNOWN) for kind in kinds)
    return channels if any(channel.kind.relative for channel in channels) else ()
