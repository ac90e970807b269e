"""Lists of episode numbers, as people type and paste them."""

import itertools
import re
from collections.abc import Iterable

from demosmith.corpus.catalog import MAX_EPISODES
from demosmith.errors import UsageError

_SEPARATORS = re.compile(r"[\s,;]+")
# Spaces belong to a range only if they are on both sides of its dash: `3 -7` has a negative number.
_DASH = re.compile(r"[^\S\n\t]+[-–—][^\S\n\t]+|[–—]")
_HEADING = re.compile(r"""\A\s*["']?(episode|ep)s?([ _]?(index|id|number|no))?["']?[,;:]?[^\S\n]*\n""", re.IGNORECASE)


def parse_episodes(text: str) -> list[range]:
    """`0,3,10-12` as three ranges. Brackets, spaces, semicolons, new lines and a column's heading are fine too."""
    text = _DASH.sub("-", _HEADING.sub("", text)).strip()
    if not text.startswith("["):
        _refuse_columns(text)
    ranges = []
    count = 0
    for item in filter(None, (cell.strip("\"'") for cell in _SEPARATORS.split(text.strip("[]")))):
        span = re.fullmatch(r"(\d{1,18})(?:\.0|-(\d{1,18}))?", item)
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0)
        count += len(numbers)
        if not numbers or count > MAX_EPISODES:
            raise UsageError(f"{item[:40]!r} is not an episode number or a range.\nWrite them like 0,3,10-12.")
        ranges.append(numbers)
    return ranges


def as_ranges(episodes: Iterable[int]) -> str:
    """The form that --episodes and --exclude take: `0-3,7`."""
    groups = itertools.groupby(enumerate(sorted(episodes)), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _refuse_columns(text: str) -> None:
    """A second column holds lengths or scores, which must not be taken for episodes."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    is_wrapped_list = all(line.endswith(",") for line in lines[:-1]) and not text.endswith(",")
    if len(lines) < 2 or is_wrapped_list:
        return
    widths = set()
    for line in lines:
        width = len(_SEPARATORS.split(line.strip(",; \t")))
        has_thousands = re.fullmatch(r"\d{1,3}([,\s]\d{3})+", line)
        if width > 1 and (width in widths or "\t" in line or has_thousands):
            raise UsageError(
                f"the line {line[:40]!r} looks like a row of a table with several columns.\n"
                "Keep only the episodes' numbers: one on each line, or all on one line like 0,3,10-12."
            )
        widths.add(width)
