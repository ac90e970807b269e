"""Episodes whose actions and states repeat an earlier episode's exactly."""

import hashlib
from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, CorpusData, EpisodeData, Fault, Occurrence

DUPLICATE = Fault("duplicate", "warning", "Episodes repeat earlier ones exactly", "Leave the copies out.", spoils=True)


class DuplicateCheck(Check):
    faults = (DUPLICATE,)

    def summarize(self, data: EpisodeData) -> dict[int, bytes]:
        values = np.hstack([data.episode.actions, data.episode.states], dtype=np.float32)
        return {data.number: hashlib.sha256(values.tobytes("F")).digest()[:16]} if data.finite else {}

    def check_corpus(self, data: CorpusData, summary: dict[int, bytes]) -> Iterator[Occurrence]:
        originals: dict[bytes, int] = {}
        for number, digest in summary.items():
            if (original := originals.setdefault(digest, number)) != number:
                yield Occurrence(DUPLICATE, f"its actions and states are those of episode {original}", number)
