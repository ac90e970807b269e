"""The format-free view of a dataset that every job works on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from demosmith.arrays import Floats, Ints, Picture
from demosmith.errors import UsageError, some_of


@dataclass(frozen=True)
class Columns:
    """The columns that, side by side, make the action and the state. None leaves the choice to the reader."""

    action: tuple[str, ...] | None = None
    state: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Vector:
    """Several numbers per frame. `slices` says which of them each column of the dataset holds.

    `names` are unique. `descriptions` hold whatever else the metadata says of each value, as words.
    """

    slices: Mapping[str, slice]
    names: tuple[str, ...]
    descriptions: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.slices)


@dataclass(frozen=True)
class Camera:
    """A picture stream. `present` is false for one that is declared but has no file at all."""

    name: str
    depth: bool
    present: bool


@dataclass(frozen=True)
class Episode:
    """One demonstration: `actions` is (N, A), and `states` is (N, S) with S = 0 if none is recorded."""

    index: int
    task: str
    actions: Floats
    states: Floats

    def __len__(self) -> int:
        return len(self.actions)


class Corpus(Protocol):
    """A dataset, read one episode at a time."""

    root: Path
    fps: float
    robot: str
    action: Vector
    state: Vector
    lengths: Mapping[int, int]
    """Frames in each episode, as the metadata states them."""
    notes: list[str]
    """Oddities that the reader has met and worked around so far."""

    @property
    def cameras(self) -> tuple[Camera, ...]: ...

    def episode(self, index: int) -> Episode: ...

    def pictures(self, index: int, camera: str, frames: Ints, size: int | None = None) -> Iterator[Picture]:
        """The RGB pictures of `frames` (not decreasing), scaled to `size` × `size` if given.

        They are located at once and decoded lazily, so the iterator may be handed to another thread.
        """
        ...


def choose_cameras(corpus: Corpus, names: Sequence[str] | None) -> list[Camera]:
    """The cameras of these names, or all. The last part of a name will do: `top` for `observation.images.top`."""
    if names is None:
        return list(corpus.cameras)
    chosen = []
    for name in names:
        exact = [camera for camera in corpus.cameras if camera.name == name]
        found = exact or [camera for camera in corpus.cameras if f".{camera.name}".lower().endswith(f".{name}".lower())]
        if len(found) != 1:
            known = some_of((camera.name for camera in corpus.cameras), 20) or "none"
            raise UsageError(f"the dataset has {len(found) or 'no'} cameras called {name}.\nIts cameras are: {known}.")
        chosen += found
    return [camera for camera in corpus.cameras if camera in chosen]
