"""A section of the study: findings, tables and figures, from which both the page and the JSON are made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from demosmith.benchmark.composition.inputs import MISSING_INPUTS, MissingInput, StudyInputs

# A column's heading, its format, and one row's value.
Cell = tuple[str, str, Any]


@dataclass(frozen=True)
class Finding:
    """A sentence, and the files that its figures come from."""

    text: str
    sources: Sequence[str]


@dataclass(frozen=True)
class SectionTable:
    """`columns` maps each heading to a number format such as `.1%`, or to `text`, `folded`, `link` or `verdict`."""

    title: str
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Any]]
    sources: Sequence[str]


@dataclass(frozen=True)
class Section:
    title: str
    findings: list[Finding] = field(default_factory=list)
    tables: list[SectionTable] = field(default_factory=list)
    needs: list[MissingInput] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)


class SectionBuilder:
    """Fills a section. Inputs are named by their attribute of `StudyInputs`."""

    def __init__(self, title: str, inputs: StudyInputs) -> None:
        self.section = Section(title)
        self._inputs = inputs
        self._sources: list[str] = []

    def require(self, *names: str) -> bool:
        """Whether all these inputs are present. The section lists those that are not."""
        absent = [name for name in names if not getattr(self._inputs, name)]
        self.add_missing(*absent)
        return not absent

    def add_missing(self, *names: str) -> None:
        self.section.needs.extend(MISSING_INPUTS[name] for name in names)

    def cite(self, *names: str | None) -> None:
        """Make the files of these inputs the sources of the findings and tables that follow."""
        files = [self._inputs.sources.get(name) for name in names if name]
        self._sources = list(dict.fromkeys(filter(None, files)))

    def add_finding(self, text: str) -> None:
        self.section.findings.append(Finding(text, self._sources))

    def add_figures(self, **figures: Any) -> None:
        self.section.figures.update(figures)

    def add_table(self, title: str, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """A table with no rows is left out, and so is a column with no values."""
        if rows:
            filled = [any(value is not None for value in column) for column in zip(*rows, strict=True)]
            rows = [list(compress(row, filled)) for row in rows]
            columns = dict(compress(columns.items(), filled))
            self.section.tables.append(SectionTable(title, columns, rows, self._sources))

    def add_cells(self, title: str, rows: Iterable[Sequence[Cell]]) -> None:
        """Add a table whose cells carry their column's heading and format."""
        rows = list(rows)
        columns = {heading: form for row in rows for heading, form, _ in row}
        self.add_table(title, columns, [[value for _, _, value in row] for row in rows])
