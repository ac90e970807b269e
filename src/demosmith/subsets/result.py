"""A subset, beside the whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from demosmith.arrays import Ints
from demosmith.corpus import Corpus
from demosmith.corpus.catalog import Categorical
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels
from demosmith.corpus.selection import SUBSET_FORMAT_VERSION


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
            float(corpus.meta.episodes.lengths[rows].sum() / corpus.fps / 3600),
            int(np.count_nonzero(tasks.counts())),
            tasks.effective_count(),
            int(np.count_nonzero(scenes.counts())),
            scenes.effective_count(),
            int(np.count_nonzero(np.bincount(labels.skills.codes[chosen[labels.skills.rows]]))),
            float(labels.skills.shown_in(targets, len(chosen))[rows].mean()) if targets else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "hours": self.hours,
            "tasks": self.tasks,
            "effective_tasks": self.effective_tasks,
            "scenes": self.scenes,
            "effective_scenes": self.effective_scenes,
            "skills": self.skills,
            "target_share": self.target_share,
        }


@dataclass(frozen=True)
class Subset:
    """`files` are relative to the dataset, and take `bytes`. Both are None unless they were asked for."""

    episodes: Sequence[int]
    frames: int
    source: str
    strategy: str
    seed: int
    subset: Coverage
    whole: Coverage
    scenes_from: str
    files: Sequence[str] | None
    bytes: int | None
    notes: Sequence[str]
    dataset: Identity

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": SUBSET_FORMAT_VERSION,
            "episodes": self.episodes,
            "frames": self.frames,
            "source": self.source,
            "strategy": self.strategy,
            "seed": self.seed,
            "subset": self.subset.to_dict(),
            "whole": self.whole.to_dict(),
            "scenes_from": self.scenes_from,
            "files": self.files,
            "bytes": self.bytes,
            "notes": self.notes,
            "dataset": self.dataset.model_dump(mode="json"),
        }
