"""Results show themselves in a notebook."""

from pkgutil import resolve_name
from typing import Any, ClassVar


class Shown:
    """`shown_by` names a function of `report.notebook`, which is loaded only when a notebook asks."""

    shown_by: ClassVar[str] = "any_result"

    def _repr_html_(self) -> str:
        return resolve_name(f"demosmith.report.notebook:{self.shown_by}")(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """IPython would otherwise store every array of the result in the notebook, as text."""
        printer.text(f"<{type(self).__name__}>" if len(text := repr(self)) > 2000 else text)
