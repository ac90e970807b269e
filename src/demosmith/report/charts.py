"""The look that all charts share."""

import html
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from plotly.colors import hex_to_rgb, sample_colorscale

Interval = tuple[float, float] | None
INK = "#1f2933"
FAINT = "#e4e7eb"
GREY = "#9aa5b1"
BLUE = "#2563a8"
ORANGE = "#d9731a"
GREEN = "#2f8f5b"
RED = "#c23b3b"
SERIES = (BLUE, ORANGE, GREEN, "#8555b5", GREY, RED)


def chart(traces: Iterable[Any], x: str = "", y: str = "", height: int = 320, **layout: Any) -> go.Figure:
    axis = {"gridcolor": FAINT, "zeroline": False, "automargin": True}
    figure = go.Figure(list(traces))
    figure.update_layout(
        template="none",
        height=height,
        margin={"l": 10, "r": 16, "t": 10, "b": 10},
        font={"family": "system-ui, sans-serif", "size": 13, "color": INK},
        xaxis={"title": {"text": x, "standoff": 8}, **axis},
        yaxis={"title": {"text": y, "standoff": 8}, **axis},
        legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        hovermode="closest",
    )
    return figure.update_layout(**layout)


def dots(x: Any, y: Any, colour: str, size: Any = 9, texts: Iterable[str] = (), **more: Any) -> go.Scatter:
    marker = {"color": colour, "size": size}
    return go.Scatter(x=x, y=y, mode="markers", marker=marker, text=list(map(label, texts)) or None, **more)


def guide_line(x: Any, y: Any, colour: str, width: float | None = None, **more: Any) -> go.Scatter:
    return go.Scatter(x=x, y=y, mode="lines", line={"color": colour, "width": width}, showlegend=False, **more)


def numbers(values: ArrayLike, digits: int = 3) -> list[Any]:
    """The values, rounded to keep the page small."""
    return np.round(np.asarray(values, float), digits).tolist()


def shades(places: ArrayLike, scale: Iterable[tuple[float, str]]) -> list[str]:
    """The colour at each place, from 0 to 1, of a scale."""
    return list(sample_colorscale([[place, f"rgb{hex_to_rgb(colour)}"] for place, colour in scale], numbers(places)))


def label(text: object) -> str:
    """Escape the text, because Plotly renders tags and links in its labels."""
    return html.escape(str(text), quote=False)


def ranked_bars(values: Mapping[str, float], unit: str, most: int = 15) -> go.Figure:
    top = sorted(values, key=lambda name: -values[name])[:most]
    bars = go.Bar(
        x=numbers([values[name] for name in top]),
        y=list(range(len(top))),
        orientation="h",
        marker_color=BLUE,
        hovertext=[label(name) for name in top],
        hovertemplate="%{hovertext}: %{x}<extra></extra>",
    )
    names = [label(name if len(name) <= 32 else f"{name[:31]}…") + " " for name in top]
    axis = {"tickvals": list(range(len(top))), "ticktext": names, "autorange": "reversed", "showgrid": False}
    return chart([bars], unit, height=70 + 20 * len(top), yaxis=axis)


def dots_with_intervals(points: Sequence[tuple[str, str, float, Interval]], x: str, y: str) -> go.Figure:
    """Each point is a series, a category on the x axis, a value and its interval."""
    traces = []
    for series, colour in zip(dict.fromkeys(point[0] for point in points), itertools.cycle(SERIES)):
        _, categories, values, intervals = zip(*(point for point in points if point[0] == series), strict=True)
        ends = np.array([interval or (value, value) for interval, value in zip(intervals, values, strict=True)])
        below, above = numbers(np.abs(ends.T - values))
        bars = {"array": above, "arrayminus": below, "thickness": 1.3, "width": 3}
        name = label(series)
        labels = list(map(label, categories))
        traces.append(dots(labels, numbers(values), colour, name=name, error_y=bars, offsetgroup=name))
    return chart(traces, x, y, 340, scattermode="group", scattergap=0.5, xaxis_type="category", xaxis_showgrid=False)
