"""A stored plan, joined with the dataset whose actions it retimes."""

import bisect
import hashlib
import json
import os
import shlex
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.corpus import Corpus, Episode, open_corpus
from demosmith.corpus.columns import content_hash
from demosmith.corpus.edited import edited
from demosmith.corpus.places import Place, Places, as_list, locate
from demosmith.errors import ColumnError, PlanError, UsageError
from demosmith.motion.channels import Channels
from demosmith.motion.reached import with_reached_poses
from demosmith.retiming.controller import RESPONSE_KEYS, Response, Solved, solve
from demosmith.retiming.plan_edits import remembered_edits
from demosmith.retiming.plan_format import CHANNELS_FILE, damaged, read_plan_files, text_hash
from demosmith.retiming.settings import Settings
from demosmith.retiming.timing import Timing, timing_of
from demosmith.retiming.tracks import Track

# Episodes stay ready in memory up to this many action values in all.
CACHED_VALUES = 20_000_000


@dataclass(frozen=True)
class PlannedEpisode:
    """An episode as recorded (with reached poses, if the plan uses them), and its timing."""

    episode: Episode
    timing: Timing
    channels: Channels
    responses: Sequence[Response]

    @cached_property
    def actions(self) -> Track:
        return Track(self.episode.actions, self.channels.action, spans=self.timing.clock.spans)

    def chunks(self, frames: Ints | int, size: int) -> tuple[Floats, Mask]:
        return self.timing.chunks(self.actions, frames, size, self.solved)

    @cached_property
    def solved(self) -> Solved | None:
        return solve(self.episode.actions, self.channels.action, self.responses, self.timing.clock)


class Plan:
    """Retimed action chunks of a dataset. Episodes are read, and checked against the plan, on first use."""

    def __init__(self, folder: Path, source: Places | None = None) -> None:
        self.folder = folder
        self._files = read_plan_files(folder)
        header = self._files.header
        try:
            self.settings = Settings.from_dict(header["settings"])
            self.channels = Channels.from_dict(header["channels"])
            self.chunk_size: int = header["chunk"]
            # Whether each episode has one clock, which serves any chunk size. In format 1, all but `paper` had.
            self.whole_episode: bool = header.get("whole_episode", self.settings.method != "paper")
            self.lag: float = header["lag"]
            self.responses = [
                Response(**{RESPONSE_KEYS[key]: value for key, value in stored.items()})
                for stored in header.get("responses", ())
            ]
            self.fps: float = header["source"]["fps"]
            self._source_episodes: int = header["source"]["episodes"]
            self._edits = header.get("edits", ())
            self._places = as_list(source or header["source"]["paths"])
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(folder, error) from error
        self._check_channels_file()
        if all("://" not in str(place) for place in self._places):
            _ = self.sources  # before the working folder can change
        self._ready: OrderedDict[int, PlannedEpisode] = OrderedDict()
        self._ready_values = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder, self.__dict__.get("sources", self._places))

    @cached_property
    def sources(self) -> list[Path]:
        return list(map(locate, self._places))

    @property
    def source(self) -> Path:
        return self.sources[0]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Plan({str(self.folder)!r}, method={self.settings.method}, episodes={len(self._files.episodes)})"

    @property
    def episodes(self) -> list[int]:
        """The numbers that the planned episodes had in the dataset that the plan was made from."""
        return self._files.episodes["index"].tolist()

    @cached_property
    def digest(self) -> str:
        """Equal for plans that serve the same frames, wherever they or their dataset are."""
        header = self._files.header
        served = [
            self.settings.reached,
            *(header.get(key) for key in ("channels", "chunk", "whole_episode", "lag", "responses")),
            *([entry["frames"], entry["task"]] for entry in self._edits),
        ]
        digest = hashlib.sha256(json.dumps(served, sort_keys=True).encode())
        for array in (self._files.episodes, self._files.frames):
            digest.update(array.view(np.uint8).data)
        return digest.hexdigest()[:24]

    @cached_property
    def corpus(self) -> Corpus:
        """The dataset, with the plan's edits."""
        if not self.source.exists():
            raise PlanError(
                f"the plan's dataset is not at {self.source}.\n"
                "If it has moved, give its new place: load_plan(plan, source=...)."
            )
        corpus = self._open()
        if corpus.fps != self.fps:
            raise PlanError(f"the plan is for {self.fps:g} fps, but {self.source} has {corpus.fps:g}.\n{self.remedy()}")
        return edited(corpus, remembered_edits(self._edits, corpus, self._source_episodes))

    @property
    def left_out(self) -> list[int]:
        """The episodes of the source that were excluded when the plan was made."""
        present = set(self.corpus.lengths)
        planned = set(self.episodes)
        return sorted(present - planned) if len(present) == self._source_episodes and planned <= present else []

    def chunk(self, episode: int, frame: int, size: int | None = None) -> tuple[Floats, Mask]:
        """The retimed actions from `frame` on, (size, D) float32, and which of them are padding, (size,).

        A frame that the plan drops gives the chunk of the next moment kept.
        """
        size = self.chunk_size if size is None else size
        self.check_chunk(size)
        planned = self.planned(episode)
        if not 0 <= frame < len(planned.episode):
            raise UsageError(
                f"episode {episode} has no frame {frame}.\nIts frames are 0 to {len(planned.episode) - 1}."
            )
        return planned.chunks(frame, size)

    def check_chunk(self, size: int) -> None:
        if size < 1 or (size != self.chunk_size and not self.whole_episode):
            raise PlanError(f"this plan serves chunks of {self.chunk_size} frames, not {size}.\n{self.remedy(size)}")

    def planned(self, episode: int) -> PlannedEpisode:
        """The source's episode of this number, with its timing."""
        if episode not in self._ready:
            self._ready[episode] = self.match(self.corpus.episode(episode))
            self._ready_values += self._ready[episode].episode.actions.size
            while self._ready_values > CACHED_VALUES and len(self._ready) > 1:
                self._ready_values -= self._ready.popitem(last=False)[1].episode.actions.size
        return self._ready[episode]

    def match(self, episode: Episode) -> PlannedEpisode:
        """Find an episode by its content, whatever its number has become."""
        row = self._files.episodes[self._row_of(episode)]
        frames = self._files.frames[row["start"] : row["start"] + row["length"]]
        timing = timing_of(frames, self.chunk_size, self.lag, by_chunk=not self.whole_episode)
        episode = with_reached_poses(episode, self.channels) if self.settings.reached else episode
        return PlannedEpisode(episode, timing, self.channels, self.responses)

    def remedy(self, chunk: int | None = None) -> str:
        """The command that makes a plan which fits."""
        options = "" if self.whole_episode else f" --method {self.settings.method} --chunk {chunk or self.chunk_size}"
        return f"Make a plan that fits: demosmith debias {shlex.join(map(str, self.sources))} --out NEW_PLAN{options}"

    def _open(self) -> Corpus:
        """`export --for` renames the columns and keeps their values, by which episodes are found."""
        try:
            return open_corpus(self.sources, self.channels.columns, self.fps)
        except ColumnError:
            corpus = open_corpus(self.sources, None, self.fps)
            if (len(corpus.action.names), len(corpus.state.names)) == (
                len(self.channels.action),
                len(self.channels.state),
            ):
                return corpus
            raise PlanError(f"{self.source} has another action or state than the plan.\n{self.remedy()}") from None

    def _check_channels_file(self) -> None:
        """A correction takes a new plan, since the clocks were fitted with the old kinds."""
        path = self.folder / CHANNELS_FILE
        as_written = self._files.header.get("channels_hash")
        if not path.is_file() or text_hash(path.read_text("utf-8", "replace")) == as_written:
            return
        from demosmith.motion.channels.file import read_channels_file  # loaders otherwise need no YAML

        if read_channels_file(path).changes(self.channels):
            command = shlex.join(["demosmith", "debias", *map(str, self._places), "--channels", str(path)])
            raise PlanError(
                f"{path} was corrected after the plan was made, and the plan still has the old channels.\n"
                f"Plan again, with the options that you used: {command} --out NEW_PLAN"
            )

    def _row_of(self, episode: Episode) -> int:
        stored = self._files.episodes
        actions = content_hash(episode.actions).encode()
        states = content_hash(episode.states).encode()
        usual = min(bisect.bisect_left(stored["index"], episode.index), len(stored) - 1)
        if stored[usual][["index", "actions_hash", "states_hash"]].item() == (episode.index, actions, states):
            return usual
        rows = self._rows_by_hash.get(actions, [])
        if len(rows) > 1 or self.settings.reached:
            same_state = [row for row in rows if stored["states_hash"][row] == states]
            rows = same_state if same_state or self.settings.reached else rows
        if not rows:
            cause = "has changed since the plan was made" if episode.index in stored["index"] else "is not in the plan"
            raise PlanError(f"episode {episode.index} of {self.source} {cause}.\n{self.remedy()}")
        return min(rows, key=lambda row: stored["index"][row] != episode.index)

    @cached_property
    def _rows_by_hash(self) -> dict[bytes, list[int]]:
        rows: dict[bytes, list[int]] = {}
        for row, digest in enumerate(self._files.episodes["actions_hash"].tolist()):
            rows.setdefault(digest, []).append(row)
        return rows


def load_plan(plan: Place, source: Places | None = None) -> Plan:
    """Open a plan's folder. Give `source` if the dataset has moved, or to use an exported part of it."""
    if not isinstance(plan, str | os.PathLike):
        raise UsageError(f"a {type(plan).__name__} is no plan.\nGive the result of `debias`, or its folder.")
    return Plan(Path(plan).expanduser().resolve(), source)
