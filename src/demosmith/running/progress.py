"""How long steps report progress, without tying the library to a terminal."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    """Passes `items` through while showing how many of `total` are done."""

    def __call__(self, items: Iterable[Item], label: str, total: int) -> Iterable[Item]: ...


def silent(items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    return items
