"""The page of an audit."""

import os
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from demosmith.arrays import evenly
from demosmith.auditing.mixed import MixedAudit
from demosmith.auditing.remedies import Commands
from demosmith.auditing.result import AuditResult
from demosmith.auditing.takes.coverage import Spread
from demosmith.errors import some_of
from demosmith.report import source_wording
from demosmith.report.audit_wording import (
    composition_lines,
    duration,
    spread_title,
    thin_sentences,
    verdict,
    watch_title,
)
from demosmith.report.charts import BLUE, GREEN, ORANGE, Axis, Bars, Chart, Dots, numbers, ranked_bars
from demosmith.report.exhibits import encoded, exhibits_of
from demosmith.report.pages import render

MAX_ROWS = 2000
MAX_MAPS = 12
MAX_POINTS = 1000
_FORMS = {
    "Episode": "d",
    "Task": "text",
    "Scene": "text",
    "Operator": "text",
    "Frames": ",d",
    "Seconds": ".1f",
    "Idle": ".0%",
    "Speed": ".2f",
    "Hand travel": ".3g",
    "Base travel": ".3g",
    "Findings": "text",
    "Watch": "text",
    "Notes": "text",
}


def audit_page(result: AuditResult | MixedAudit) -> str:
    sections = [_section(title, own, MAX_ROWS // len(result.sections) + 50) for title, own in result.sections]
    sources = result.sources
    commands = [own.commands for _, own in result.sections]
    tiles = [
        (f"{sum(source['episodes'] for source in sources):,}", "episodes"),
        (
            duration(sum(source["hours"] for source in sources)),
            f"at {some_of(sorted({format(s['fps'], 'g') for s in sources}, key=float), 3)} fps",
        ),
    ]
    if isinstance(result, MixedAudit):
        tiles.append((f"{len(sources):,}", "sources"))
    else:
        content = result.composition
        tiles.append((f"{content.tasks.count:,}", "task" if content.tasks.count == 1 else "tasks"))
        tiles += [(f"{content.motion.idle_share:.0%}", "of the time is idle")] if content.motion else []
    return render(
        "audit.html",
        title=some_of((source["name"] for source in sources), 3),
        result=result,
        verdict=verdict(result),
        tiles=[*tiles, (f"{len(result.bad_episodes):,}", "to leave out")],
        exclusions=encoded(result.exclusions().encode()),
        sources=sources,
        source_columns=source_wording.SOURCE_COLUMNS,
        source_words=source_wording.SOURCE_WORDS,
        source_rows=source_wording.source_rows(result),
        source_sentences=[_local(text, commands) for text in source_wording.source_sentences(result)],
        sections=sections,
    )


def _section(title: str, result: AuditResult, most_rows: int) -> dict[str, Any]:
    """What the page shows of one corpus."""
    notes = _notes(result)
    shown = _shown_rows(result, list(notes), min(most_rows, MAX_ROWS))
    rows = [(*row, " ".join(notes.get(row[0], ()))) for row in result.episode_rows(shown)]
    filled = [column for column in range(len(_FORMS)) if any(row[column] not in (None, "") for row in rows)]
    return {
        "title": title,
        "result": result,
        "verdict": verdict(result),
        "watch_title": watch_title(result),
        "lines": list(composition_lines(result.composition)),
        "findings": [(f, _local(f.command, [result.commands]), list(exhibits_of(result, f))) for f in result.findings],
        "maps": [(_map(own), spread_title(own, result), thin_sentences(own)) for own in result.coverage[:MAX_MAPS]],
        "charts": _charts(result),
        "columns": {name: form for column, (name, form) in enumerate(_FORMS.items()) if column in filled},
        "rows": [[row[column] for column in filled] for row in rows],
    }


def _local(command: str, commands: Sequence[Commands]) -> str:
    """A report gets passed on, so its commands name no folder above the dataset."""
    paths = [path for own in commands for path in (*own.datasets, *own.options, own.stem)]
    for folder in sorted({Path(path).parent for path in paths if Path(path).is_absolute()}, reverse=True):
        command = command.replace(os.path.join(folder, ""), "") if folder != folder.parent else command  # noqa: PTH118
    return command


def _map(spread: Spread) -> Chart:
    shown = evenly(len(spread.episodes), MAX_POINTS)
    x, y = (numbers(values) for values in spread.points[shown].T)
    texts = [str(spread.episodes[at]) for at in shown]
    colour = BLUE if spread.event == "grasp" else GREEN
    points = Dots(x, y, 7, colour=colour, opacity=0.8, tip="Episode {text}", texts=texts)
    left, bottom, right, top = np.reshape([[*region.low, *region.high] for region in spread.thin], (-1, 4)).T
    thin = Bars(
        numbers((bottom + top) / 2), numbers(right), numbers(left), numbers(top - bottom), colour=ORANGE, opacity=0.2
    )
    return Chart([thin, points], Axis(spread.axes[0]), Axis(spread.axes[1]))


def _notes(result: AuditResult) -> dict[int, list[str]]:
    """Episode → the ids of its findings that are only notes."""
    ids: dict[int, list[str]] = defaultdict(list)
    for finding in result.findings:
        for index in finding.episodes if finding.severity == "note" else ():
            if finding.id not in ids[index]:
                ids[index].append(finding.id)
    return ids


def _shown_rows(result: AuditResult, noted: list[int], most: int) -> Any:
    """Choose the flagged, watched, noted and measured episodes, and fill the table with others at even steps."""
    indices = result.facts.indices
    urgent = np.intersect1d([*result.flagged(), *(watched.episode for watched in result.watch)], indices)
    flagged = [*urgent, *np.setdiff1d(np.intersect1d(noted, indices), urgent)][: most // 2]
    wanted = np.searchsorted(indices, [*flagged, *result.facts.movements][:most]).astype(int)
    return np.union1d(wanted, evenly(len(indices), most if len(indices) <= most else most - len(wanted)))


def _charts(result: AuditResult) -> dict[str, Chart]:
    content = result.composition
    charts = {"Episode lengths": _histogram(result.facts.lengths / content.fps, "seconds")}
    if speeds := list(result.facts.relative_speeds().values()):
        charts["Speed while moving"] = _histogram(speeds, "multiples of the task's median")
    for name, breakdown in (("Tasks", content.tasks), ("Scenes", content.scenes), ("Operators", content.operators)):
        if breakdown.count > 1:
            charts[name] = ranked_bars({share.name: share.episodes for share in breakdown.largest}, "episodes")
    if len(content.skills) > 1:
        episodes_by_skill = {skill.name: skill.episodes for skill in content.skills}
        charts["Skills, by episodes"] = ranked_bars(episodes_by_skill, "episodes")
        if minutes := {skill.name: 60 * skill.hours for skill in content.skills if skill.hours}:
            charts["Skills, by time"] = ranked_bars(minutes, "minutes")
    return charts


def _histogram(values: Any, unit: str) -> Chart:
    counts, edges = np.histogram(values, min(max(len(values) // 4, 5), 40))
    texts = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(edges)]
    middles = numbers((edges[1:] + edges[:-1]) / 2, 6)
    bars = Bars(
        middles,
        counts.tolist(),
        width=0.95 * float(edges[1] - edges[0]),
        upright=True,
        tip="{text}: {stop}",
        texts=texts,
    )
    return Chart([bars], Axis(unit), Axis("episodes", whole=True), 240)
