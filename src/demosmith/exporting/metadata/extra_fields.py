"""Carry over the non-standard entries of `info.json` and of the episodes' lines, renumbered and retimed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from demosmith.corpus import Catalog
from demosmith.errors import DatasetError, some_of
from demosmith.retiming.annotations import Annotations, is_by_episode, may_be_by_episode
from demosmith.retiming.clock import Clock

_STANDARD_INFO = re.compile(
    r"codebase_version|robot_type|fps|features|splits|chunks_size|total_\w+|(data|video)_(path|files_size_in_mb)|storage_format"
)
_STANDARD_FIELD = re.compile(r"episode_index|tasks|length|dataset_(from|to)_index|(data|videos|meta|stats)/.*")
_EPISODE_LIST = re.compile(r"(\w+_)?(episodes|episode_(indices|indexes|ids))")


class ExtraFields:
    """One source's entries. `renumbered` says that some of its episodes get another number, or are left out."""

    def __init__(self, meta: Catalog, annotations: Annotations, renumbered: bool) -> None:
        self._meta = meta
        self._annotations = annotations
        extra = {key: value for key, value in meta.info.items() if not _STANDARD_INFO.fullmatch(key)}
        self._maps = {key: value for key, value in extra.items() if is_by_episode(key, value, meta)}
        self._lists = {key: set(value) for key, value in extra.items() if _lists_episodes(key, value)}
        self.by_episode: dict[str, Any] = {key: {} for key in self._maps} | {key: [] for key in self._lists}
        self.constants = {key: value for key, value in extra.items() if key not in self.by_episode}
        self._unclear = [key for key, value in self.constants.items() if renumbered and may_be_by_episode(key, value)]

    def add_episode(self, old: int, new: int, clock: Clock | None) -> dict[str, Any]:
        """Enter the episode under its new number, and return the non-standard fields of its line."""
        for key, values in self._maps.items():
            if str(old) in values:
                self.by_episode[key][str(new)] = self._annotations.moved(values[str(old)], clock, key)
        for key, members in self._lists.items():
            if old in members:
                self.by_episode[key].append(new)
        fields = self._meta.episodes[old].fields
        extra = {key: value for key, value in fields.items() if not _STANDARD_FIELD.fullmatch(key)}
        return dict(self._annotations.moved(extra, clock))

    def notes(self) -> Iterator[str]:
        if self._unclear:
            yield (
                f"Kept as they are in info.json, since their numbers may not be episodes: {some_of(self._unclear)}. "
                "An entry with `episode` in its name is renumbered."
            )


def merged_info(sources: Iterable[ExtraFields], notes: list[str]) -> dict[str, Any]:
    """Concatenate the entries by episode. Where sources disagree in another entry, the first one's is kept."""
    info: dict[str, Any] = {}
    disputed: dict[str, None] = {}
    for fields in sources:
        for key, value in (fields.constants | fields.by_episode).items():
            if key in fields.by_episode and type(info.get(key)) is type(value):
                info[key] = info[key] | value if isinstance(value, dict) else info[key] + value
            elif info.setdefault(key, value) != value:
                disputed[key] = None
    if disputed:
        notes.append(f"The sources' info.json differ in {some_of(disputed)}, so only the first value is kept.")
    return info


def extra_field_types(sources: Sequence[Catalog]) -> pa.Schema:
    """The types of the fields that episodes carry beyond the standard ones."""
    records = [record.fields for meta in sources for record in meta.episodes.values()]
    keys = dict.fromkeys(key for fields in records for key in fields if not _STANDARD_FIELD.fullmatch(key))
    types = {}
    for key in keys:
        try:
            types[key] = pa.array([fields.get(key) for fields in records]).type
        except pa.ArrowException as error:
            raise DatasetError(
                f"the episodes' field {key} differs in type between them, which v3.0 cannot store.\nUse --format v2.1."
            ) from error
    return pa.schema(types)


def _lists_episodes(key: str, value: Any) -> bool:
    return bool(_EPISODE_LIST.fullmatch(key)) and isinstance(value, list) and all(type(item) is int for item in value)
