"""What the experiments need of a simulator in which people recorded demonstrations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from demosmith.arrays import Floats


class World(ABC):
    """An observation is the dataset's state followed by its scene. It begins with the `axes` that an action sets."""

    axes: ClassVar[int]
    # The score that counts as a success, and the steps between two looks at it.
    pass_mark: ClassVar[float] = 1.0
    scored_every: ClassVar[int] = 1

    @abstractmethod
    def restore(self, fields: Mapping[str, Any], observation: Floats) -> None:
        """Go to an episode's start, given its fields in the metadata and its first observation."""

    @abstractmethod
    def start_afresh(self, fields: Mapping[str, Any], rng: np.random.Generator) -> None:
        """Go to a start that no episode had. The `fields` are those of a random one."""

    @abstractmethod
    def step(self, action: Floats) -> None: ...

    @abstractmethod
    def observe(self) -> Floats: ...

    @abstractmethod
    def score(self) -> float:
        """1 if the task is done and otherwise 0, unless it can be done in part."""

    @abstractmethod
    def inputs(self, observations: Floats) -> Floats:
        """What a policy sees of (N, S) observations."""
