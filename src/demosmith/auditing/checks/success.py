"""Episodes that the dataset's success flags mark as failed."""

import re
from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT, Remedy
from demosmith.corpus import numeric_columns

FAILED = Fault("failed-episode", "warning", "Episodes are marked as failed", LEAVE_OUT, spoils=True)
# A flag of the whole episode: not `grasp_success`, `subtask.success` or `success_rate`.
_FLAG = re.compile(r"(?!.*sub_?task)(.*[./])?((is|was|task|episode)_?)*(success(ful)?|succeeded)", re.IGNORECASE)
_TRUE = {"true", "1", "1.0", "yes", "success"}
_FALSE = {"false", "0", "0.0", "no", "failure", "failed", "fail"}


class SuccessCheck(Check):
    faults = (FAILED,)
    of_files = True

    def summarize(self, data: EpisodeData) -> dict[int, dict[str, float]]:
        """Keep the highest value of each column that is named like a flag."""
        flags = {key: values for key, values in data.columns.items() if _FLAG.fullmatch(key) and values.dtype != object}
        peaks = {key: float(np.nanmax(values)) for key, values in flags.items() if not np.isnan(values).all()}
        return {data.number: peaks} if peaks else {}

    def check_dataset(self, data: DatasetData, summary: dict[int, dict[str, float]]) -> Iterator[Occurrence]:
        """A flag in the episode's metadata outranks one in its rows."""
        stated = _stated_outcomes(data)
        failed = [number for number, succeeded in stated.items() if not succeeded]
        if len(failed) == len(data.numbers) > 1:
            yield Occurrence(FAILED, "all of them are", remedy=Remedy("See whether the recorder ever sets the flag."))
        else:
            yield from (Occurrence(FAILED, "its success flag is false", number) for number in failed)
        # A column that is never set says nothing, and one with other values is no flag.
        columns = filter(_FLAG.fullmatch, numeric_columns(data.dataset.meta))
        flags = [key for key in columns if {peaks[key] for peaks in summary.values() if key in peaks} == {0, 1}]
        for number, peaks in summary.items():
            known = [key for key in flags if key in peaks]
            if known and number not in stated and not any(peaks[key] for key in known):
                yield Occurrence(FAILED, f"its {known[0]} is never true, as it is in other episodes", number)


def _stated_outcomes(data: DatasetData) -> dict[int, bool]:
    episodes = data.dataset.meta.episodes
    outcomes: dict[int, bool] = {}
    for name in filter(_FLAG.fullmatch, episodes.names):
        for index, number in zip(episodes, data.numbers.tolist(), strict=True):
            text = str(episodes[index].fields.get(name)).lower()
            if text in _TRUE or text in _FALSE:
                outcomes[number] = outcomes.get(number, True) and text in _TRUE
    return outcomes
