"""What a section of the study is made of. The page and the JSON are both made from these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from demosmith.evaluation.intervals import Estimate


@dataclass(frozen=True)
class Finding:
    """A sentence, and the files that its figures come from."""

    text: str
    sources: Sequence[str]


@dataclass(frozen=True)
class Need:
    """An input that is absent: what it would give, and where to get it."""

    file: str
    gives: str
    where: str


@dataclass(frozen=True)
class Table:
    """`columns` maps each heading to a format such as `.1%`, or `text`, `folded`, `link`, `verdict`."""

    title: str
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Any]]
    sources: Sequence[str]


@dataclass
class Section:
    title: str
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)

    def find(self, text: str, *sources: str | None, **figures: Any) -> None:
        self.findings.append(Finding(text, _named(sources)))
        self.figures |= figures

    def tabulate(
        self, title: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]], *sources: str | None
    ) -> None:
        """Columns with no value at all are left out."""
        if listed := list(rows):
            filled = [any(row[place] is not None for row in listed) for place in range(len(columns))]
            kept = dict(compress(columns.items(), filled))
            self.tables.append(Table(title, kept, [list(compress(row, filled)) for row in listed], _named(sources)))

    def lacks(self, *needs: tuple[object, Need]) -> bool:
        """Note each input that is absent, and say whether any is."""
        absent = [need for present, need in needs if not present]
        self.needs += absent
        return bool(absent)


def with_interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return "undefined"
    return f"{estimate.value:.2f}" + (
        f" ({estimate.interval[0]:.2f} to {estimate.interval[1]:.2f})" if estimate.interval else ""
    )


def _named(sources: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(source for source in sources if source))
