"""A largest matching in a bipartite graph."""

from collections.abc import Sequence


def maximum_matching(options: Sequence[Sequence[int]]) -> dict[int, int]:
    """Row → one of its `options`, with none taken twice. A row gets its first free one, unless another needs that."""
    owners: dict[int, int] = {}
    for row, columns in enumerate(options):
        if (free := next((column for column in columns if column not in owners), None)) is not None:
            owners[free] = row
    matched = {row: column for column, row in owners.items()}
    reached: dict[int, int] = {}
    for start in [row for row in range(len(options)) if row not in matched]:
        # A search that fails leaves its columns in `reached`, since they lead to no free one for the next row either.
        if (free := _search(start, options, owners, reached)) is not None:
            while free is not None:
                owners[free] = row = reached[free]
                matched[row], free = free, matched.get(row)
            reached.clear()
    return matched


def _search(
    start: int, options: Sequence[Sequence[int]], owners: dict[int, int], reached: dict[int, int]
) -> int | None:
    """The nearest free column along alternating paths. `reached` gets the row from which each column was found."""
    rows = [start]
    for row in rows:
        for column in options[row]:
            if column not in reached:
                reached[column] = row
                if column not in owners:
                    return column
                rows.append(owners[column])
    return None
