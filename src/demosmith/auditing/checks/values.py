"""Whether the values are finite, and in the same units in every episode."""

from collections.abc import Iterator

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.baseline import UNITS_APART, VectorRanges
from demosmith.auditing.check import Check, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import Remedy, Step
from demosmith.auditing.signals import EpisodeSignals, Series
from demosmith.errors import some_of
from demosmith.motion.channels import Part

_REPAIR = Remedy("Repair them, or leave the episodes out:", Step.LEAVE_OUT)
NOT_FINITE = Fault("not-finite", "error", "Values are NaN or infinite", _REPAIR, spoils=True, skews_statistics=True)
OTHER_UNITS = Fault(
    "other-units",
    "error",
    "Episodes are in other units than the rest",
    Remedy("Convert them, or leave them out:", Step.LEAVE_OUT),
    spoils=True,
    convention=True,
    explains=(
        *("stuck-sensor", "out-of-step", "no-motion", "opening-pause", "jump", "spike", "stale-first-row", "past-stop"),
        *(
            "command-offset",
            "recalibrated",
            "rests-elsewhere",
            "never-grasps",
            "abandoned",
            "angle-wraps",
            "video-late",
        ),
    ),
    skews_statistics=True,
)


class ValueCheck(Check):
    faults = NOT_FINITE, OTHER_UNITS

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        for key, values in data.columns.items():
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                frames, places = np.nonzero(~np.isfinite(values))
                measured = f"{len(frames)} of its values, from frame {frames[0]}, in {key}[{places[0]}]"
                yield Occurrence(NOT_FINITE, measured, subject=key, frames=(range(frames[0], frames[-1] + 1),))

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        for vector, series in signals.vectors:
            yield from _other_units(vector, series)


def _other_units(vector: VectorRanges, series: Series) -> Iterator[Occurrence]:
    """A change of unit multiplies the size and the span of every channel alike."""
    magnitudes = np.maximum(-series.low, series.high)
    for group in vector.moving_groups:
        sizes = sorted((magnitudes[group] / vector.typical_size[group]).tolist())
        span = max((series.span[group] / vector.typical_span[group]).tolist())
        size = sizes[len(sizes) // 2]
        # A hand may stay shut, and a base at rest.
        may_rest = vector.channels[group[0]].part in (Part.HAND, Part.BASE, Part.BODY)
        larger = size > UNITS_APART and span > UNITS_APART
        smaller = not may_rest and sizes[-1] < 1 / UNITS_APART and span > size / 4 > 0
        if larger or (smaller and _is_smooth(series.values[:, group])):
            names = some_of((vector.channels[column].name for column in group), 2)
            measured = f"its {vector.role}'s {names} are {size:.3g} times their usual size"
            yield Occurrence(OTHER_UNITS, measured, channel=(vector.role, int(group[0])))


def _is_smooth(values: Floats) -> bool:
    """Motion is smooth, and the noise of a robot at rest is not."""
    return bool(np.sum(np.diff(values, axis=0) ** 2) < len(values) * values.var(axis=0).sum())
