"""The one check of a stored file's format version."""

from demosmith.errors import DemosmithError, UsageError


def check_version(subject: object, found: int, newest: int, failure: type[DemosmithError] = UsageError) -> None:
    """Every earlier version opens, so only a later one is refused."""
    if found > newest:
        raise failure(
            f"{subject} was written by a newer demosmith: it has format version {found}, "
            f"and this one reads up to {newest}.\nUpgrade demosmith."
        )
