"""A subset, beside the whole."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Ints
from demosmith.compat import Self
from demosmith.corpus import Categorical, Corpus
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels
from demosmith.corpus.mixture import seconds_of, source_names
from demosmith.corpus.selection import SUBSET_FORMAT_VERSION, stored_sources
from demosmith.files.display import Shown
from demosmith.files.schemas import stored_form, stored_keys

_SUBSET_KEYS = stored_keys("episodes frames source sources strategy seed subset whole scenes_from files bytes notes")
_COVERAGE_KEYS = stored_keys("episodes hours tasks effective_tasks scenes effective_scenes skills target_share")


@dataclass(frozen=True)
class Coverage:
    """What a set of episodes covers. `target_share` is the fraction of them that show a target skill."""

    episodes: int
    hours: float
    tasks: int
    effective_tasks: float
    scenes: int
    effective_scenes: float
    skills: int
    target_share: float | None

    @classmethod
    def of(cls, corpus: Corpus, labels: Labels, rows: Ints, targets: Sequence[int]) -> Self:
        tasks = Categorical(labels.tasks.codes[rows], labels.tasks.names)
        scenes = Categorical(labels.scenes.codes[rows], labels.scenes.names)
        chosen = np.bincount(rows, minlength=len(corpus.meta.episodes)) > 0
        return cls(
            len(rows),
            float(seconds_of(corpus)[rows].sum() / 3600),
            int(np.count_nonzero(tasks.counts())),
            tasks.effective_count(),
            int(np.count_nonzero(scenes.counts())),
            scenes.effective_count(),
            int(np.count_nonzero(np.bincount(labels.skills.codes[chosen[labels.skills.rows]]))),
            float(labels.skills.shown_in(targets, len(chosen))[rows].mean()) if targets else None,
        )


def shares_of(corpus: Corpus, episodes: Sequence[int]) -> list[dict[str, Any]]:
    """A row for each of several sources. Its `weight` is its share of the chosen frames, which a trainer draws from."""
    stored = stored_sources(corpus.parts, episodes)
    frames = [
        sum(part.lengths[index] for index in own["episodes"]) for part, own in zip(corpus.parts, stored, strict=True)
    ]
    return [
        {"name": name, "robot": part.robot or None, "fps": part.fps, "available": len(part.meta.episodes)}
        | {"frames": count, "hours": count / part.fps / 3600, "weight": count / sum(frames)}
        | own
        for part, name, count, own in zip(corpus.parts, source_names(corpus.parts), frames, stored, strict=True)
    ]


@dataclass(frozen=True)
class Subset(Shown):
    """`files` are relative to the dataset, and take `bytes`. Both are None unless asked for, and known."""

    shown_by = "subset"

    episodes: Sequence[int]
    frames: int
    source: str
    sources: Sequence[Mapping[str, Any]]
    strategy: str
    seed: int
    subset: Coverage
    whole: Coverage
    scenes_from: str
    files: Sequence[str] | None
    bytes: int | None
    notes: Sequence[str]
    dataset: Identity

    def episode_file(self) -> str:
        return json.dumps(self.to_dict()) + "\n"

    def to_dict(self) -> dict[str, Any]:
        stored = {"format_version": SUBSET_FORMAT_VERSION, **stored_form(self, _SUBSET_KEYS)}
        coverage = {key: stored_form(stored[key], _COVERAGE_KEYS) for key in ("subset", "whole")}
        return stored | coverage | {"dataset": self.dataset.model_dump(mode="json")}
