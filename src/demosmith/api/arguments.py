"""Checks of arguments that several commands share."""

from collections.abc import Mapping
from pathlib import Path

from demosmith.errors import UsageError

# A run that encodes no picture honours these, as it does any limit on --workers.
DEVICES_WITHOUT_GPU = ("auto", "cpu", "onnx")


def refuse_unused(given: Mapping[str, object], where: str) -> None:
    """`given` has a true value for each option that was given."""
    if names := [name for name, value in given.items() if value]:
        raise UsageError(
            f"{' and '.join(names)} would have no effect {where}.\nLeave {'them' if names[1:] else 'it'} out."
        )


def refuse_same_file(outputs: Mapping[str, str | Path | None]) -> None:
    options: dict[Path, str] = {}
    for option, path in outputs.items():
        if path and (first := options.setdefault(Path(path).expanduser().resolve(), option)) != option:
            raise UsageError(f"{first} and {option} both name {path}.\nGive each a file of its own.")
