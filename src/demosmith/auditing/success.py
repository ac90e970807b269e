"""Episodes that the dataset's own success flags mark as failed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.corpus import Corpus
from demosmith.corpus.columns import column_values
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.shards import cut, run_on
from demosmith.corpus.vectors import numeric_columns
from demosmith.errors import DatasetError
from demosmith.running.job import Job

FRAMES_PER_SHARD = 250_000
# Of the whole episode: not `grasp_success`, `subtask.success` or `success_rate`.
_FLAG = re.compile(r"(?!.*sub_?task)(.*[./])?((is|was|task|episode)_?)*(success(ful)?|succeeded)", re.IGNORECASE)
_VERDICTS = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "success"), True),
    **dict.fromkeys(("false", "0", "0.0", "no", "failure", "failed", "fail"), False),
}


def failed_episodes(part: Corpus, job: Job | None) -> Iterator[Symptom]:
    """An episode's own flag outranks one in its rows. Those are read only if there is a `job`."""
    stated = _stated_verdicts(part)
    if len(stated) == len(part.meta.episodes) > 1 and not any(stated.values()):
        yield Symptom(Fault.FAILED_EPISODE, "all of them are", remedy="See whether the recorder ever sets the flag.")
    else:
        failed = (index for index, succeeded in stated.items() if not succeeded)
        yield from (Symptom(Fault.FAILED_EPISODE, "its success flag is false", index) for index in failed)
    columns = list(filter(_FLAG.fullmatch, numeric_columns(part.meta)))
    if job and columns and len(stated) < len(part.meta.episodes):
        shards = cut(part.lengths, part.meta.episodes, FRAMES_PER_SHARD)
        results = run_on(job, part, partial(_peaks, part, columns), shards, "Reading success flags")
        peaks = {index: own for result in results for index, own in result.items()}
        yield from (symptom for symptom in _never_true(peaks, columns) if symptom.episode not in stated)


def _stated_verdicts(part: Corpus) -> dict[int, bool]:
    episodes = part.meta.episodes
    verdicts: dict[int, bool] = {}
    for name in sorted(filter(_FLAG.fullmatch, episodes.names)):
        for index in episodes:
            if (verdict := _VERDICTS.get(str(episodes[index].fields.get(name)).lower())) is not None:
                verdicts[index] = verdicts.get(index, True) and verdict
    return verdicts


def _peaks(part: Corpus, columns: Sequence[str], indices: Sequence[int]) -> dict[int, dict[str, float]]:
    """Episode → the highest value of each column. Other checks report what cannot be read."""
    peaks: dict[int, dict[str, float]] = {}
    for index in indices:
        with suppress(DatasetError), reading_episode(part.root, index):
            rows = part.table(index, columns)
            values = {name: column_values(rows[name]) for name in columns if name in rows.column_names and len(rows)}
            peaks[index] = {
                name: float(np.nanmax(own))
                for name, own in values.items()
                if own.dtype != object and not np.isnan(own).all()
            }
    return peaks


def _never_true(peaks: Mapping[int, Mapping[str, float]], columns: Sequence[str]) -> Iterator[Symptom]:
    # A column that is never set says nothing, and one with other values is no flag.
    flags = [name for name in columns if {own[name] for own in peaks.values() if name in own} == {0, 1}]
    for index, own in peaks.items():
        if (known := [name for name in flags if name in own]) and not any(own[name] for name in known):
            yield Symptom(Fault.FAILED_EPISODE, f"its {known[0]} is never true, as it is in other episodes", index)
