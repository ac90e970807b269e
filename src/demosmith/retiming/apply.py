"""An episode's rows on a new clock. The exporter writes these, and the training wrapper serves them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Floats
from demosmith.compat import Self
from demosmith.corpus import Corpus, Episode, Vector
from demosmith.corpus.columns import column_like, column_values
from demosmith.corpus.features import LANGUAGE_PERSISTENT
from demosmith.errors import ChannelError
from demosmith.motion.channels import Channel, Channels, Kind, Rule
from demosmith.motion.channels.names import is_command
from demosmith.motion.channels.other_columns import LANGUAGE_EVENTS, infer_other_columns, text_codes
from demosmith.retiming import language
from demosmith.retiming.clock import Clock
from demosmith.retiming.controller import Solved
from demosmith.retiming.discrete import TooFewFramesError, code_frames, moved_events
from demosmith.retiming.values import in_integers, retime

SAMPLE_EPISODES = 32


@dataclass(frozen=True)
class Retimer:
    """`rate_ratio` is the new frame rate over the old."""

    corpus: Corpus
    channels: Channels
    rate_ratio: float = 1.0

    def with_rules_for(self, keys: Sequence[str], episodes: Sequence[int]) -> Self:
        """Return a copy that has a rule for each of these columns. Missing rules are inferred from the `episodes`."""
        if not (unknown := [key for key in keys if key not in self.channels.other]):
            return self
        sample = [self.corpus.episode(index) for index in episodes[:: len(episodes) // SAMPLE_EPISODES + 1]]
        found = infer_other_columns(self.corpus, self.channels, sample, unknown)
        return replace(self, channels=replace(self.channels, other={**self.channels.other, **found}))

    def retimed(self, rows: pa.Table, episode: Episode, clock: Clock, solved: Solved | None = None) -> pa.Table:
        """`episode` holds the action and the state; all other columns come from `rows`."""
        columns = self._vector("state", self.corpus.state, episode.states, rows, clock, episode.index)
        columns |= self._vector("action", self.corpus.action, episode.actions, rows, clock, episode.index, solved)
        for key in rows.column_names:
            if key not in columns:
                with _explaining_failure("other", partial(str, key), episode.index):
                    columns[key] = rows[key] if clock.as_recorded else self._other_column(key, rows[key], clock)
        return pa.table({key: columns[key] for key in rows.column_names})

    def _vector(
        self,
        role: str,
        vector: Vector,
        values: Floats,
        rows: pa.Table,
        clock: Clock,
        index: int,
        solved: Solved | None = None,
    ) -> dict[str, pa.Array]:
        channels = list(getattr(self.channels, role))
        for key, place in vector.slices.items():
            if key in self._integer_columns:
                channels[place] = in_integers(channels[place])

        # If codes or events do not fit, the channel with the most of them is at fault.
        def busiest() -> str:
            return channels[max(range(len(channels)), key=lambda at: _changes(values, channels, at))].name

        with _explaining_failure(role, busiest, index):
            moved = retime(values, channels, clock, role == "action", self.rate_ratio)
            if solved:
                moved[:, solved.columns] = solved.at_rate(self.rate_ratio)
            return {
                key: column_like(moved[:, place], rows[key])
                for key, place in vector.slices.items()
                if key in rows.column_names
            }

    def _other_column(self, key: str, column: pa.ChunkedArray, clock: Clock) -> pa.ChunkedArray | pa.Array:
        """A column beside the action and the state, such as a reward, by the rule that the plan has for it."""
        if key == LANGUAGE_EVENTS:
            return language.moved_events(column, clock)
        if key == LANGUAGE_PERSISTENT:
            return language.moved_entries(column, clock, self.corpus.fps, self.rate_ratio)
        # Pictures have no entry, and are held.
        channels = self.channels.other.get(key) or (Channel(key, Kind.CODE if key == "task_index" else Kind.UNKNOWN),)
        rules = {channel.rule for channel in channels}
        commands = is_command(key)
        values = None if rules == {Rule.HELD} else _numbers(column, rules)
        # Held values, such as dense rewards, and codes are copied row by row. That keeps a one-hot code one-hot.
        if values is None:
            return column.take(clock.reached_frames if commands or key.startswith("next.") else clock.nearest_frames)
        if rules == {Rule.CODE}:
            return column.take(code_frames(values, clock))
        if rules == {Rule.EVENT}:
            return column_like(moved_events(values, clock), column)
        channels = channels * values.shape[1] if len(channels) == 1 else channels
        if len(channels) != values.shape[1]:
            raise ValueError(f"it has {values.shape[1]} values a frame here, and {len(channels)} elsewhere")
        channels = channels if values.dtype.kind == "f" else tuple(in_integers(channels))
        return column_like(retime(values, channels, clock, commands, self.rate_ratio), column)

    @cached_property
    def _integer_columns(self) -> set[str]:
        features = self.corpus.meta.features
        return {key for key, feature in features.items() if str(feature["dtype"]).startswith(("int", "uint"))}


def _numbers(column: pa.ChunkedArray, rules: set[Rule]) -> NDArray[Any] | None:
    """The column as (N, D) numbers; None if it has NaN, which blending would spread to its neighbours."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        if rules != {Rule.CODE}:
            raise ValueError("it is text")
        return text_codes(column)
    values = column_values(column)
    if values.dtype.kind not in "biuf":
        raise ValueError("it does not hold numbers")
    return values if rules == {Rule.EVENT} or np.isfinite(values).all() else None


def _changes(values: Floats, channels: Sequence[Channel], column: int) -> int:
    return int(np.count_nonzero(np.diff(values[:, column]))) if channels[column].rule in (Rule.CODE, Rule.EVENT) else 0


@contextmanager
def _explaining_failure(section: str, culprit: Callable[[], str], episode: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        name = culprit()
        problem = f"its codes or events cannot all be kept: {error}" if isinstance(error, TooFewFramesError) else error
        raise ChannelError(
            f"episode {episode}: {name} cannot be retimed by its rule ({problem}).\n"
            f"To take it from the nearest frame, write `{section}: {{{name}: held}}` in a file, and pass it with "
            "--channels FILE."
        ) from error
