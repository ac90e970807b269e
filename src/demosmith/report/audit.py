"""The page of an audit."""

import base64
from typing import Any

import numpy as np
import plotly.graph_objects as go

from demosmith.auditing.illustrations import Illustration, illustrations_of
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


def audit_page(result: AuditResult) -> str:
    rows = list(result.episode_rows(_shown_rows(result)))
    filled = [column for column in range(len(_FORMS)) if any(row[column] not in (None, "") for row in rows)]
    charts = _charts(result)
    return render(
        "audit.html",
        {f"chart{number}": figure for number, figure in enumerate(charts.values())},
        captions=list(charts),
        result=result,
        composition=result.composition,
        verdict=verdict(result),
        duration=duration(result.composition.hours),
        lines=list(composition_lines(result.composition)),
        findings=[
            (finding, list(map(_drawn, illustrations_of(result.corpus, finding)))) for finding in result.findings
        ],
        exclusions=_encoded(result.exclusions().encode()),
        columns={name: form for column, (name, form) in enumerate(_FORMS.items()) if column in filled},
        rows=[[row[column] for column in filled] for row in rows],
    )


def _shown_rows(result: AuditResult) -> Any:
    """Choose the flagged and the measured episodes, and fill the table with others at even steps."""
    indices = result.facts.indices
    flagged = np.intersect1d(list(result.flagged()), indices)[: MAX_ROWS // 2]
    wanted = np.searchsorted(indices, [*flagged, *result.facts.movements]).astype(int)
    others = np.linspace(0, len(indices) - 1, len(indices) if len(indices) <= MAX_ROWS else MAX_ROWS - len(wanted))
    return np.union1d(wanted, others.round().astype(int))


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
    points = ""
    if (values := illustration.values) is not None:
        xs = np.linspace(0, TRACE_WIDTH, len(values))
        ys = (values.max() - values) / (np.ptp(values) or 1) * TRACE_HEIGHT
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return {"caption": illustration.caption, "pictures": list(map(_encoded, illustration.pictures)), "points": points}


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
