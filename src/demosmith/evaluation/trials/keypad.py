"""Turn a scorer's key presses into scores."""

from demosmith.evaluation.trials.records import SCORES
from demosmith.evaluation.trials.session import ScoringSession

_SCORE_KEYS = {"1": 1.0, "5": 0.5, "½": 0.5, "0": 0.0}
_UNDO_KEYS = ("u", "\b", "\x7f")
# After one of these, the digit before it was the start of a number and no score.
_MARKS = (".", ",", "/")


class Keypad:
    """A step takes one key, or a decimal such as `0.5`. Any other number is `refused`, and halts scoring until undone.

    Skipping it would give every later key to the wrong step.
    """

    def __init__(self, session: ScoringSession) -> None:
        self._session = session
        # The number that the last key scored, and all the keys since the last Enter or space.
        self._scored = ""
        self._word = ""
        self.unfinished = ""
        self.refused = ""

    def press(self, key: str) -> None:
        previous = self._scored
        stands_alone = previous == self._word
        self._scored = ""
        self._word = self._word + key if key.isnumeric() or key in _MARKS else ""
        if key in _UNDO_KEYS:
            self._undo()
        elif self.refused:
            return
        elif self.unfinished:
            self._finish_decimal(key)
        elif "." in previous and key.isdecimal() and (stands_alone or key == "0"):
            self._extend_decimal(previous + key, stands_alone)
        elif key in _SCORE_KEYS and self._session.trial:
            self._session.score(_SCORE_KEYS[key])
            self._scored = key
        elif key in _MARKS:
            self._begin_number("" if "." in previous else previous, key)
        elif key.isnumeric() or key in ("%", "-"):
            self.refused = key

    def _undo(self) -> None:
        if not (self.unfinished or self.refused):
            self._session.undo()
        self.unfinished = self.refused = ""

    def _begin_number(self, digit: str, mark: str) -> None:
        if digit:
            self._session.undo()
        # `1,0` may be one score or two, and `1/2` a half or a count.
        if mark == "." and self._session.trial:
            self.unfinished = digit + mark
        else:
            self.refused = digit + mark

    def _finish_decimal(self, key: str) -> None:
        number = self.unfinished + key
        self.unfinished = ""
        if number.replace(".", "", 1).isdecimal() and float(number) in SCORES:
            self._session.score(float(number))
            self._scored = number
        else:
            self.refused = number

    def _extend_decimal(self, number: str, stands_alone: bool) -> None:
        # Alone, `0.50` is one number. Among keys that run on, as in `10.50`, the 0 may be the next score.
        if stands_alone and number.endswith("0"):
            self._scored = number
        else:
            self._session.undo()
            self.refused = number
