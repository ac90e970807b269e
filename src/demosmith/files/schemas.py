"""What all stored formats share: keys that outlive the names in the code, and a version."""

from typing import Any

from demosmith.errors import DemosmithError, UsageError


def stored_keys(same: str, **renamed: str) -> dict[str, str]:
    """A class's keys in a file → its attributes. A key never changes: to rename an attribute, write key="name"."""
    return {key: key for key in same.split()} | renamed


def stored_form(value: object, keys: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(value, name) for key, name in keys.items()}


def check_version(subject: object, found: int, newest: int, failure: type[DemosmithError] = UsageError) -> None:
    """Every earlier version opens, so only a later one is refused."""
    if found > newest:
        raise failure(
            f"{subject} was written by a newer demosmith: it has format version {found}, "
            f"and this one reads up to {newest}.\nUpgrade demosmith."
        )
