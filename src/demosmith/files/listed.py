"""Names as users list them in an option."""

from collections.abc import Sequence


def listed_names(given: Sequence[str] | str) -> list[str]:
    """An option may be repeated, or list several names with commas."""
    texts = [given] if isinstance(given, str) else given
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]
