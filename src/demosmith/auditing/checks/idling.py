"""Episodes in which the robot does little: it never moves, starts late, or stops early."""

from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, CorpusData, Fault, Occurrence
from demosmith.auditing.facts import rows_by_code
from demosmith.auditing.remedies import LEAVE_OUT, Remedy, Step
from demosmith.auditing.signals import EpisodeSignals

_CONSEQUENCES = (
    "duplicate",
    "near-duplicate",
    "opening-pause",
    "out-of-step",
    "abandoned",
    "never-grasps",
    "recalibrated",
)
NO_MOTION = Fault("no-motion", "warning", "Nothing moves", LEAVE_OUT, spoils=True, watched=True, explains=_CONSEQUENCES)
OPENING_PAUSE = Fault(
    "opening-pause",
    "note",
    "Episodes open with a pause, in which a policy may freeze",
    Remedy("A plan drops it:", Step.DEBIAS),
)
SHORT = Fault(
    "short-episode", "note", "Episodes are very short for their task", Remedy("See whether they were abandoned.")
)
# Below this share of its typical span, a command has not moved.
UNMOVED = 0.02
OPENING_SECONDS = 1.0
# An episode is very short below this share of its task's median, or below this many seconds.
SHORT_SHARE = 0.3
SHORT_SECONDS = 0.5


class IdlingCheck(Check):
    faults = NO_MOTION, OPENING_PAUSE, SHORT

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        episode, baseline = signals.episode, signals.baseline
        if not baseline.action.moving_groups:
            if not signals.action.span.any() and not signals.state.span.any():
                yield Occurrence(NO_MOTION, f"all its {len(episode)} rows are the same")
            return
        moved = (np.abs(baseline.displacements(episode)) > UNMOVED).any(axis=1)
        first = int(moved.argmax())
        # Another task may use only channels that are usually at rest.
        if not moved.any() and signals.action.span.max() <= UNMOVED * baseline.action.typical_span.max():
            yield Occurrence(NO_MOTION, f"in {len(episode)} frames no action covers {UNMOVED:.0%} of its usual span")
        elif first >= OPENING_SECONDS * baseline.fps:
            yield Occurrence(OPENING_PAUSE, f"nothing moves for {first / baseline.fps:.1f} s", frames=(range(first),))

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        lengths = data.facts.lengths
        for rows in rows_by_code(data.facts.labels.tasks.codes):
            median = np.median(lengths[rows])
            for row in rows[lengths[rows] < max(SHORT_SHARE * median, SHORT_SECONDS * data.corpus.fps)]:
                measured = f"it has {lengths[row]} frames, and its task's median is {median:g}"
                yield Occurrence(SHORT, measured, int(data.facts.indices[row]))
