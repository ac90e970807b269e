"""Read a user's table of data sizes and scores."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path

from demosmith.errors import UsageError, some_of
from demosmith.evaluation.scaling import Observation
from demosmith.evaluation.unused_columns import Column, check_no_count, check_one_series, series_in, unread_columns
from demosmith.files.numerals import Numerals
from demosmith.files.tables import Row, Table, check_spelling, heading, label_key, plain_cell, read_table

MAX_TRIALS = 5_000_000
_COUNT_HEADINGS = ("successes", "n_successes", "num_successes", "n_success", "num_success", "success_count")
_TRIAL_WORDS = ("trials", "rollouts", "attempts", "eval_episodes", "eval_trials", "eval_rollouts")
_HEADINGS = {
    "size": ("demos", "demonstrations", "episodes", "size"),
    "score": ("score", "success_rate", "success", "score_percent", *_COUNT_HEADINGS),
    "group": ("group",),
    "trials": (*(prefix + word for word in _TRIAL_WORDS for prefix in ("", "n_", "num_", "total_")), "n"),
}
_POLICY_HEADINGS = ("policy", "method", "model", "algorithm")
_FRACTION = re.compile(r"(\d{1,9}) ?(?:/|of|out of) ?(\d{1,9})")


def read_scores(
    path: Path, size: str | None, score: str | None, group: str | None, trials: str | None, ignored: Sequence[str]
) -> tuple[list[Observation], list[str]]:
    """The observations, one for each trial, and notes. The arguments name columns; the `group` `none` pools all rows.

    An unused column that could change the fit is refused, unless it is `ignored`.
    """
    is_pooled = group is not None and group.lower() == "none"
    given = {"size": size, "score": score, "trials": trials, "group": None if is_pooled else group}
    named = {column: (name,) for column, name in given.items() if name}
    taken = {heading(name) for (name,) in named.values()}
    headings = {column: [name for name in names if name not in taken] or names for column, names in _HEADINGS.items()}
    if is_pooled:
        del headings["group"]
    required = list(dict.fromkeys(["size", "score", *named]))
    table = read_table(path, {**headings, **named}, required, ["size", "score", "trials"])
    if not table.rows:
        raise UsageError(f"{path} has no rows below its header.\nGive a row for each size, or for each trial.")
    unused = _not_ignored(path, unread_columns(table), ignored)
    missing = [column for column in headings if column not in table.columns]
    check_spelling(path, (column.name for column in unused if not column.is_incidental), missing)
    numerals = Numerals(table, ["size", "score"])
    sizes = [numerals.read(row, "size", whole=True) for row in table.rows]
    groups = _names([row.cells.get("group", "all") for row in table.rows], table.rows, "group")
    policy = _policy_column(unused) if group is None and len(set(groups)) == 1 else None
    if policy and series_in(policy, groups, sizes):
        place = table.unread.index(policy.name)
        groups = _names([plain_cell(row.others[place]) for row in table.rows], table.rows, policy.name)
        unused.remove(policy)
    scored = list(_scores(table, numerals))
    if any(len(scores) == 1 and scores[0][0] % 1 for scores in scored) and "trials" not in table.columns:
        check_no_count(table, unused)
    if not is_pooled:
        check_one_series(table, unused, groups, sizes)
    if sum(count for scores in scored for _, count in scores) > MAX_TRIALS:
        raise UsageError(f"{path} has more than {MAX_TRIALS:,} trials, which is the limit.\nCheck the counts.")
    observations = []
    for name, demos, scores in zip(groups, sizes, scored, strict=True):
        for value, count in scores:
            observations += [Observation(name, demos, value)] * count
    names = some_of(column.name for column in unused)
    return observations, [f"These columns are not used: {names}."] if unused else []


def _names(cells: Sequence[str], rows: Sequence[Row], column: str) -> list[str]:
    """Each row's group, as it was first spelt."""
    if "" in cells:
        row = rows[cells.index("")]
        raise UsageError(f"{row.path}, line {row.line}: the {column} is empty.\nName the {column} in every row.")
    spellings: dict[str, str] = {}
    return [spellings.setdefault(label_key(cell), cell) for cell in cells]


def _policy_column(columns: Sequence[Column]) -> Column | None:
    """The column that stands for `group` in a table with no groups."""
    policies = (column for column in columns if heading(column.name).removesuffix("_name") in _POLICY_HEADINGS)
    return next((column for column in policies if len(set(column.cells)) > 1), None)


def _not_ignored(path: Path, columns: Sequence[Column], ignored: Sequence[str]) -> list[Column]:
    for name in ignored:
        if heading(name) not in (heading(column.name) for column in columns):
            unused = some_of(column.name[:60] for column in columns) or "none"
            raise UsageError(f"--ignore-column {name} is no unused column of {path}.\nThose are: {unused}.")
    return [column for column in columns if heading(column.name) not in map(heading, ignored)]


def _scores(table: Table, numerals: Numerals) -> Iterator[list[tuple[float, int]]]:
    """For each row: its scores, and how many observations have each."""
    fractions = [_FRACTION.fullmatch(row.cells["score"].lower()) for row in table.rows]
    # Among plain numbers, 1/2 is half credit.
    if all(fractions) or any(fraction and fraction[0] != "1/2" for fraction in fractions):
        yield from map(_fraction_counts, table.rows, fractions, repeat(numerals))
        return
    name = table.columns["score"].lower()
    values = [numerals.read(row, "score") for row in table.rows]
    has_trials = "trials" in table.columns
    are_counts = heading(name) in _COUNT_HEADINGS or (name == "success" and has_trials and max(values) > 1)
    if are_counts and not has_trials and max(values) > 1:
        raise UsageError(f"{table.rows[0].path} counts successes, but not out of how many.\nAdd a column `trials`.")
    # A spreadsheet stores 47% as 0.47, whatever its heading says.
    in_percent = ("%" in name or "percent" in name) and max(values) > 1
    for row, value in zip(table.rows, values, strict=True):
        trials = _trials(row, numerals) if has_trials else 1
        if are_counts:
            yield _counts(row, value, trials)
            continue
        share = value / 100 if in_percent and "%" not in row.cells["score"] else value
        if share > 1:
            raise row.refuse("score", "is above 1", "Write a share, such as 0.47, or a percentage with its sign, 47%.")
        yield [(share, 1)] if trials == 1 else _counts(row, _successes(share, trials), trials)


def _fraction_counts(row: Row, fraction: re.Match[str] | None, numerals: Numerals) -> list[tuple[float, int]]:
    if not fraction or not int(fraction[2]):
        raise row.refuse("score", "is no count of trials, as other rows have", "Write every row like 4/20.")
    if row.cells.get("trials") and _trials(row, numerals) != int(fraction[2]):
        raise row.refuse("trials", f"contradicts the score {fraction[0]}", "Correct one of them.")
    return _counts(row, int(fraction[1]), int(fraction[2]))


def _trials(row: Row, numerals: Numerals) -> int:
    trials = numerals.read(row, "trials", whole=True)
    if trials < 1 or trials % 1:
        raise row.refuse("trials", "is not a whole number of 1 or more", "Give the number of trials in every row.")
    return int(trials)


def _successes(share: float, trials: int) -> float:
    """share × trials, made whole if `share` is a rounded success rate, as 0.33 is of 3 trials."""
    whole = round(share * trials)
    decimals = max(len(f"{share:.12f}".rstrip("0")) - 2, 2)
    return whole if abs(whole / trials - share) <= 0.5001 * 10**-decimals else share * trials


def _counts(row: Row, successes: float, trials: int) -> list[tuple[float, int]]:
    """The scores with this sum that vary most: ones, zeros and at most one partial credit."""
    if successes > trials:
        raise row.refuse("score", f"is more than the {trials} trials", "Correct it.")
    partial = [(successes % 1, 1)] if successes % 1 else []
    return [(1.0, math.floor(successes)), *partial, (0.0, trials - math.ceil(successes))]
