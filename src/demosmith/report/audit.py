"""The page of an audit."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from demosmith.auditing.exhibits import Exhibit
from demosmith.auditing.result import AuditResult
from demosmith.report.audit_wording import composition_lines, duration, verdict
from demosmith.report.charts import BLUE, chart, numbers, ranked_bars
from demosmith.report.pages import render

MAX_ROWS = 2000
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
}


def audit_page(result: AuditResult, exhibits: Sequence[Sequence[Exhibit]]) -> str:
    """`exhibits` are those of each finding."""
    rows = list(result.episode_rows(_shown_rows(result)))
    filled = [at for at in range(len(_FORMS)) if any(row[at] not in (None, "") for row in rows)]
    charts = _charts(result)
    return render(
        "audit.html",
        {f"chart{at}": figure for at, figure in enumerate(charts.values())},
        captions=list(charts),
        result=result,
        held=result.composition,
        verdict=verdict(result),
        duration=duration(result.composition.hours),
        lines=list(composition_lines(result.composition)),
        findings=[(finding, list(map(_drawn, own))) for finding, own in zip(result.findings, exhibits, strict=True)],
        exclusions=_encoded(result.exclusions().encode()),
        columns={name: form for at, (name, form) in enumerate(_FORMS.items()) if at in filled},
        rows=[[row[at] for at in filled] for row in rows],
    )


def _shown_rows(result: AuditResult) -> Any:
    """Flagged and measured episodes first, and others spread evenly."""
    indices = result.facts.indices
    flagged = np.intersect1d(list(result.flagged()), indices)[: MAX_ROWS // 2]
    wanted = np.searchsorted(indices, [*flagged, *result.facts.movements]).astype(int)
    others = np.linspace(0, len(indices) - 1, len(indices) if len(indices) <= MAX_ROWS else MAX_ROWS - len(wanted))
    return np.union1d(wanted, others.round().astype(int))


def _charts(result: AuditResult) -> dict[str, go.Figure]:
    held = result.composition
    charts = {"Episode lengths": _histogram(result.facts.lengths / held.fps, "seconds")}
    if speeds := list(result.facts.relative_speeds().values()):
        charts["Speed while moving"] = _histogram(speeds, "multiples of the task's median")
    for name, breakdown in (("Tasks", held.tasks), ("Scenes", held.scenes), ("Operators", held.operators)):
        if breakdown.count > 1:
            charts[name] = ranked_bars({share.name: share.episodes for share in breakdown.largest}, "episodes")
    if len(held.skills) > 1:
        charts["Skills, by episodes"] = ranked_bars({skill.name: skill.episodes for skill in held.skills}, "episodes")
        if minutes := {skill.name: 60 * skill.hours for skill in held.skills if skill.hours}:
            charts["Skills, by time"] = ranked_bars(minutes, "minutes")
    return charts


def _histogram(values: Any, unit: str) -> go.Figure:
    counts, edges = np.histogram(values, min(max(len(values) // 4, 5), 40))
    bars = go.Bar(x=numbers((edges[1:] + edges[:-1]) / 2), y=counts.tolist(), marker_color=BLUE)
    return chart([bars], unit, "episodes", height=240, bargap=0.05)


def _drawn(exhibit: Exhibit) -> dict[str, Any]:
    points = ""
    if exhibit.values is not None:
        heights = (exhibit.values.max() - exhibit.values) / (np.ptp(exhibit.values) or 1) * TRACE_HEIGHT
        points = " ".join(
            f"{x:.1f},{y:.1f}" for x, y in zip(np.linspace(0, TRACE_WIDTH, len(heights)), heights, strict=True)
        )
    return {"caption": exhibit.caption, "pictures": list(map(_encoded, exhibit.pictures)), "points": points}


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
