"""Which episodes a job works on."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from demosmith.corpus.base import Corpus
from demosmith.corpus.catalog import MOST_EPISODES
from demosmith.errors import UsageError, some_of

SUBSET_FORMAT_VERSION = 1

# Episode numbers, the path of a file that lists some, or any mix of these.
Selection: TypeAlias = str | Path | Iterable["int | Selection"]


def select_episodes(
    corpora: Corpus | Sequence[Corpus],
    subset: str | Path | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
) -> list[int]:
    """The episodes that are in the `subset` file and among `episodes`, where these are given, less `exclude`.

    The episodes of several corpora are numbered from 0, one corpus after another. Lost episodes are never chosen.
    """
    parts = [corpora] if isinstance(corpora, Corpus) else corpora
    pairs = [(part, index) for part in parts for index in part.lengths]
    numbered = dict(enumerate(pairs)) if len(parts) > 1 else {pair[1]: pair for pair in pairs}
    lengths = {number: part.lengths[index] for number, (part, index) in numbered.items()}
    known, left_out = set(lengths), set(_numbers(exclude))
    left_out |= {number for number, (part, index) in numbered.items() if index in part.lost}
    stored = read_episode_file(Path(subset).expanduser()) if subset else {}
    if stored.get("excluded"):
        raise UsageError(f"{subset} lists episodes to leave out.\nGive it with --exclude.")
    lists = [set(stored["episodes"])] if subset else []
    lists += [] if episodes is None else [set(_numbers(episodes))]
    if unknown := sorted(left_out.union(*lists) - known):
        raise UsageError(
            f"the dataset has no episode {some_of(unknown)}.\n"
            f"Its {len(known)} episodes are numbered from {min(known)} to {max(known)}."
        )
    if "frames" in stored and (frames := sum(lengths[index] for index in lists[0])) != stored["frames"]:
        raise UsageError(
            f"{subset} is of another dataset: its episodes had {stored['frames']} frames there, and have "
            f"{frames} here.\n"
            "Draw a subset of this one with `demosmith sample`."
        )
    chosen = known.intersection(*lists) - left_out
    if not chosen:
        raise UsageError("no episode is left.\nExclude fewer, or choose more.")
    return sorted(chosen)


def _numbers(given: "int | Selection") -> list[int]:
    if isinstance(given, str | Path):
        return list(read_episode_file(Path(given).expanduser())["episodes"])
    return [number for item in given for number in _numbers(item)] if isinstance(given, Iterable) else [given]


def exclusion_json(episodes: Iterable[int]) -> str:
    return json.dumps({"format_version": SUBSET_FORMAT_VERSION, "excluded": True, "episodes": list(episodes)}) + "\n"


def parse_episodes(text: str) -> list[int]:
    """`0,3,10-12` → 0, 3, 10, 11, 12. Brackets, spaces, semicolons and new lines are fine too."""
    numbers: list[int] = []
    for item in re.split(r"[\s,;]+", re.sub(r"\s*[-–]\s*", "-", text.strip().strip("[]"))):
        span = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", item)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, -1)
        if item and not 0 <= last - first < MOST_EPISODES - len(numbers):
            raise UsageError(f"{item[:40]!r} is not an episode number or a range.\nWrite them like 0,3,10-12.")
        numbers += range(first, last + 1)
    return numbers


def read_episode_file(path: Path) -> dict[str, Any]:
    """A JSON object with a list of `episodes`, or plain numbers and ranges."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if not text.lstrip().startswith("{"):
            return {"episodes": parse_episodes(text)}
        stored = json.loads(text)
        if stored.get("format_version", SUBSET_FORMAT_VERSION) > SUBSET_FORMAT_VERSION:
            raise UsageError("it was written by a newer demosmith.\nUpgrade demosmith.")
        if not isinstance(stored.get("episodes"), list) or any(
            type(number) is not int for number in stored["episodes"]
        ):
            raise UsageError('it has no list of whole numbers under "episodes".\nWrite it like {"episodes": [0, 3]}.')
        return dict(stored)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.\nCheck the path.") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise UsageError(
            f"{path} cannot be read ({error}).\nSave it as UTF-8: JSON, or numbers like 0,3,10-12."
        ) from error
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
