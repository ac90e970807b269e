"""The look that all charts share."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

INK, FAINT, GREY = "#1f2933", "#e4e7eb", "#9aa5b1"
BLUE, ORANGE, GREEN, RED = "#2563a8", "#d9731a", "#2f8f5b", "#c23b3b"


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


def numbers(values: ArrayLike, digits: int = 3) -> list[Any]:
    """Rounded, which keeps the page small."""
    return np.round(np.asarray(values, float), digits).tolist()


def label(text: object) -> str:
    """Plotly reads tags and links in its labels, and a dataset's text must stay text."""
    return html.escape(str(text), quote=False)
