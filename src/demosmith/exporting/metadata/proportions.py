"""The share of an episode that each sub-task takes, which lerobot's SARM reads from `meta/`."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

_FIELDS = ("names", "start_frames", "end_frames")


class TemporalProportions:
    """Each sub-task's mean share of the annotated time, over the episodes that have it, scaled to add up to 1."""

    def __init__(self) -> None:
        self._shares: dict[str, dict[str, list[float]]] = {kind: defaultdict(list) for kind in ("sparse", "dense")}

    def add(self, fields: Mapping[str, Any]) -> None:
        for kind, shares in self._shares.items():
            names, starts, ends = (fields.get(f"{kind}_subtask_{field}") or () for field in _FIELDS)
            durations = [end - start for start, end in zip(starts, ends, strict=False)]
            for name, duration in zip(names, durations, strict=False) if sum(durations) > 0 else ():
                shares[name].append(duration / sum(durations))

    def files(self) -> dict[str, dict[str, float]]:
        files = {}
        for kind, shares in self._shares.items():
            if total := sum(map(fmean, shares.values())):
                files[f"meta/temporal_proportions_{kind}.json"] = {
                    name: fmean(own) / total for name, own in shares.items()
                }
        return files
