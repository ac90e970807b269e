"""A user's table of data sizes and scores."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from demosmith.errors import UsageError, some_of
from demosmith.evaluation.scaling import Observation
from demosmith.numerals import Numerals
from demosmith.tables import Row, Table, check_spelling, heading, label_key, plain_cell, read_table

MOST_TRIALS = 5_000_000
_COUNT_HEADINGS = ("successes", "n_successes", "num_successes", "n_success", "num_success", "success_count")
_HEADINGS = {
    "size": ("demos", "demonstrations", "episodes", "size"),
    "score": ("score", "success_rate", "success", "score_percent", *_COUNT_HEADINGS),
    "group": ("group",),
    "trials": ("trials", "n_trials", "num_trials", "rollouts", "n_rollouts", "attempts", "eval_episodes", "n"),
}
_POLICY_HEADINGS = ("policy", "method", "model", "algorithm")
# Words in the headings of columns that tell repeats of one measurement apart.
_REPEATS = re.compile(r"\b(seed|run|trial|rep(eat)?|start|date|day|time|scorer|note|comment|outcome|failure)s?\b")
_FRACTION = re.compile(r"(\d{1,9}) ?(?:/|of|out of) ?(\d{1,9})")


def read_scores(
    path: Path, size: str | None, score: str | None, group: str | None
) -> tuple[list[Observation], list[str]]:
    """The observations, and notes. The columns are `demos`, `score` and perhaps `group`, unless they are named here.

    A row that counts its trials gives one observation for each. The `group` `none` pools all rows.
    """
    is_pooled = group is not None and group.lower() == "none"
    given = {"size": size, "score": score, "group": None if is_pooled else group}
    named = {column: (name,) for column, name in given.items() if name}
    taken = {heading(name) for (name,) in named.values()}
    headings = {column: [name for name in names if name not in taken] or names for column, names in _HEADINGS.items()}
    if is_pooled:
        del headings["group"]
    table = read_table(
        path, {**headings, **named}, list(dict.fromkeys(["size", "score", *named])), ["size", "score", "trials"]
    )
    if not table.rows:
        raise UsageError(f"{path} has no rows below its header.\nGive a row for each size, or for each trial.")
    unread = list(table.unread)
    missing = [column for column in headings if column not in table.columns]
    check_spelling(path, (name for name in unread if not _tells_repeats(name)), missing)
    numerals = Numerals(table, ["size", "score"])
    sizes = [numerals.read(row, "size", whole=True) for row in table.rows]
    groups = _names([row.cells.get("group", "all") for row in table.rows], table.rows, "group")
    if group is None and (place := _policy_column(table, groups, sizes)) is not None:
        groups = _names([plain_cell(row.others[place]) for row in table.rows], table.rows, table.unread[place])
        unread.remove(table.unread[place])
    if group is None:
        _check_one_series(table, groups, sizes)
    observations: list[Observation] = []
    for name, demos, scores in zip(groups, sizes, _scores(table, numerals), strict=True):
        for value, count in scores:
            if len(observations) + count > MOST_TRIALS:
                raise UsageError(f"{path} has more than {MOST_TRIALS:,} trials, which is the limit.\nCheck the counts.")
            observations += [Observation(name, demos, value)] * count
    return observations, [f"These columns are not used: {some_of(unread)}."] if unread else []


def _names(cells: Sequence[str], rows: Sequence[Row], column: str) -> list[str]:
    """Each row's group, as it was first spelt."""
    if "" in cells:
        row = rows[cells.index("")]
        raise UsageError(f"{row.path}, line {row.line}: the {column} is empty.\nName the {column} in every row.")
    spellings: dict[str, str] = {}
    return [spellings.setdefault(label_key(cell), cell) for cell in cells]


def _tells_repeats(name: str) -> bool:
    return bool(_REPEATS.search(heading(name).replace("_", " ")))


def _is_policy(name: str) -> bool:
    return heading(name).removesuffix("_name") in _POLICY_HEADINGS


def _policy_column(table: Table, groups: Sequence[str], sizes: Sequence[float]) -> int | None:
    """The place of the unread column that stands for `group` in a table with no groups."""
    places = (place for place, name in enumerate(table.unread) if _is_policy(name))
    return next((p for p in places if _series(table, p, groups, sizes)), None) if len(set(groups)) == 1 else None


def _check_one_series(table: Table, groups: Sequence[str], sizes: Sequence[float]) -> None:
    for place, name in enumerate(table.unread):
        if not _tells_repeats(name) and (series := _series(table, place, groups, sizes)):
            raise UsageError(
                f"{table.rows[0].path}: one fit would pool rows whose {name[:60]!r} differs ({some_of(series, 4)}).\n"
                "Give --group-column the column to fit by, or `none` for one fit. To fit by two, join them in one."
            )


def _series(table: Table, place: int, groups: Sequence[str], sizes: Sequence[float]) -> list[str]:
    """The names into which an unread column splits a group, if one of them spans several sizes."""
    spans: dict[str, dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
    is_policy = _is_policy(table.unread[place])
    cell = ""
    for row, group, size in zip(table.rows, groups, sizes, strict=True):
        cell = label_key(plain_cell(row.others[place])) or cell  # merged cells are saved in their first row only
        # Numbers, such as a standard error, repeat by chance.
        if is_policy or any(map(str.isalpha, cell)):
            spans[group][cell].add(size)
    split = (names for names in spans.values() if len(names) > 1 and max(map(len, names.values())) > 1)
    return [name[:40] for name in next(split, {})]


def _scores(table: Table, numerals: Numerals) -> Iterator[list[tuple[float, int]]]:
    """For each row: its scores, and how many observations have each."""
    fractions = [_FRACTION.fullmatch(row.cells["score"].lower()) for row in table.rows]
    # Among plain numbers, 1/2 is half credit.
    if all(fractions) or any(fraction and fraction[0] != "1/2" for fraction in fractions):
        yield from map(_fraction_counts, table.rows, fractions, [numerals] * len(fractions))
        return
    name = table.columns["score"].lower()
    values = [numerals.read(row, "score") for row in table.rows]
    are_counts = heading(name) in _COUNT_HEADINGS or (
        name == "success" and "trials" in table.columns and max(values) > 1
    )
    if are_counts and "trials" not in table.columns and max(values) > 1:
        raise UsageError(f"{table.rows[0].path} counts successes, but not out of how many.\nAdd a column `trials`.")
    # A spreadsheet stores 47% as 0.47, whatever its heading says.
    in_percent = ("%" in name or "percent" in name) and max(values) > 1
    for row, value in zip(table.rows, values, strict=True):
        trials = _trials(row, numerals) if "trials" in table.columns else 1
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
    """The whole number of which `share` is the rounded rate, as 0.33 is of 1 in 3; or else the sum of the scores."""
    whole = round(share * trials)
    decimals = max(len(f"{share:.12f}".rstrip("0")) - 2, 2)
    return whole if abs(whole / trials - share) <= 0.5001 * 10**-decimals else share * trials


def _counts(row: Row, successes: float, trials: int) -> list[tuple[float, int]]:
    """Trials with this sum. Where it is of partial credit, they get the widest spread that it allows."""
    if successes > trials:
        raise row.refuse("score", f"is more than the {trials} trials", "Correct it.")
    partial = [(successes % 1, 1)] if successes % 1 else []
    return [(1.0, math.floor(successes)), *partial, (0.0, trials - math.ceil(successes))]
