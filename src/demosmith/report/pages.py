"""Render a template into one HTML file that opens offline."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from demosmith.storage import write_file

_GENERATOR = b'<meta name="generator" content="demosmith">'
_templates = Environment(
    loader=PackageLoader("demosmith.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
_templates.filters["count"] = "{:,.0f}".format
_templates.filters["shown_as"] = lambda value, form: (
    ("no", "yes")[value] if isinstance(value, bool) else format(value, form).replace("-", "−")
)
_templates.tests["web_address"] = lambda text: str(text).startswith(("https://", "http://"))


def render(template: str, charts: Mapping[str, go.Figure], **values: Any) -> str:
    """The template places each of `charts` with the macro `chart(name)`."""
    return _templates.get_template(template).render(
        charts={name: figure.to_plotly_json() for name, figure in charts.items()},
        plotly=Markup(get_plotlyjs()),
        version=version("demosmith"),
        **values,
    )


def save_page(path: Path, page: str) -> None:
    """A page of ours may be replaced, since it can be made again. Any other file is left alone."""
    with suppress(OSError), path.open("rb") as file:
        if _GENERATOR in file.read(1000):
            return write_file(path, page, replace=True)
    return write_file(path, page)
