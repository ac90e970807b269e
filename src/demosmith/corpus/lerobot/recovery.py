"""Rebuild the lists of episodes and tasks from the rows, where a crash or a converter left them incomplete."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from demosmith.corpus.catalog import LONGEST_EPISODE, NOT_TASKS, Lines, as_dicts, task_texts
from demosmith.corpus.lerobot.datafile import DataFile
from demosmith.corpus.lerobot.paths import FileNumber, Paths, offset_columns, pointer_columns
from demosmith.corpus.lerobot.placement import Line, place_in_videos
from demosmith.corpus.reading import is_lfs_pointer, reading
from demosmith.errors import DamagedFileError, MalformedError, counted, some_of

ROW_RANGE = ("dataset_from_index", "dataset_to_index")
# A total that promises more lost episodes than this is itself wrong.
MAX_LOST = 100_000


@dataclass
class Repairs:
    """The episodes whose lines were `rebuilt` or are `lost` with their rows, and the `columns` that were missing."""

    rebuilt: list[int] = field(default_factory=list)
    lost: dict[int, str] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _EpisodeRows:
    """One episode's rows in one `file`: their count, their `first` index, and their values of `task_index`."""

    file: FileNumber
    length: int
    first: int | None
    tasks: tuple[int, ...]


class Recovery:
    """Completes the metadata from the rows. It opens no table or video if the metadata is complete."""

    def __init__(self, paths: Paths, list_is_damaged: bool) -> None:
        self.repairs = Repairs()
        self._paths = paths
        self._list_is_damaged = list_is_damaged
        total = paths.info.get("total_episodes")
        self._total = total if isinstance(total, int) else 0
        self._scanned: dict[FileNumber, dict[int, _EpisodeRows]] = {}
        self._unreadable: dict[FileNumber, str] = {}

    def unlisted(self, lines: Lines) -> str:
        """Say how a readable list lacks recorded episodes, or return '' if it does not.

        Lines that were removed by hand from the middle of a list, or along with the total, do not count.
        """
        if self._list_is_damaged or len(lines) >= max(self._total, 1):
            return ""
        listed = _episode_numbers(lines)
        pointed = self._pointed_at(lines)
        anywhere = not listed or self._lacks_an_episode_table()
        files = [file for file in self._files if anywhere or file >= max(pointed, default=file)]
        recorded = {episode for file in files for episode in self._episodes_in(file)} - listed
        last = max(listed, default=-1)
        missed = [episode for episode in recorded if anywhere or last < episode < self._total]
        self._list_is_damaged = bool(missed or self._unreadable.keys() - pointed)
        return f"lists {counted(len(lines), 'episode')}, and the tables hold more" if self._list_is_damaged else ""

    def completed(self, lines: Lines) -> Lines:
        """Add a line for every episode whose rows can be read, and the columns that locate its files."""
        self.repairs.columns = self._lacking_columns(lines) if len(lines) else []
        # Only other loaders read by the row ranges.
        needed = [name for name in self.repairs.columns if name not in ROW_RANGE]
        if not (self._list_is_damaged or needed):
            return lines
        complete = [_without_blanks(line) for line in as_dicts(lines)]
        if self._list_is_damaged:
            complete += self._rebuilt_lines(_episode_numbers(lines), self._pointed_at(lines))
        complete = sorted(filter(self._fill_from_rows, complete), key=lambda line: line["episode_index"])
        for camera in self._paths.cameras if self._paths.joined else ():
            place_in_videos(self._paths, camera, complete, self.repairs.lost)
        if needed:
            remedy = "The values are worked out where the files prove them."
            self.repairs.notes.append(f"The list of episodes lacks {some_of(needed)}. {remedy}")
        return complete

    def completed_tasks(self, tasks: Mapping[int, str], lines: Lines) -> dict[int, str]:
        """Rebuild the task list. A number's candidate texts are those that all the episodes using it list."""
        candidates: dict[int, set[str]] = {}
        for line in as_dicts(lines):
            texts = set(task_texts(line.get("tasks"))) - set(NOT_TASKS)
            for rows in self._rows_by_episode.get(line["episode_index"], [])[:1]:
                for number in set(rows.tasks) - tasks.keys():
                    known = candidates.setdefault(number, set())
                    candidates[number] = known & texts if known and texts else known | texts
        tasks = dict(tasks)
        while proved := _proved_tasks(candidates, tasks):
            tasks |= proved
        self.repairs.notes.append("The list of tasks is rebuilt from the rows and the list of episodes.")
        if unknown := sorted(candidates.keys() - tasks.keys()):
            remedy = "Each is called `task N`, until you write its text."
            self.repairs.notes.append(f"The text of task {some_of(unknown)} is lost. {remedy}")
        return dict(sorted((tasks | {number: f"task {number}" for number in unknown}).items()))

    def with_tasks(self, lines: Lines, tasks: Mapping[int, str]) -> Lines:
        """Give each rebuilt line the tasks that its rows name, or the dataset's only task."""
        only = list(tasks) if len(tasks) == 1 else []
        texts = {}
        for episode in self.repairs.rebuilt:
            numbers = self._rows_by_episode[episode][0].tasks or only
            texts[episode] = {"tasks": [tasks[number] for number in numbers if number in tasks]}
        return [{**line, **texts.get(line["episode_index"], {})} for line in lines] if texts else lines

    def _lacks_an_episode_table(self) -> bool:
        if not self._paths.joined:
            return False
        names = {path.name for path in self._paths.episode_list.glob("chunk-000/file-*.parquet")}
        return any(f"file-{number:03d}.parquet" not in names for number in range(len(names)))

    def _lacking_columns(self, lines: Lines) -> list[str]:
        required = ["length", *pointer_columns(None), *ROW_RANGE] if self._paths.joined else ["length"]
        lacking = [name for name in required if _has_gaps(lines, name)]
        for camera in self._paths.cameras if self._paths.joined else ():
            names = [name for name in (*pointer_columns(camera), *offset_columns(camera)) if _has_gaps(lines, name)]
            # A camera that has no files has no place in them.
            lacking += names if names and self._paths.existing(camera) else []
        return lacking

    def _rebuilt_lines(self, listed: set[int], pointed: set[FileNumber]) -> list[Line]:
        unlisted = {episode: places for episode, places in self._rows_by_episode.items() if episode not in listed}
        self.repairs.rebuilt = sorted(episode for episode, places in unlisted.items() if len(places) == 1)
        known = listed | set(self.repairs.rebuilt)
        unreadable = {file: cause for file, cause in self._unreadable.items() if file not in pointed}
        count = max(self._total, max(known, default=-1) + 1)
        lost = set(range(count)) - known if count - len(known) <= MAX_LOST else set()
        causes = {} if self._paths.joined else {file[1]: cause for file, cause in unreadable.items()}
        causes |= dict.fromkeys(unlisted.keys() - known, "two tables hold rows of it, and no line says which is right.")
        usual = next(iter(unreadable.values())) if unreadable and self._paths.joined else "no table holds its rows."
        self.repairs.lost = {episode: causes.get(episode, usual) for episode in sorted(lost | causes.keys())}
        if rebuilt := len(self.repairs.rebuilt):
            self.repairs.notes.append(f"The metadata of {counted(rebuilt, 'episode')} is rebuilt from the rows.")
        if unreadable and not self.repairs.lost:
            names = (self._files[file].relative_to(self._paths.root).as_posix() for file in unreadable)
            self.repairs.notes.append(f"The rows in {some_of(names)} cannot be read, and nothing says whose they were.")
        return [{"episode_index": episode} for episode in self.repairs.rebuilt]

    def _fill_from_rows(self, line: Line) -> bool:
        """Add a line's missing length and file. Return False if the episode's rows cannot be found."""
        episode = line["episode_index"]
        pointers = pointer_columns(None) if self._paths.joined else ()
        if all(name in line for name in ("length", *pointers)):
            return True
        places = self._rows_by_episode.get(episode, [])
        if len(places) != 1:
            lacking = next(name for name in ("length", *pointers) if name not in line)
            self.repairs.lost[episode] = f"its line has no {lacking}, and {len(places) or 'no'} tables hold its rows."
            return False
        line.setdefault("length", places[0].length)
        line.update(zip(pointers, places[0].file, strict=False))
        if pointers and places[0].first is not None and ROW_RANGE[0] not in line:
            line.update(zip(ROW_RANGE, (places[0].first, places[0].first + places[0].length), strict=True))
        return True

    def _pointed_at(self, lines: Lines) -> set[FileNumber]:
        if not self._paths.joined:
            listed = _episode_numbers(lines)
            return {file for file in self._files if file[1] in listed}
        if not isinstance(lines, pa.Table) or any(_has_gaps(lines, name) for name in pointer_columns(None)):
            return set()
        return set(zip(*(lines[name].to_pylist() for name in pointer_columns(None)), strict=True))

    @cached_property
    def _files(self) -> dict[FileNumber, Path]:
        return self._paths.existing(None)

    @cached_property
    def _rows_by_episode(self) -> dict[int, list[_EpisodeRows]]:
        """Each episode's rows, in every table that holds some."""
        places = defaultdict(list)
        for file in self._files:
            for episode, rows in self._episodes_in(file).items():
                places[episode].append(rows)
        return dict(places)

    def _episodes_in(self, file: FileNumber) -> dict[int, _EpisodeRows]:
        if file not in self._scanned:
            self._scanned[file] = {}
            try:
                with reading(self._files[file]):
                    self._scanned[file] = self._read_table(file)
            except DamagedFileError as error:
                if is_lfs_pointer(self._files[file]):
                    raise
                self._unreadable[file] = error.cause
        return self._scanned[file]

    def _read_table(self, file: FileNumber) -> dict[int, _EpisodeRows]:
        table = DataFile(self._files[file], ())
        if not 0 < table.footer.num_rows <= LONGEST_EPISODE:
            raise MalformedError(f"it has {table.footer.num_rows:,} rows, and may have 1 to {LONGEST_EPISODE:,}")
        ranges = table.rows_by_episode if self._paths.joined else {file[1]: range(table.footer.num_rows)}
        columns = [name for name in ("index", "task_index") if name in table.columns]
        episodes = {}
        for episode, span in ranges.items():
            rows = table.read(span, columns)
            first = rows["index"][0].as_py() if "index" in columns else None
            tasks = rows["task_index"].unique().drop_null().to_pylist() if "task_index" in columns else []
            episodes[episode] = _EpisodeRows(file, len(span), first if isinstance(first, int) else None, tuple(tasks))
        return episodes


def _proved_tasks(candidates: Mapping[int, set[str]], tasks: Mapping[int, str]) -> dict[int, str]:
    """The numbers without a text that have one candidate, or one that no other number has taken."""
    taken = set(tasks.values())
    choices = {number: texts if len(texts) == 1 else texts - taken for number, texts in candidates.items()}
    return {number: min(texts) for number, texts in choices.items() if number not in tasks and len(texts) == 1}


def _episode_numbers(lines: Lines) -> set[int]:
    if isinstance(lines, pa.Table):
        return set(lines["episode_index"].to_pylist())
    return {line["episode_index"] for line in lines}


def _has_gaps(lines: Lines, name: str) -> bool:
    if isinstance(lines, pa.Table):
        return name not in lines.column_names or bool(pc.any(lines[name].is_null(nan_is_null=True)).as_py())
    return any(line.get(name) is None for line in lines)


def _without_blanks(line: Mapping[str, Any]) -> Line:
    """Drop missing values, for which pandas writes NaN."""
    return {name: value for name, value in line.items() if value is not None and value == value}
