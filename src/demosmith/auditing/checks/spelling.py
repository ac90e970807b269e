"""Task texts that differ only in how they were typed, and which a policy takes for different tasks."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from demosmith.auditing.check import Check, CorpusData, Fault, Occurrence
from demosmith.auditing.remedies import Remedy

TASK_SPELLING = Fault(
    "task-spelling",
    "warning",
    "Task texts differ only in spelling",
    Remedy("Give the episodes one text, as `demosmith review` can."),
)
# One other letter makes another word of a short one: cup and cap. So it may of a long one, unless that is rare.
SHORTEST_MISSPELT = 5
RARE = 0.15


class SpellingCheck(Check):
    faults = (TASK_SPELLING,)

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        tasks = data.facts.labels.tasks
        counts = dict(zip(tasks.names, tasks.counts().tolist(), strict=True))
        usual = usual_spellings({text: count for text, count in counts.items() if count})
        codes = [code for code, text in enumerate(tasks.names) if text in usual]
        for row in np.flatnonzero(np.isin(tasks.codes, codes)).tolist():
            text = tasks.name(row)
            measured = f"its task is {text[:100]!r}, and {counts[usual[text]]} have {usual[text][:100]!r}"
            yield Occurrence(TASK_SPELLING, measured, int(data.facts.indices[row]))


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Each variant → the most frequent text that it stands for."""
    words = {text: _words(text) for text in counts}
    wordings = set(words.values())
    uses = Counter(word for wording in wordings for word in set(wording))
    by_letters: dict[str, str] = {}
    by_frame: dict[tuple[str, ...], list[str]] = {}
    usual = {}
    for text in sorted(counts, key=lambda text: -counts[text]):
        own = words[text]
        letters = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(own)) or text
        if by_letters.setdefault(letters, text) != text:
            usual[text] = by_letters[letters]
            continue
        for at, word in enumerate(own[:40]):
            alike = by_frame.setdefault((*own[:at], "", *own[at + 1 :]), [])
            for other in alike[:20] if uses[word] == 1 and word.upper() not in text else ():
                if _is_slip(word, words[other][at], counts[text] <= RARE * counts[other]):
                    usual.setdefault(text, other)
            alike.append(text)
    return usual


def _words(text: str) -> tuple[str, ...]:
    """Without case, and without the marks that only end or join words. Other symbols may carry meaning."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = (word.strip(".,;:!?\"'。") for word in re.split(r"[\s_]+|(?<=[a-z])-(?=[a-z])", folded))
    return tuple(filter(None, words))


def _is_slip(typed: str, meant: str, is_rare: bool) -> bool:
    """Two letters swapped, or one doubled or not; or, if it is rare, one inner letter more, less or other."""
    if not (typed + meant).isalpha() or not (typed + meant).isascii() or min(len(typed), len(meant)) < 3:
        return False
    start = next((at for at, pair in enumerate(zip(typed, meant, strict=False)) if pair[0] != pair[1]), None)
    shorter, longer = sorted((typed, meant), key=len)
    start = len(shorter) if start is None else start
    if len(typed) == len(meant):
        if typed[start : start + 2] == meant[start : start + 2][::-1] and typed[start + 2 :] == meant[start + 2 :]:
            return True
        differs_by_one = typed[start + 1 :] == meant[start + 1 :]
    else:
        differs_by_one = longer[start + 1 :] == shorter[start:]
        if differs_by_one and start and longer[start] == longer[start - 1]:
            return True
    return differs_by_one and is_rare and len(longer) >= SHORTEST_MISSPELT and 0 < start < len(longer) - 1
