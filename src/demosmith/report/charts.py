"""Charts as plain data, which `templates/charts.js` draws as SVG.

A mark with a `name` is in the legend. Its `tip` is a template for the tooltip. The fields are {name}, {row}, {text},
{x} and {y} of a point, and {at}, {start} and {stop} of a bar. Users' text goes into the fields, not the template.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# These are defined in style.css, so they follow the theme.
INK = "var(--ink)"
FAINT = "var(--faint)"
GREY = "var(--grey)"
BLUE = "var(--blue)"
ORANGE = "var(--orange)"
GREEN = "var(--green)"
RED = "var(--red)"
PURPLE = "var(--purple)"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, GREY, RED)
AXIS_HEIGHT = 52
Interval = tuple[float, float] | None
Numbers = Sequence[float | None]


@dataclass(frozen=True)
class Axis:
    """An end that is not given fits the marks. `rows` name the places 0, 1, … of a y axis, from the top."""

    title: str = ""
    low: float | None = None
    high: float | None = None
    log: bool = False
    percent: bool = False
    whole: bool = False
    ticks: Sequence[float] = ()
    rows: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Mark:
    colour: str | Sequence[str] = BLUE
    opacity: float = 1
    name: str = ""
    tip: str = ""
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Line(Mark):
    """None leaves a gap."""

    x: Numbers
    y: Numbers
    width: float = 1.5
    dashed: bool = False


@dataclass(frozen=True)
class Dots(Mark):
    x: Numbers
    y: Numbers
    size: float | Numbers = 9


@dataclass(frozen=True)
class Bars(Mark):
    """Each lies `at` a place of the y axis, or of the x axis if `upright`. Without `at`, it spans that axis.

    `labels` are written inside the bars that have room for them.
    """

    at: Numbers | None
    stop: Numbers
    start: float | Numbers = 0
    width: float | Numbers = 0.75
    upright: bool = False
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class Band(Mark):
    x: Numbers
    low: Numbers
    high: Numbers


@dataclass(frozen=True)
class Rule(Mark):
    """A dashed line across the chart, at `x` or at `y`."""

    x: float | None = None
    y: float | None = None
    label: str = ""


@dataclass(frozen=True)
class Chart:
    """Later marks lie on top. The `height` is in pixels, and the width is that of the page."""

    marks: Sequence[Mark]
    x: Axis
    y: Axis
    height: int = 300

    def to_dict(self) -> dict[str, Any]:
        marks = [{"kind": type(mark).__name__, **vars(mark)} for mark in self.marks]
        return {"marks": marks, "x": vars(self.x), "y": vars(self.y), "height": self.height}


def numbers(values: ArrayLike, digits: int = 4) -> list[Any]:
    """The values to so many significant digits, which keeps the page small. JSON has no NaN, so that becomes None."""
    rounded = (float(f"{value:.{digits}g}") for value in np.asarray(values, float).tolist())
    return [(int(value) if value.is_integer() else value) if math.isfinite(value) else None for value in rounded]


def in_rows(marks: Sequence[Mark], x: Axis, rows: Sequence[str], row_height: int = 24, title: str = "") -> Chart:
    """Categories go down the side, where their names have room on a phone too."""
    return Chart(marks, x, Axis(title, rows=rows), AXIS_HEIGHT + row_height * len(rows) + 18 * bool(title))


def ranked_bars(values: Mapping[str, float], unit: str, most: int = 15) -> Chart:
    top = sorted(values, key=lambda name: -values[name])[:most]
    bars = Bars(list(range(len(top))), numbers([values[name] for name in top], 6), tip=f"{{row}}: {{stop}} {unit}")
    return in_rows([bars], Axis(unit, whole=all(isinstance(value, int) for value in values.values())), top)


def whisker(interval: tuple[float, float], row: float, colour: str) -> Line:
    return Line(numbers(interval), [row, row], colour=colour)


def dots_with_intervals(
    points: Sequence[tuple[str, str, float, Interval]],
    x: Axis,
    title: str = "",
    colours: Mapping[str, str] | None = None,
    reference: float | None = None,
) -> Chart:
    """Each point is a series, a category, a value and its interval. The series of a category share its row."""
    series = list(dict.fromkeys(point[0] for point in points))
    rows = list(dict.fromkeys(point[1] for point in points))
    colours = colours or dict(zip(series, itertools.cycle(SERIES)))
    marks: list[Mark] = [] if reference is None else [Rule(x=reference, colour=GREY)]
    for name, category, value, interval in points:
        row = rows.index(category) + 0.7 * ((series.index(name) + 0.5) / len(series) - 0.5)
        text = f" ({interval[0]:.3g} to {interval[1]:.3g})" if interval else ""
        marks += [whisker(interval, row, colours[name])] if interval else []
        tip = "{name}, {row}: {x}{text}"
        marks.append(Dots(numbers([value], 3), [row], colour=colours[name], name=name, tip=tip, texts=[text]))
    return in_rows(marks, x, rows, 20 + 13 * len(series), title)
