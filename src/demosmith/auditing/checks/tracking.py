"""Whether the state follows the actions, and with the controller's usual lag."""

from collections.abc import Iterator

import numpy as np

from demosmith.auditing.baseline import Baseline
from demosmith.auditing.check import Check, CorpusData, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT, Remedy
from demosmith.auditing.signals import EpisodeSignals
from demosmith.corpus import Corpus
from demosmith.errors import some_of
from demosmith.motion.channels import Channels, Kind
from demosmith.motion.channels.presets import read_hints
from demosmith.motion.response import peak

UNFOLLOWED_COMMAND = Fault(
    "unfollowed-command", "warning", "The state never follows a command", Remedy("Check that joint's calibration.")
)
OUT_OF_STEP = Fault(
    "out-of-step", "warning", "Action and state are out of step", LEAVE_OUT, spoils=True, explains=("video-late",)
)
ACTION_IS_STATE = Fault(
    "action-is-state", "note", "Actions are copies of the state", Remedy("Expect a policy to lag behind, or to stall.")
)
# A lag means little where commanded and measured steps correlate less than this.
MIN_CORRELATION = 0.6
MAX_LAG_ERROR_SECONDS = 0.15
# Of the usual correlation. Smoothed steps correlate somewhat even if the state is that of another episode.
MIN_MATCH = 0.4


class TrackingCheck(Check):
    faults = UNFOLLOWED_COMMAND, OUT_OF_STEP, ACTION_IS_STATE

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        episode, baseline = signals.episode, signals.baseline
        usual = baseline.response
        if not usual or usual.correlation <= MIN_CORRELATION or len(episode) < max(baseline.fps, 20):
            return
        correlations = usual.correlations(episode)
        lag, highest = peak(correlations)
        at_usual_lag = correlations[round(usual.lag) + len(correlations) // 2]
        if abs(lag - usual.lag) > max(MAX_LAG_ERROR_SECONDS * baseline.fps, 2) and highest > MIN_CORRELATION:
            measured = f"its state trails its actions by {lag:.1f} frames, and the usual lag is {usual.lag:.1f}"
        elif at_usual_lag < MIN_MATCH * usual.correlation:
            match = f"{at_usual_lag:.2f}, and the usual match is {usual.correlation:.2f}"
            measured = f"its state's steps match its actions' by {match}"
        else:
            return
        yield Occurrence(OUT_OF_STEP, measured, channel=("state", usual.readings[0]))

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        baseline = data.baseline
        if not baseline or not (response := baseline.response):
            return
        if response.lag < -max(0.1 * baseline.fps, 1) and response.correlation > 0.5:
            measured = f"the state moves {-response.lag:.0f} frames before it is told to"
            yield Occurrence(OUT_OF_STEP, measured, subject="throughout")
        copies = np.all([np.equal(*baseline.pairs.tracks(episode)).all(axis=0) for episode in data.sample], axis=0)
        if names := [baseline.action.channels[column].name for column in baseline.pairs.commands[copies]]:
            yield Occurrence(ACTION_IS_STATE, f"the state of the same frame equals {some_of(names, 4)}")
        yield from _unfollowed_commands(data.corpus, response.channels, baseline)


def _unfollowed_commands(corpus: Corpus, channels: Channels, baseline: Baseline) -> Iterator[Occurrence]:
    """Find position commands with no paired reading, where the state of the same name hardly moves."""
    action = baseline.action
    state = baseline.state
    paired = channels.pairs()
    hints = read_hints(corpus.action, corpus.robot, is_action=True)
    subjects = [hint.subject for hint in read_hints(corpus.state, corpus.robot, is_action=False)]
    for column, (channel, hint) in enumerate(zip(channels.action, hints, strict=True)):
        absolute = channel.active and channel.kind in (Kind.POSITION, Kind.UNKNOWN)
        if absolute and column not in paired and subjects.count(hint.subject) == 1:
            reading = subjects.index(hint.subject)
            if state.high[reading] - state.low[reading] < 0.2 * (action.high[column] - action.low[column]):
                told = f"{channel.name} is told {action.low[column]:.3g} to {action.high[column]:.3g}"
                reads = f"reads {state.low[reading]:.3g} to {state.high[reading]:.3g}"
                yield Occurrence(UNFOLLOWED_COMMAND, f"{told}, and {reads}")
