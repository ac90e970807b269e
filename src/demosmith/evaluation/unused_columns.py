"""Refuse a column that a fit does not read but that could change it: one that separates series, or counts trials."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from demosmith.errors import UsageError, some_of
from demosmith.files.tables import Table, heading, label_key, plain_cell

# A heading is known by its last word, since `eval_seed` is a seed and `seed_policy` is not.
_SUFFIX = r"s?(_(id|idx|index|no|nr|num|number|name|value|type|mode|reason|position|pose?|s|sec|seconds))?"
_NOTES = "(note|comment|remark|scorer|date)s?(_.*)?|^start|description|day|time|timestamp|outcome|failure|video"
_REPEATS = "seed|run|trial|rep|repeat|repetition|episode|rollout|attempt|fold"
_MEASURES = "std|stdev|sd|se|sem|stderr|err|error|ci|loss|reward|success|duration|length"
_OTHER_COUNTS = "seed|epoch|step|iteration|hour|minute|frame|batch_size|year"
_NUMBERED = re.compile(rf"(({_REPEATS}|[rst])?[\W_]*)?[-+±]?\d[\d.,e%+-]*|true|false|nan|")


@dataclass(frozen=True)
class Column:
    """`cells` are normalised with `label_key`."""

    name: str
    cells: Sequence[str]

    def is_named(self, words: str) -> bool:
        return bool(re.fullmatch(rf"(.*_)?({words}){_SUFFIX}", heading(self.name)))

    @property
    def is_incidental(self) -> bool:
        """Whether it holds notes, or numbers of repeats or measurements. A `run` column of names does not."""
        are_numbers = all(map(_NUMBERED.fullmatch, self.cells))
        return self.is_named(_NOTES) or (are_numbers and self.is_named(f"{_REPEATS}|{_MEASURES}"))


def unread_columns(table: Table) -> list[Column]:
    return [
        Column(name, [label_key(plain_cell(row.others[place])) for row in table.rows])
        for place, name in enumerate(table.unread)
    ]


def check_no_count(table: Table, columns: Sequence[Column]) -> None:
    """In a table of mean scores without `trials`, refuse a column that may hold their number."""
    for column in columns:
        if _may_count_trials(column):
            raise UsageError(
                f"{table.rows[0].path}: {column.name[:60]!r} may be the number of trials behind each score, "
                "which decides the intervals.\nGive it to --trials-column if it is, and to --ignore-column if not."
            )


def check_one_series(table: Table, columns: Sequence[Column], groups: Sequence[str], sizes: Sequence[float]) -> None:
    for column in columns:
        if not column.is_incidental and (series := series_in(column, groups, sizes)):
            raise UsageError(
                f"{table.rows[0].path}: one fit would pool rows whose {column.name[:60]!r} differs "
                f"({some_of((name[:40] or 'empty' for name in series), 4)}).\n"
                "Give it to --group-column for a fit each, or to --ignore-column to pool them. "
                "To fit by two columns, join them in one."
            )


def series_in(column: Column, groups: Sequence[str], sizes: Sequence[float]) -> list[str]:
    """The values into which a column splits a group, if they recur from size to size."""
    spans: dict[str, dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
    # Merged cells are saved in their first row only. With one value, the blanks are the other series.
    are_merged = len(set(column.cells) - {""}) > 1
    cell = ""
    for stored, group, size in zip(column.cells, groups, sizes, strict=True):
        cell = stored or (cell if are_merged else "")
        # `act_10` and `act_25` are one series.
        spans[group][re.sub(rf"(?<=[^\d.,]){size:.0f}(?!\d)", "", cell)].add(size)
    are_numbers = all(map(_NUMBERED.fullmatch, column.cells))
    for values in spans.values():
        recurring = sum(len(span) for span in values.values() if len(span) > 1)
        # A few measured numbers are equal by chance.
        least = sum(map(len, values.values())) / 2 if are_numbers else 1
        if len(values) > 1 and recurring >= least:
            return list(values)
    return []


def _may_count_trials(column: Column) -> bool:
    filled = [re.fullmatch(r"(\d{1,9})([.,]0+)?", cell) for cell in column.cells if cell]
    numbers = [int(match[1]) for match in filled if match]
    if len(numbers) < len(filled) or min(numbers, default=0) < 1 or max(numbers) == 1:
        return False
    if column.is_named(_REPEATS) and not re.search(r"^(n|num)_|s$", heading(column.name)):
        return False
    is_row_number = numbers == list(range(1, len(numbers) + 1))
    return not (is_row_number or column.is_named(f"{_NOTES}|{_MEASURES}|{_OTHER_COUNTS}"))
