"""A scorer's way through the trials, apart from any screen."""

from collections.abc import Sequence

from demosmith.evaluation.trials.records import Ledger, Record
from demosmith.evaluation.trials.schedule import Schedule, Trial


class Scoring:
    """`trial` is the one to score, or None at the end, and `scores` are those of its steps so far."""

    def __init__(self, schedule: Schedule, trials: Sequence[Trial], ledger: Ledger, scorer: str) -> None:
        self.schedule = schedule
        self.trials = trials
        self._ledger = ledger
        self._scorer = scorer
        by_code = {trial.code: trial for trial in trials}
        self._behind = [by_code[code] for code in ledger.records if code in by_code]
        self._ahead = [trial for trial in trials if trial.code not in ledger.records]
        self.scores: list[float] = []

    @property
    def trial(self) -> Trial | None:
        return self._ahead[0] if self._ahead else None

    @property
    def done(self) -> int:
        return sum(trial.code in self._ledger.records for trial in self.trials)

    @property
    def saved_scores(self) -> Sequence[float]:
        """Those of a trial that is being scored anew. They stand until it is finished."""
        record = self._ledger.records.get(self.trial.code) if self.trial else None
        return record.scores if record else ()

    def score(self, value: float) -> None:
        if trial := self.trial:
            self.scores.append(value)
            if len(self.scores) == len(self.schedule.steps[trial.task]):
                self._ledger.add([Record(trial.code, self.scores, self._scorer)])
                self._behind.append(self._ahead.pop(0))
                self.scores = []

    def undo(self) -> None:
        """Take back a step. Taking back a trial's last step withdraws its record."""
        if not self.scores and self._behind:
            trial = self._behind[-1]
            self.scores = list(self._ledger.records[trial.code].scores)
            self._ledger.add([Record(trial.code, (), self._scorer)])
            self.reopen(trial)
        del self.scores[-1:]

    def reopen(self, trial: Trial) -> None:
        self._behind = [other for other in self._behind if other != trial]
        self._ahead = [trial, *(other for other in self._ahead if other != trial)]
