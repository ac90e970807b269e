"""Each episode's task, scene, operator and skills: from the metadata, and from a table of the user's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demosmith.arrays import Floats, Ints, Mask
from demosmith.corpus.base import Corpus
from demosmith.corpus.catalog import Categorical, EpisodeList
from demosmith.corpus.combined import part_starts
from demosmith.errors import DatasetError, UsageError, some_of
from demosmith.files.tables import Row, check_spelling, label_key, read_table

SCENE_TEXT = "init_scene_text"
_SCENE_FIELDS = ("scene", "scene_id", "scene_name", "scene_model", SCENE_TEXT)
_OPERATOR_FIELDS = ("operator", "operator_id")
_HEADINGS = {
    "episode": ("episode", "episode_index", "episode_id", "episode_idx", "episode_number", "episode_no", "ep", "demo"),
    "task": ("task", "task_name", "tasks"),
    "scene": ("scene", "scene_id", "scene_name", "scenario", "scenes"),
    "operator": ("operator", "operator_id", "operator_name", "teleoperator", "operators"),
    "skills": ("skills", "skill"),
}


@dataclass(frozen=True)
class Skills:
    """One entry for each use of a skill: its episode's row, its place among the `names`, and its frames or NaN."""

    rows: Ints
    codes: Ints
    frames: Floats
    names: Sequence[str]

    def shown_in(self, codes: Sequence[int], episodes: int) -> Mask:
        """Which episodes show at least one of these skills."""
        return np.bincount(self.rows[np.isin(self.codes, codes)], minlength=episodes) > 0


@dataclass(frozen=True)
class Labels:
    """In the order of the episodes' numbers. `scenes_from` says where the scenes come from, if there are any.

    `notes` name the columns of the user's table that are no labels.
    """

    tasks: Categorical
    scenes: Categorical
    operators: Categorical
    skills: Skills
    scenes_from: str
    notes: Sequence[str] = ()

    def take(self, rows: Ints) -> "Labels":
        """Those of some episodes. The `rows` must rise."""
        tasks, scenes, operators = (
            replace(own, codes=own.codes[rows]) for own in (self.tasks, self.scenes, self.operators)
        )
        old, kept = self.skills, np.isin(self.skills.rows, rows)
        skills = Skills(rows.searchsorted(old.rows[kept]), old.codes[kept], old.frames[kept], old.names)
        return replace(self, tasks=tasks, scenes=scenes, operators=operators, skills=skills)


def read_labels(corpus: Corpus, table: str | Path | None = None) -> Labels:
    """Read the metadata's labels. What the `table` says of an episode replaces them."""
    episodes = corpus.meta.episodes
    notes: list[str] = []
    given = _read_table(Path(table).expanduser(), episodes, notes) if table else {}
    scenes = _overlaid(_field(corpus, _SCENE_FIELDS), given.get("scene"))
    operators = _overlaid(_field(corpus, _OPERATOR_FIELDS), given.get("operator"))
    field = next((name for name in _SCENE_FIELDS if name in corpus.parts[0].meta.episodes.names), "")
    source = "the scene text" if field == SCENE_TEXT else "the metadata"
    if table and given.get("scene"):
        source = Path(table).name  # reports and subsets are shared, so they hold no path
    tasks = corpus.meta.episode_tasks
    if given.get("task"):
        tasks = _overlaid(pa.array([tasks.name(row) for row in range(len(episodes))]), given["task"])
    skills = _skills(corpus, given.get("skills", {}))
    return Labels(tasks, scenes, operators, skills, source if scenes.names else "", notes)


def _field(corpus: Corpus, fields: Sequence[str]) -> pa.Array:
    """Each episode's value, as text, of the first of the `fields` that its dataset has."""
    return pa.concat_arrays([_first_field(part.meta.episodes, fields) for part in corpus.parts])


def _first_field(episodes: EpisodeList, fields: Sequence[str]) -> pa.Array:
    for name in (name for name in fields if name in episodes.names):
        try:
            return episodes.column(name).cast(pa.large_string()).combine_chunks()
        except pa.ArrowException:  # of mixed or nested types
            values = (episodes[index].fields.get(name) for index in episodes)
            return pa.array([None if value is None else str(value) for value in values], pa.large_string())
    return pa.nulls(len(episodes), pa.large_string())


def _overlaid(stored: pa.Array, given: Mapping[int, Sequence[str]] | None) -> Categorical:
    if given:
        stored = pa.array([given[row][0] if row in given else text for row, text in enumerate(stored.to_pylist())])
    return Categorical.of(stored)


def _skills(corpus: Corpus, given: Mapping[int, Sequence[str]]) -> Skills:
    """The skills in every part's metadata, except that the `given` ones replace those of their rows."""
    numbers: dict[str, int] = {}

    def codes_of(skills: Skills) -> Ints:
        codes = [numbers.setdefault(name.strip().lower(), len(numbers)) for name in skills.names]
        return np.array(codes, np.int64)[skills.codes]

    uses = []
    for part, start in zip(corpus.parts, part_starts(corpus.parts), strict=False):
        stored = _from_columns(part.meta.episodes) or _from_segments(part)
        kept = ~np.isin(stored.rows + start, list(given)) if given else slice(None)
        uses.append((stored.rows[kept] + start, codes_of(stored)[kept], stored.frames[kept]))
    added = _listed([(row, skill, np.nan) for row, skills in given.items() for skill in skills])
    uses.append((added.rows, codes_of(added), added.frames))
    rows, codes, frames = map(np.concatenate, zip(*uses, strict=True))
    return Skills(rows, codes, frames, list(numbers))


def _listed(uses: Sequence[tuple[int, str, float]]) -> Skills:
    rows = np.array([use[0] for use in uses], np.int64)
    frames = np.array([use[2] for use in uses], float)
    return Skills(rows, np.arange(len(uses)), frames, [use[1] for use in uses])


def _from_segments(corpus: Corpus) -> Skills:
    uses: list[tuple[int, str, float]] = []
    for index in corpus.annotated:
        row = corpus.meta.episodes.row_of(index)
        try:
            uses += [(row, span.skill, max(span.stop - span.start, 0)) for span in corpus.segments(index)]
        except DatasetError:
            corpus.notes.add(f"The skills of episode {index} cannot be read, and are left out.")
    return _listed(uses)


def _from_columns(episodes: EpisodeList) -> Skills | None:
    """Read AgiBot World's segments, of which there are millions, as columns. None if they are irregular."""
    if "action_config" not in episodes.names:
        return None
    try:
        listed = episodes.column("action_config")
        segments = pc.list_flatten(listed)
        skills = pc.struct_field(segments, "skill").dictionary_encode().combine_chunks()
        starts, stops = (pc.struct_field(segments, end).to_numpy() for end in ("start_frame", "end_frame"))
    except (pa.ArrowException, KeyError):
        return None
    names = skills.dictionary.to_pylist()
    if skills.null_count or not all(isinstance(name, str) and name for name in names):
        return None
    frames = np.maximum(stops - starts, 0).astype(float)
    return Skills(pc.list_parent_indices(listed).to_numpy(), skills.indices.to_numpy(), frames, names)


def _read_table(path: Path, episodes: EpisodeList, notes: list[str]) -> dict[str, dict[int, list[str]]]:
    """Column → an episode's row → its labels."""
    table = read_table(path, _HEADINGS, ["episode"], numeric=["episode"])
    check_spelling(path, table.unread, (column for column in _HEADINGS if column not in table.columns))
    if table.unread:
        notes.append(f"These columns of {path.name} are no labels, and are not used: {some_of(table.unread)}.")
    labels: dict[str, dict[int, list[str]]] = {column: {} for column in table.columns if column != "episode"}
    if not labels or not table.rows:
        raise UsageError(f"{path} has no labels.\nBeside `episode`, it needs `task`, `scene`, `operator` or `skills`.")
    spellings: dict[tuple[str, str], str] = {}
    for line in table.rows:
        for row in _episode_rows(line, episodes):
            for column, by_row in labels.items():
                for text in _cell_labels(line, column):
                    label = spellings.setdefault((column, label_key(text)), text)
                    if label not in by_row.setdefault(row, []):
                        by_row[row].append(label)
                    if column != "skills" and len(by_row[row]) > 1:
                        earlier = f"contradicts {by_row[row][0]!r}, given earlier for episode {episodes.indices[row]}"
                        raise line.refuse(column, earlier, f"Give each episode one {column}.")
    return labels


def _cell_labels(line: Row, column: str) -> list[str]:
    texts = re.split(r"[,;|]", line.cells[column]) if column == "skills" else [line.cells[column]]
    return [text.strip() for text in texts if text.strip()]


def _episode_rows(line: Row, episodes: EpisodeList) -> Iterator[int]:
    text = line.cells["episode"]
    if re.fullmatch(r"[1-9]\d{0,2}(?:[ ,'’]\d{3})+", text):  # with separators of thousands
        text = re.sub(r"\D", "", text)
    span = re.fullmatch(r"(?:(?:episode|ep|demo|#)[ _-]?)?(\d{1,18})(?:[.,]00?)?(?: ?[-–] ?(\d{1,18}))?", text, re.I)
    if not span or int(span[2] or span[1]) < int(span[1]):
        raise line.refuse("episode", "is not an episode's number", "Write it like 7, episode_000007 or 10-19.")
    for index in range(int(span[1]), int(span[2] or span[1]) + 1):
        try:
            yield episodes.row_of(index)
        except KeyError:
            known = f"Its episodes are numbered from {episodes.indices[0]} to {episodes.indices[-1]}."
            raise line.refuse("episode", "is not in the dataset", known) from None
