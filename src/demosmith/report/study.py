"""The page of the closed-loop study of debiasing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from demosmith.lab.debias_study.findings import Comparison, Findings
from demosmith.report.charts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    Axis,
    Bars,
    Chart,
    Dots,
    Line,
    Mark,
    in_rows,
    numbers,
    whisker,
)
from demosmith.report.pages import render

# The drawing looks along x, at y from 0.35 to 1.0 m and z from 0 to 0.45 m.
PIXELS_PER_METRE = 600
LEFT = 0.35
TOP = 0.45
SECONDS_PER_POINT = 0.2


def study_page(findings: Findings, quick: bool) -> str:
    charts = {"gains": gains_chart(findings)}
    if findings.efficiency:
        charts["efficiency"] = _efficiency_chart(findings.efficiency)
    longest = max(len(rollout["path"]) for rollout in findings.rollouts.values())
    drawings = {method: _drawing(rollout, longest) for method, rollout in findings.rollouts.items()}
    headline = next(row for row in findings.overall if row.method == findings.default_method)
    return render(
        "study.html",
        charts=charts,
        findings=findings,
        headline=headline,
        drawings=drawings,
        quick=quick,
        gain_text=gain_text,
    )


def gain_text(gain: float, interval: tuple[float, float] | None) -> str:
    return f"{gain:+.1f}" + (f" ({interval[0]:+.1f} to {interval[1]:+.1f})" if interval else "")


def gains_chart(findings: Findings) -> Chart:
    rows = sorted((row for row in findings.on_common_seeds if row.method != "raw"), key=lambda row: -row.gain)
    colours = {findings.default_method: BLUE, "ceiling": GREEN}
    bars = Bars(
        list(range(len(rows))),
        numbers([row.gain for row in rows]),
        colour=[colours.get(row.method, GREY) for row in rows],
        tip="{row}: {text}",
        texts=[gain_text(row.gain, row.interval) for row in rows],
    )
    whiskers = [whisker(row.interval, place, INK) for place, row in enumerate(rows) if row.interval]
    x = Axis("points of success over raw chunks, with 95% intervals")
    return in_rows([bars, *whiskers], x, [row.method for row in rows], 34)


def _efficiency_chart(rows: Sequence[Comparison]) -> Chart:
    demos = [int(row.condition) for row in rows]
    curves = (("raw", ORANGE, [row.raw for row in rows]), ("debiased", BLUE, [row.success for row in rows]))
    marks: list[Mark] = []
    for name, colour, success in curves:
        marks.append(Line(demos, numbers(success, 3), colour=colour))
        marks.append(Dots(demos, numbers(success, 3), colour=colour, name=name, tip="{name}: {y}% from {x}"))
    return Chart(marks, Axis("demonstrations", log=True, ticks=demos), Axis("success, %"))


def _drawing(rollout: Mapping[str, Any], points: int) -> dict[str, Any]:
    """A rollout's paths in pixels, padded to `points` so that both animations take equally long."""
    path = np.pad(np.array(rollout["path"]), [(0, points + 5 - len(rollout["path"])), (0, 0)], "edge").reshape(-1, 3, 3)
    pixels = np.rint((path[..., 1:] - [LEFT, TOP]) * [PIXELS_PER_METRE, -PIXELS_PER_METRE]).astype(int)
    hand, obj, goal = (pixels[:, part].tolist() for part in range(3))
    return {
        "hand": hand,
        "object": obj,
        "goal": goal[0],
        "seconds": round(len(path) * SECONDS_PER_POINT, 1),
        "task": rollout["task"],
        "steps": rollout["steps"][0],
    }
