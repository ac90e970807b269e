"""The state of a scoring session, independent of any screen."""

from collections.abc import Sequence

from demosmith.evaluation.trials.launcher import Launcher
from demosmith.evaluation.trials.records import Record, RecordWriter
from demosmith.evaluation.trials.schedule import Schedule, Trial


class ScoringSession:
    """`trial` is the one to score, or None at the end, and `scores` are those of its steps so far.

    With a `launcher`, the screen can start that trial's policy.
    """

    def __init__(
        self,
        schedule: Schedule,
        trials: Sequence[Trial],
        writer: RecordWriter,
        scorer: str,
        launcher: Launcher | None = None,
    ) -> None:
        self.launcher = launcher
        self.schedule = schedule
        self.trials = trials
        self._writer = writer
        self._scorer = scorer
        by_code = {trial.code: trial for trial in trials}
        self._scored = [by_code[code] for code in writer.records if code in by_code]
        self._pending = [trial for trial in trials if trial.code not in writer.records]
        self.scores: list[float] = []

    @property
    def trial(self) -> Trial | None:
        return self._pending[0] if self._pending else None

    @property
    def done(self) -> int:
        return sum(trial.code in self._writer.records for trial in self.trials)

    @property
    def saved_scores(self) -> Sequence[float]:
        """The recorded scores of a reopened trial, which count until it is scored again."""
        record = self._writer.records.get(self.trial.code) if self.trial else None
        return record.scores if record else ()

    def score(self, value: float) -> None:
        if trial := self.trial:
            self.scores.append(value)
            if len(self.scores) == len(self.schedule.steps[trial.task]):
                self._writer.add([Record(code=trial.code, scores=self.scores, scorer=self._scorer)])
                self._scored.append(self._pending.pop(0))
                self.scores = []

    def undo(self) -> None:
        """Take back a step. Taking back a trial's last step withdraws its record."""
        if not self.scores and self._scored:
            trial = self._scored[-1]
            self.scores = list(self._writer.records[trial.code].scores)
            self._writer.add([Record(code=trial.code, scores=[], scorer=self._scorer)])
            self.reopen(trial)
        del self.scores[-1:]

    def reopen(self, trial: Trial) -> None:
        self._scored = [other for other in self._scored if other != trial]
        self._pending = [trial, *(other for other in self._pending if other != trial)]
