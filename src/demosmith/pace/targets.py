"""The pace that each task is brought to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from demosmith.arrays import Floats
from demosmith.pace.alignment import Peers
from demosmith.pace.draft import Draft
from demosmith.pace.warp import reach_exponent


class Gist(NamedTuple):
    """What a task needs to know of a draft. `trust` and `stretch` sum over its moving steps, `rate` over its frames."""

    distance: float
    moving: int
    frames: int
    trust: float
    stretch: float
    rate: float

    @classmethod
    def of(cls, draft: Draft, chunk: int) -> Self:
        trust = stretch = np.zeros(0, np.float32)
        if draft.aligned:
            trust, stretch = draft.aligned.trust[draft.moving], draft.aligned.stretch[draft.moving]
        rates = draft.rates(chunk)[1]
        sums = map(float, (trust.sum(), trust @ stretch, rates.sum()))
        return cls(draft.distance, int(draft.moving.sum()), len(rates), *sums)


def mean_rate(gists: Sequence[Gist]) -> float:
    return sum(gist.rate for gist in gists) / sum(gist.frames for gist in gists)


@dataclass(frozen=True)
class Target:
    """An episode's aim: its task's mean `duration`, the corpus's mean `speed`, or a `factor` on its alignment.

    Where that fails, it is the predicted rate, `tempered` for a chunk size.
    """

    duration: float
    speed: float
    factor: float
    tempered: Callable[[Floats, int], Floats]


@dataclass(frozen=True)
class TaskPace:
    """`speed` is the median of its episodes'. One of `distance` d has its durations scaled by balance · d^−exponent."""

    peers: Peers | None
    speed: float
    duration: float
    exponent: float
    balance: float

    @classmethod
    def fit(cls, peers: Peers | None, speeds: Sequence[float], gists: Sequence[Gist]) -> Self:
        """Balanced so that, all episodes of the task together, moving takes as long as it did."""
        distances, moving, frames, trust, stretch, _ = np.array(gists).T
        exponent = reach_exponent(distances, distances / moving)
        typical = float(np.exp(np.log(distances).mean()))
        factors: Floats = (distances / typical) ** -exponent
        balance = (1 + trust.sum()) / (1 + factors @ stretch) * typical**exponent
        return cls(peers, float(np.median(speeds)), float(frames.mean()), exponent, float(balance))

    def factor(self, draft: Draft) -> float:
        return self.balance * draft.distance**-self.exponent
