"""Whether the rows of an episode are evenly spaced in time."""

from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import EXPORT, LEAVE_OUT, Remedy, Step
from demosmith.corpus.lerobot.metadata import Metadata

CLOCK_RESTART = Fault(
    "clock-restart",
    "error",
    "The clock goes back, as when two takes share an index",
    LEAVE_OUT,
    spoils=True,
    explains=("timestamps", "dropped-frames", "wrong-indices", "jump", "several-takes"),
)
DROPPED_FRAMES = Fault(
    "dropped-frames",
    "warning",
    "Frames were dropped, so the robot seems faster than it was",
    Remedy("`demosmith debias` goes by the timestamps. To fill the frames in:", Step.REPAIR),
    explains=("timestamps", "video-timing", "out-of-step", "short-episode", "jump", "video-late"),
)
UNEVEN = Fault(
    "timestamps", "warning", "Timestamps are not frame ÷ fps, so loaders fail or take wrong pictures", EXPORT
)
# lerobot's default tolerance_s.
TOLERANCE = 1e-4


class TimestampCheck(Check):
    faults = CLOCK_RESTART, DROPPED_FRAMES, UNEVEN
    of_files = True

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        fps = data.dataset.fps
        if (spans := data.episode.spans) is not None:
            frame = int(np.argmax(spans > 1))
            measured = f"its {len(data.episode)} rows span {spans.sum() / fps:.2f} s, with a gap after frame {frame}"
            yield Occurrence(DROPPED_FRAMES, measured, frame=frame)
        if not isinstance(data.dataset.meta, Metadata) or "timestamp" not in data.columns:
            return
        timestamps = data.columns["timestamp"][:, 0]
        if len(backward := (timestamps[1:] < timestamps[:-1]).nonzero()[0]):
            frame = int(backward[0]) + 1
            measured = f"at frame {frame} it goes from {timestamps[frame - 1]:.3f} s to {timestamps[frame]:.3f} s"
            yield Occurrence(CLOCK_RESTART, measured, frame=frame)
        errors = np.abs(timestamps - np.arange(len(timestamps)) / fps)
        if errors.max() > TOLERANCE + np.spacing(timestamps.max()):
            frame = int(errors.argmax())
            measured = f"frame {frame} is stamped {timestamps[frame]:.4f} s, not {frame / fps:.4f} s"
            yield Occurrence(UNEVEN, measured, frame=frame)
