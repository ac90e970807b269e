"""What `sample`, `export` and `stats` show."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demosmith.corpus.statistics import DatasetStatistics, Statistics
    from demosmith.exporting.result import ExportResult
    from demosmith.subsets.result import Subset

MAX_VALUES = 256
_COVERAGE = {
    "episodes": ("Episodes", ",d"),
    "hours": ("Hours", ",.2f"),
    "tasks": ("Tasks", ",d"),
    "effective_tasks": ("  effective", ",.1f"),
    "scenes": ("Scenes", ",d"),
    "effective_scenes": ("  effective", ",.1f"),
    "skills": ("Skills", ",d"),
    "target_share": ("With a target skill", ".1%"),
}
_FIGURES = ("min", "q01", "q50", "q99", "max", "mean", "std")


def subset_table(subset: "Subset") -> tuple[list[str], list[list[str]]]:
    return ["", "subset", "whole"], [
        [label, *(format(getattr(side, name), form) for side in (subset.subset, subset.whole))]
        for name, (label, form) in _COVERAGE.items()
        if getattr(subset.whole, name)
    ]


def mixture_table(subset: "Subset") -> tuple[list[str], list[list[str]]]:
    return ["Source", "Robot", "Episodes", "of", "Minutes", "Weight"], [
        [
            *(source["name"], source["robot"] or "–", f"{len(source['episodes']):,}", f"{source['available']:,}"),
            *(f"{60 * source['hours']:,.1f}", f"{source['weight']:.3f}"),
        ]
        for source in subset.sources
    ]


def export_lines(result: "ExportResult") -> Iterator[str]:
    summary = (
        f"Wrote {result.episodes:,} episodes, {result.frames:,} frames, as LeRobot {result.format} to {result.out}."
    )
    if result.videos_copied or result.videos_encoded:
        summary += f" Videos: {result.videos_copied:,} copied, {result.videos_encoded:,} encoded."
    yield summary
    if result.url:
        yield f"Uploaded it to {result.url}, as {'public' if result.public else 'private'}."


def statistics_tables(statistics: "DatasetStatistics") -> list[tuple[list[str], list[list[str]]]]:
    """One for each of several sources, and one for the whole if it has figures."""
    tables = [_statistics_table(source["name"], source["statistics"]) for source in statistics.sources]
    return tables + [_statistics_table("all" if tables else "feature", statistics)] * bool(statistics)


def _statistics_table(title: str, statistics: Mapping[str, "Statistics"]) -> tuple[list[str], list[list[str]]]:
    rows = []
    for key, figures in statistics.items():
        width = figures["mean"].size
        for channel in range(min(width, MAX_VALUES)):
            cells = [f"{figures[name].flat[channel]:.4g}" if name in figures else "" for name in _FIGURES]
            rows.append([f"{key}[{channel}]" if width > 1 else key, *cells])
    return [title, *_FIGURES], rows
