"""Render a template into one HTML file that opens offline."""

from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_templates = Environment(
    loader=PackageLoader("demosmith.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_templates.filters["percent"] = lambda share, digits=0: f"{share:.{digits}%}"
_templates.filters["count"] = "{:,.0f}".format
_templates.filters["shown_as"] = lambda value, form: (
    ("no", "yes")[value] if isinstance(value, bool) else format(value, form).replace("-", "−")
)
_templates.filters["with_code"] = lambda text: Markup().join(
    Markup("<code>{}</code>").format(part) if place % 2 else part for place, part in enumerate(text.split("`"))
)
_templates.filters["cells"] = lambda row: list(row.values())
_templates.tests["web_address"] = lambda text: str(text).startswith(("https://", "http://"))


def fragment(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def render(template: str, **values: Any) -> str:
    return fragment(template, version=version("demosmith"), **values)
