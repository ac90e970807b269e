"""The append-only file of scores. A correction is a further line, and a trial's last line counts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field, StrictFloat, StrictInt

from demosmith.errors import UsageError
from demosmith.evaluation.trials.schedule import Schedule
from demosmith.evaluation.trials.stored import StoredModel

RECORDS_FILE = "records.jsonl"
SCORES = (0, 0.5, 1)
# Ends a line that a crash cut short, so that it is not taken for damage later.
_CUT_SHORT = b" (cut short)"


class Record(StoredModel):
    """A record with no `scores` withdraws the trial's earlier one."""

    FORMAT_VERSION = 2
    code: str = Field(alias="code")
    scores: list[StrictInt | StrictFloat] = Field(alias="scores")
    scorer: str = Field(alias="scorer")
    time: str = Field(alias="time", default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))

    @property
    def score(self) -> float:
        return sum(self.scores) / len(self.scores)


def read_records(folder: Path, schedule: Schedule) -> dict[str, Record]:
    """Code → record, in the order in which the trials were last scored."""
    path = folder / RECORDS_FILE
    steps = {trial.code: len(schedule.steps[trial.task]) for trial in schedule.trials}
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    records: dict[str, Record] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.rstrip().endswith(_CUT_SHORT) or (number == len(lines) and not _is_whole(line)):
            continue
        try:
            record = Record.from_json(line, path)
            if len(record.scores) not in (0, steps[record.code]) or not set(record.scores) <= set(SCORES):
                raise ValueError
        except (ValueError, KeyError) as error:
            raise UsageError(
                f"{path}, line {number} is no record of a trial of this schedule.\nRepair or remove that line."
            ) from error
        _apply(record, records)
    return records


class RecordWriter:
    """Appends to the records of a folder. `open_records` gives one, under a lock."""

    def __init__(self, folder: Path, schedule: Schedule) -> None:
        self._path = folder / RECORDS_FILE
        self.records = read_records(folder, schedule)

    def add(self, records: Sequence[Record]) -> None:
        """The records are on disk when this returns."""
        with self._path.open("a+b") as file:
            file.seek(0)
            if last := file.read().rpartition(b"\n")[2]:
                file.write(b"\n" if _is_whole(last) else _CUT_SHORT + b"\n")
            file.write("".join(record.to_json(one_line=True) for record in records).encode())
            file.flush()
            os.fsync(file.fileno())
        for record in records:
            _apply(record, self.records)


@contextmanager
def open_records(folder: Path, schedule: Schedule) -> Iterator[RecordWriter]:
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield RecordWriter(folder, schedule)
    except Timeout as error:
        raise UsageError(f"someone else is recording in {folder}.\nWait for them to quit.") from error
    except OSError as error:
        raise UsageError(
            f"cannot record in {folder}: {error.strerror}.\nEarlier trials are safe. Score the last one again."
        ) from error


def _apply(record: Record, records: dict[str, Record]) -> None:
    records.pop(record.code, None)
    if record.scores:
        records[record.code] = record


def _is_whole(line: bytes) -> bool:
    return line.rstrip().endswith(b'"}')
