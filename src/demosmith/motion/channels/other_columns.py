"""Work out how each column beside the action and the state is retimed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats
from demosmith.corpus import Corpus, Episode, column_values
from demosmith.corpus.features import BOOKKEEPING, flat_names
from demosmith.motion.channels.agreement import CERTAIN, Agreement, derivatives
from demosmith.motion.channels.evidence import Signals
from demosmith.motion.channels.model import Channel, Channels, Kind, Part
from demosmith.motion.channels.names import Hint, is_command, read_names, says_event
from demosmith.motion.channels.orientations import with_angle_triples
from demosmith.motion.channels.state import infer_readings, rate_kind
from demosmith.motion.channels.step_evidence import behave_like_steps

# Wider columns are point clouds, embeddings and the like, which are taken whole from one frame.
WIDEST_BLENDED = 256
LANGUAGE_EVENTS = "language_events"


def other_columns(corpus: Corpus) -> list[str]:
    """The declared columns that are neither action, state, bookkeeping nor pictures."""
    used = {*corpus.action.columns, *corpus.state.columns, *BOOKKEEPING, *corpus.meta.keys_of("video", "image")}
    return [key for key in corpus.meta.features if key not in used]


def infer_other_columns(
    corpus: Corpus, channels: Channels, sample: Sequence[Episode], keys: Sequence[str]
) -> dict[str, tuple[Channel, ...]]:
    """A channel for each value of those `keys` that exist. A column that is not of numbers, or is wide, has one."""
    narrow = [key for key in keys if np.prod(corpus.meta.features.get(key, {}).get("shape") or 1) <= WIDEST_BLENDED]
    by_key: dict[str, tuple[Channel, ...]] = {}
    by_key |= {key: (Channel(key, Kind.UNKNOWN, Part.OTHER, active=False),) for key in keys if key not in narrow}
    tables = [corpus.table(episode.index, narrow) for episode in sample] if narrow else []
    robot = Signals([np.hstack([episode.actions, episode.states]) for episode in sample])
    for key in narrow:
        if columns := [table[key] for table in tables if key in table.column_names]:
            tracks = _numbers(columns, says_event(key)) if len(columns) == len(sample) else None
            by_key[key] = (
                _numeric(key, corpus, Signals(tracks), robot, channels, _is_integer(columns[0]))
                if tracks
                else (Channel(key, _opaque_kind(key, columns, corpus.fps), Part.OTHER),)
            )
    return {key: by_key[key] for key in keys if key in by_key}


def _numbers(columns: Sequence[pa.ChunkedArray], sparse: bool) -> list[Floats] | None:
    """None for text, ragged lists, and columns with gaps. A gap in a `sparse` column counts as zero."""
    try:
        tracks = [column_values(column) for column in columns]
    except ValueError:
        return None
    if any(track.dtype.kind not in "biuf" or track.shape[1] != tracks[0].shape[1] for track in tracks):
        return None
    tracks = list(map(np.nan_to_num, tracks)) if sparse else tracks
    usable = 0 < tracks[0].shape[1] <= WIDEST_BLENDED and all(np.isfinite(track).all() for track in tracks)
    return [track.astype(np.float64) for track in tracks] if usable else None


def _is_integer(column: pa.ChunkedArray) -> bool:
    return column_values(column).dtype.kind != "f"


def _opaque_kind(key: str, columns: Sequence[pa.ChunkedArray], fps: float) -> Kind:
    if key == LANGUAGE_EVENTS:
        return Kind.EVENT
    if not (pa.types.is_string(columns[0].type) or pa.types.is_large_string(columns[0].type)):
        return Kind.UNKNOWN
    return Kind.CODE if Signals([text_codes(column) for column in columns]).changes_rarely(0, fps) else Kind.UNKNOWN


def text_codes(column: pa.ChunkedArray) -> Floats:
    """(N, 1): a number for each text."""
    return column.combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy().astype(float)[:, None]


def _numeric(
    key: str, corpus: Corpus, signals: Signals, robot: Signals, known: Channels, is_integer: bool
) -> tuple[Channel, ...]:
    width = signals.values.shape[1]
    given = flat_names(corpus.meta.features.get(key, {}).get("names"))
    hints = read_names(given if len(given) == width else [""] * width, [key] * width)
    names = [key] if width == 1 else [f"{key}[{at}]" for at in range(width)]
    rates = _rates(key, hints, signals, robot, known, corpus.fps)
    channels = infer_readings(names, hints, signals, corpus.fps, rates)
    if is_command(key):
        channels = with_angle_triples(channels, hints, signals, corpus.fps)

    flags = [_flag_kind(key, signals, at, corpus.fps) for at in range(width)]
    all_flags = all(flags)
    result = []
    for at, (channel, hint) in enumerate(zip(channels, hints, strict=True)):
        part = hint.part or Part.OTHER
        if channel.kind.relative or channel.form:
            result.append(replace(channel, part=part, quantum=None if channel.form else signals.tap_size(at)))
        elif flags[at] and (all_flags or not signals.constant[at]):
            result.append(Channel(channel.name, flags[at] or Kind.CODE, part))
        elif is_integer or channel.stepwise or says_event(key) or signals.only_jitters(at, relative=False):
            # Dense rewards, other integers and noise are copied from one source frame, and never blended.
            result.append(Channel(channel.name, Kind.UNKNOWN, part))
        else:
            result.append(Channel(channel.name, Kind.POSITION, part, wraps=channel.wraps, jump=channel.jump))
    return tuple(result)


def _rates(
    key: str, hints: Sequence[Hint], signals: Signals, robot: Signals, known: Channels, fps: float
) -> list[Kind | None]:
    """A value is a step or a velocity if it is the change of a recorded position, or follows a known one's level."""
    vector = [*known.action, *known.state]
    sources = Signals([np.hstack(pair) for pair in zip(robot.episodes, signals.episodes, strict=True)])
    derivatives_of = derivatives(signals, sources)
    level = Agreement(robot, signals, [0, 1]).level
    # A command with no reading, such as a base's, is judged by its own values.
    like_steps = is_command(key) and behave_like_steps(signals, list(range(len(hints))), fps)
    rates: list[Kind | None] = []
    for column, hint in enumerate(hints):
        correlated = vector[int(level[:, column].argmax())] if level[:, column].max() >= CERTAIN else None
        options = [
            derivative
            for derivative in derivatives_of[column]
            if derivative.source != len(vector) + column
            and (derivative.source >= len(vector) or not vector[derivative.source].kind.relative)
            and not (hint.angular and derivative.source < len(vector) and not vector[derivative.source].is_angle)
        ]
        if correlated and level[:, column].max() >= max((derivative.score for derivative in options), default=0):
            rates.append(correlated.kind if correlated.kind.relative else None)
        elif like_steps and not options and hint.kind is None and (hint.part is Part.BASE or len(hints) > 1):
            rates.append(Kind.VELOCITY if hint.part is Part.BASE else Kind.DELTA)
        else:
            rates.append(rate_kind(options, fps, any_scale=is_command(key)))
    return rates


def _flag_kind(key: str, signals: Signals, column: int, fps: float) -> Kind | None:
    """EVENT for a sparse reward or a `done`, CODE for a label that rarely changes, and otherwise None."""
    if signals.is_event(column, fps, says_event(key)):
        return Kind.EVENT
    return Kind.CODE if signals.changes_rarely(column, fps) else None
