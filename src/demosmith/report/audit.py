"""The page of an audit."""

import base64
import os
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from demosmith.arrays import Floats, evenly
from demosmith.auditing.illustrations import Illustration, illustrations_of
from demosmith.auditing.mixed import MixedAudit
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
from demosmith.report.charts import BLUE, GREEN, ORANGE, chart, dots, label, numbers, ranked_bars
from demosmith.report.pages import render

MAX_ROWS = 2000
MAX_MAPS = 12
MAX_POINTS = 1000
TRACE_WIDTH = 300
TRACE_HEIGHT = 60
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
}


def audit_page(result: AuditResult | MixedAudit) -> str:
    charts: dict[str, go.Figure] = {}
    sections = [_section(title, own, charts, MAX_ROWS // len(result.sections) + 50) for title, own in result.sections]
    sources = result.sources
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
        charts,
        title=some_of((source["name"] for source in sources), 3),
        result=result,
        verdict=verdict(result),
        tiles=[*tiles, (f"{len(result.bad_episodes):,}", "to leave out")],
        exclusions=_encoded(result.exclusions().encode()),
        sources=sources,
        source_columns=source_wording.SOURCE_COLUMNS,
        source_words=source_wording.SOURCE_WORDS,
        source_rows=source_wording.source_rows(result),
        source_sentences=list(source_wording.source_sentences(result)),
        sections=sections,
    )


def _section(title: str, result: AuditResult, charts: dict[str, go.Figure], most_rows: int) -> dict[str, Any]:
    """What the page shows of one corpus. Its figures are added to the `charts`."""

    def added(figure: go.Figure) -> str:
        charts[name := f"chart{len(charts)}"] = figure
        return name

    rows = list(result.episode_rows(_shown_rows(result, min(most_rows, MAX_ROWS))))
    filled = [column for column in range(len(_FORMS)) if any(row[column] not in (None, "") for row in rows)]
    return {
        "title": title,
        "result": result,
        "verdict": verdict(result),
        "watch_title": watch_title(result),
        "lines": list(composition_lines(result.composition)),
        "findings": [
            (f, _local(f.command, result), list(map(_drawn, illustrations_of(result.corpus, result.channels, f))))
            for f in result.findings
        ],
        "maps": [
            (added(_map(own)), spread_title(own, result), thin_sentences(own)) for own in result.coverage[:MAX_MAPS]
        ],
        "captions": {added(figure): caption for caption, figure in _charts(result).items()},
        "columns": {name: form for column, (name, form) in enumerate(_FORMS.items()) if column in filled},
        "rows": [[row[column] for column in filled] for row in rows],
    }


def _local(command: str, result: AuditResult) -> str:
    """A report gets passed on, so its commands name no folder above the dataset."""
    paths = [*result.commands.datasets, *result.commands.options, result.commands.stem]
    for folder in sorted({Path(path).parent for path in paths if Path(path).is_absolute()}, reverse=True):
        command = command.replace(os.path.join(folder, ""), "") if folder != folder.parent else command  # noqa: PTH118
    return command


def _map(spread: Spread) -> go.Figure:
    shown = evenly(len(spread.episodes), MAX_POINTS)
    x, y = (numbers(values, 4) for values in spread.points[shown].T)
    texts = (f"Episode {spread.episodes[at]}" for at in shown)
    points = dots(x, y, BLUE if spread.event == "grasp" else GREEN, 7, texts, hoverinfo="text", opacity=0.8)
    corners = (dict(zip(("x0", "y0", "x1", "y1"), [*region.low, *region.high], strict=True)) for region in spread.thin)
    style = {"type": "rect", "fillcolor": ORANGE, "opacity": 0.18, "line": {"color": "white"}, "layer": "below"}
    return chart([points], label(spread.axes[0]), label(spread.axes[1]), 300, shapes=[style | own for own in corners])


def _shown_rows(result: AuditResult, most: int) -> Any:
    """Choose the flagged, the watched and the measured episodes, and fill the table with others at even steps."""
    indices = result.facts.indices
    flagged = np.intersect1d([*result.flagged(), *(watched.episode for watched in result.watch)], indices)[: most // 2]
    wanted = np.searchsorted(indices, [*flagged, *result.facts.movements][:most]).astype(int)
    return np.union1d(wanted, evenly(len(indices), most if len(indices) <= most else most - len(wanted)))


def _charts(result: AuditResult) -> dict[str, go.Figure]:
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


def _histogram(values: Any, unit: str) -> go.Figure:
    counts, edges = np.histogram(values, min(max(len(values) // 4, 5), 40))
    bars = go.Bar(x=numbers((edges[1:] + edges[:-1]) / 2), y=counts.tolist(), marker_color=BLUE)
    return chart([bars], unit, "episodes", height=240, bargap=0.05)


def _drawn(illustration: Illustration) -> dict[str, Any]:
    drawn: dict[str, Any] = {"caption": illustration.caption, "pictures": list(map(_encoded, illustration.pictures))}
    lines = [values for values in (illustration.values, illustration.beside) if values is not None]
    points = [_polyline(values, float(np.max(lines)), float(np.ptp(lines)) or 1) for values in lines]
    step = TRACE_WIDTH / max(len(lines[0]) - 1, 1) if lines else 0
    marks = [(round(frames.start * step - 2, 1), round(len(frames) * step + 3, 1)) for frames in illustration.marks]
    return drawn | dict(zip(("points", "beside"), [*points, "", ""], strict=False)) | {"marks": marks}


def _polyline(values: Floats, top: float, span: float) -> str:
    """Each stretch keeps its lowest and its highest value, so that a spike shows."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), TRACE_WIDTH // 2))
    frames = np.unique([own[pick(values[own])] for own in stretches for pick in (np.argmin, np.argmax)])
    xs, ys = frames * TRACE_WIDTH / max(len(values) - 1, 1), (top - values[frames]) / span * TRACE_HEIGHT
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
