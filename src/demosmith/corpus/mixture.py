"""Sources of different robots or rates. They are listed and numbered as one, but their episodes are read apart."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus.base import Corpus
from demosmith.corpus.catalog import Catalog
from demosmith.corpus.combined import CombinedCorpus, combined_catalog


class Mixture(CombinedCorpus):
    """Its `fps`, `action` and `state` are only those of the first source."""

    @staticmethod
    def _catalog(parts: Sequence[Corpus]) -> Catalog:
        first = parts[0]
        vectors = {key: first.meta.features[key] for key in (*first.action.columns, *first.state.columns)}
        return replace(combined_catalog(parts), features=vectors)

    def _note_cameras(self) -> None:
        """Each source keeps its own."""


def robot_of(dataset: Corpus) -> str:
    """Its type, however it is spelt, or else the names of its commands."""
    stated = re.sub(r"[\W_]|follower|unknown", "", dataset.robot.lower())
    return stated or " ".join(dataset.action.names)


def seconds_of(corpus: Corpus) -> Floats:
    """How long each episode lasts."""
    return np.concatenate([part.meta.episodes.lengths / part.fps for part in corpus.parts])


def source_names(parts: Sequence[Corpus]) -> list[str]:
    """Each one's name, with only as much of its path as tells it from the others, since results get passed on."""
    paths = [str(part.place).replace(os.sep, "/").split("/") for part in parts]
    for depth in range(1, max(map(len, paths))):
        if len(set(names := ["/".join(path[-depth:]) for path in paths])) == len(parts):
            return names
    return ["/".join(path) for path in paths]
