"""Rebuild the lists of episodes and tasks from the rows, where a crash or a converter left them incomplete."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from demosmith.corpus.catalog import LONGEST_EPISODE, NOT_TASKS, Lines, task_texts
from demosmith.corpus.lerobot.datafile import DataFile
from demosmith.corpus.lerobot.paths import File, Paths
from demosmith.corpus.lerobot.placement import Line, offset_columns, place_in_videos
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
class _Rows:
    """Of one episode: the numbers of its `file`, its `first` index, and its values of `task_index`."""

    file: File
    length: int
    first: int | None
    tasks: tuple[int, ...]


class Rescue:
    """Opens no table and no video unless the metadata is incomplete."""

    def __init__(self, paths: Paths, list_is_damaged: bool) -> None:
        self.repairs = Repairs()
        self._paths = paths
        self._list_is_damaged = list_is_damaged
        total = paths.info.get("total_episodes")
        self._total = total if isinstance(total, int) else 0
        self._read: dict[File, dict[int, _Rows]] = {}
        self._cut: dict[File, str] = {}

    def unlisted(self, lines: Lines) -> str:
        """What shows that a list which can be read lacks episodes that were recorded, or ''.

        Lines that were removed by hand from the middle of a list, or along with the total, are not missed.
        """
        if self._list_is_damaged or len(lines) >= max(self._total, 1):
            return ""
        listed = _numbers(lines)
        pointed = self._pointed_at(lines)
        anywhere = not listed or self._lacks_an_episode_table()
        files = [file for file in self._files if anywhere or file >= max(pointed, default=file)]
        found = {episode for file in files for episode in self._episodes_in(file)} - listed
        last = max(listed, default=-1)
        missed = [episode for episode in found if anywhere or last < episode < self._total]
        self._list_is_damaged = bool(missed or self._cut.keys() - pointed)
        if not self._list_is_damaged:
            return ""
        return f"lists {counted(len(lines), 'episode')}, and the tables hold more"

    def completed(self, lines: Lines) -> Lines:
        """With a line for every episode whose rows can be read, and with the columns that locate its files."""
        self.repairs.columns = self._lacking_columns(lines) if len(lines) else []
        # Only other loaders read by the row ranges.
        needed = [name for name in self.repairs.columns if name not in ROW_RANGE]
        if not (self._list_is_damaged or needed):
            return lines
        whole = [_without_blanks(line) for line in (lines.to_pylist() if isinstance(lines, pa.Table) else lines)]
        if self._list_is_damaged:
            whole += self._rebuilt_lines(_numbers(lines), self._pointed_at(lines))
        whole = sorted(filter(self._fill_from_rows, whole), key=lambda line: line["episode_index"])
        for camera in self._paths.cameras if self._paths.joined else ():
            place_in_videos(self._paths, camera, whole, self.repairs.lost)
        if needed:
            self.repairs.notes.append(
                f"The list of episodes lacks {some_of(needed)}. The values are worked out where the files prove them."
            )
        return whole

    def completed_tasks(self, tasks: Mapping[int, str], lines: Lines) -> dict[int, str]:
        """A number has a text if one text alone is listed by all the episodes whose rows use it, and is not taken."""
        tasks = dict(tasks)
        candidates: dict[int, set[str]] = {}
        for line in lines.to_pylist() if isinstance(lines, pa.Table) else lines:
            texts = set(task_texts(line.get("tasks"))) - set(NOT_TASKS)
            for rows in self._found.get(line["episode_index"], [])[:1]:
                for number in set(rows.tasks) - tasks.keys():
                    known = candidates.setdefault(number, set())
                    candidates[number] = known & texts if known and texts else known | texts
        while True:
            taken = set(tasks.values())
            proved = {
                number: min(texts if len(texts) == 1 else texts - taken)
                for number, texts in candidates.items()
                if number not in tasks and 1 in (len(texts), len(texts - taken))
            }
            if not proved:
                break
            tasks |= proved
        self.repairs.notes.append("The list of tasks is rebuilt from the rows and the list of episodes.")
        if unknown := sorted(candidates.keys() - tasks.keys()):
            self.repairs.notes.append(
                f"The text of task {some_of(unknown)} is lost. Each is called `task N`, until you write its text."
            )
        return dict(sorted((tasks | {number: f"task {number}" for number in unknown}).items()))

    def with_tasks(self, lines: Lines, tasks: Mapping[int, str]) -> Lines:
        """The rebuilt lines list the tasks that their rows name, or the only one that there is."""
        if not self.repairs.rebuilt:
            return lines
        only = list(tasks) if len(tasks) == 1 else []
        texts = {
            episode: {"tasks": [tasks[number] for number in self._found[episode][0].tasks or only if number in tasks]}
            for episode in self.repairs.rebuilt
        }
        return [{**line, **texts.get(line["episode_index"], {})} for line in lines]

    def _lacks_an_episode_table(self) -> bool:
        if not self._paths.joined:
            return False
        names = {path.name for path in self._paths.episode_list.glob("chunk-000/file-*.parquet")}
        return any(f"file-{number:03d}.parquet" not in names for number in range(len(names)))

    def _lacking_columns(self, lines: Lines) -> list[str]:
        required = ["length", *Paths.pointers(None), *ROW_RANGE] if self._paths.joined else ["length"]
        lacking = [name for name in required if _has_gaps(lines, name)]
        for camera in self._paths.cameras if self._paths.joined else ():
            names = [name for name in (*Paths.pointers(camera), *offset_columns(camera)) if _has_gaps(lines, name)]
            # A camera that has no files has no place in them.
            lacking += names if names and self._paths.existing(camera) else []
        return lacking

    def _rebuilt_lines(self, listed: set[int], pointed: set[File]) -> list[Line]:
        unlisted = {episode: places for episode, places in self._found.items() if episode not in listed}
        self.repairs.rebuilt = sorted(episode for episode, places in unlisted.items() if len(places) == 1)
        known = listed | set(self.repairs.rebuilt)
        cut = {file: cause for file, cause in self._cut.items() if file not in pointed}
        count = max(self._total, max(known, default=-1) + 1)
        lost = set(range(count)) - known if count - len(known) <= MAX_LOST else set()
        causes = {} if self._paths.joined else {file[1]: cause for file, cause in cut.items()}
        causes |= dict.fromkeys(unlisted.keys() - known, "two tables hold rows of it, and no line says which is right.")
        usual = next(iter(cut.values())) if cut and self._paths.joined else "no table holds its rows."
        self.repairs.lost = {episode: causes.get(episode, usual) for episode in sorted(lost | causes.keys())}
        if self.repairs.rebuilt:
            self.repairs.notes.append(
                f"The metadata of {counted(len(self.repairs.rebuilt), 'episode')} is rebuilt from the rows."
            )
        if cut and not self.repairs.lost:
            names = (self._files[file].relative_to(self._paths.root).as_posix() for file in cut)
            self.repairs.notes.append(f"The rows in {some_of(names)} cannot be read, and nothing says whose they were.")
        return [{"episode_index": episode} for episode in self.repairs.rebuilt]

    def _fill_from_rows(self, line: Line) -> bool:
        """False if the episode's rows cannot be found."""
        episode = line["episode_index"]
        pointers = Paths.pointers(None) if self._paths.joined else ()
        if all(name in line for name in ("length", *pointers)):
            return True
        places = self._found.get(episode, [])
        if len(places) != 1:
            lacking = next(name for name in ("length", *pointers) if name not in line)
            self.repairs.lost[episode] = f"its line has no {lacking}, and {len(places) or 'no'} tables hold its rows."
            return False
        line.setdefault("length", places[0].length)
        line.update(zip(pointers, places[0].file, strict=False))
        if pointers and places[0].first is not None and ROW_RANGE[0] not in line:
            line.update(zip(ROW_RANGE, (places[0].first, places[0].first + places[0].length), strict=True))
        return True

    def _pointed_at(self, lines: Lines) -> set[File]:
        if not self._paths.joined:
            listed = _numbers(lines)
            return {file for file in self._files if file[1] in listed}
        if not isinstance(lines, pa.Table) or any(_has_gaps(lines, name) for name in Paths.pointers(None)):
            return set()
        return set(zip(*(lines[name].to_pylist() for name in Paths.pointers(None)), strict=True))

    @cached_property
    def _files(self) -> dict[File, Path]:
        return self._paths.existing(None)

    @cached_property
    def _found(self) -> dict[int, list[_Rows]]:
        """Each episode's rows, in every table that holds some."""
        found = defaultdict(list)
        for file in self._files:
            for episode, rows in self._episodes_in(file).items():
                found[episode].append(rows)
        return dict(found)

    def _episodes_in(self, file: File) -> dict[int, _Rows]:
        if file not in self._read:
            self._read[file] = {}
            try:
                with reading(self._files[file]):
                    self._read[file] = self._read_table(file)
            except DamagedFileError as error:
                if is_lfs_pointer(self._files[file]):
                    raise
                self._cut[file] = error.cause
        return self._read[file]

    def _read_table(self, file: File) -> dict[int, _Rows]:
        table = DataFile(self._files[file], ())
        if not 0 < table.footer.num_rows <= LONGEST_EPISODE:
            raise MalformedError(f"it has {table.footer.num_rows:,} rows, and may have 1 to {LONGEST_EPISODE:,}")
        ranges = table.rows_by_episode if self._paths.joined else {file[1]: range(table.footer.num_rows)}
        columns = [name for name in ("index", "task_index") if name in table.columns]
        found = {}
        for episode, span in ranges.items():
            rows = table.read(span, columns)
            first = rows["index"][0].as_py() if "index" in columns else None
            tasks = rows["task_index"].unique().drop_null().to_pylist() if "task_index" in columns else []
            found[episode] = _Rows(file, len(span), first if isinstance(first, int) else None, tuple(tasks))
        return found


def _numbers(lines: Lines) -> set[int]:
    if isinstance(lines, pa.Table):
        return set(lines["episode_index"].to_pylist())
    return {line["episode_index"] for line in lines}


def _has_gaps(lines: Lines, name: str) -> bool:
    if isinstance(lines, pa.Table):
        return name not in lines.column_names or bool(pc.any(lines[name].is_null(nan_is_null=True)).as_py())
    return any(line.get(name) is None for line in lines)


def _without_blanks(line: Mapping[str, Any]) -> Line:
    """pandas writes NaN for a number that is missing."""
    return {name: value for name, value in line.items() if value is not None and value == value}
