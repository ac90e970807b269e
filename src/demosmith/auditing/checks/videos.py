"""Whether each video has the frames, times and size that the metadata states. Nothing is decoded."""

from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, DatasetData, EpisodeData, Fault, Occurrence, cause_of
from demosmith.auditing.checks.files import UNREADABLE
from demosmith.auditing.checks.metadata import listed_numbers
from demosmith.auditing.checks.timestamps import TOLERANCE
from demosmith.auditing.remedies import EXPORT, LEAVE_OUT, Remedy, Step
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.video import SPARE_FRAMES, Clip
from demosmith.errors import DatasetError, FrameCountError, OffsetError

OFFSETS = Fault("video-offsets", "error", "The metadata puts episodes at the wrong place in their video", EXPORT)
DRIFT = Fault(
    "offset-drift", "error", "Frames are further from their stated times than lerobot's loader allows", EXPORT
)
LENGTH = Fault(
    "video-length",
    "error",
    "Video and table differ in length, as when a discarded take stays in",
    LEAVE_OUT,
    spoils=True,
    explains=("video-offsets", "offset-drift", "video-timing", "spare-frames", "video-late"),
)
SPARE = Fault("spare-frames", "note", "Videos have frames that no row uses", Remedy("Nothing needs doing."))
TIMING = Fault("video-timing", "warning", "Videos are not timed at the dataset's frame rate", EXPORT)
_RESIZE = Remedy("Correct the size, or leave the episodes out:", Step.LEAVE_OUT)
SIZE = Fault(
    "video-size", "error", "Pictures are not of the declared size", _RESIZE, spoils=True, shows_in_pictures=True
)


class VideoCheck(Check):
    faults = OFFSETS, DRIFT, LENGTH, SPARE, TIMING, SIZE
    of_files = True

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        for camera, error in data.clip_errors.items():
            yield _video_error(data, camera, error)
        for camera, clip in data.clips.items():
            if clip:
                yield from (data.in_camera(camera, occurrence) for occurrence in _check_clip(data, camera, clip))

    def check_dataset(self, data: DatasetData, summary: object) -> Iterator[Occurrence]:
        """Compare each episode's length with the part of the video that the metadata gives it."""
        if not isinstance(meta := data.dataset.meta, Metadata) or not meta.joined:
            return
        for camera in (c.name for c in data.cameras if f"videos/{c.name}/file_index" in meta.episodes.names):
            starts = listed_numbers(meta, f"videos/{camera}/from_timestamp") * meta.fps
            frames = listed_numbers(meta, f"videos/{camera}/to_timestamp") * meta.fps - starts
            spare = np.rint(frames) - data.lengths
            # One frame too few is accepted, since some recorders give the time of the last frame as the end.
            for row in np.flatnonzero((spare < -1) | (spare > SPARE_FRAMES)).tolist():
                fault = LENGTH if frames[row] > 0 else OFFSETS
                measured = (
                    f"its stretch of the video has {frames[row]:.0f} frames, and its table {data.lengths[row]} rows"
                )
                yield Occurrence(fault, measured, int(data.numbers[row]), camera, "meta/episodes")


def _video_error(data: EpisodeData, camera: str, error: DatasetError) -> Occurrence:
    fault = OFFSETS if isinstance(error, OffsetError) else LENGTH if isinstance(error, FrameCountError) else UNREADABLE
    return data.in_camera(camera, Occurrence(fault, cause_of(error.cause, data.dataset.root)))


def _check_clip(data: EpisodeData, camera: str, clip: Clip) -> Iterator[Occurrence]:
    video = clip.video
    meta = data.dataset.meta
    declared = meta.features[camera].get("shape") or ()
    if len(declared) == 3 and [video.height, video.width] not in (list(declared[:2]), list(declared[1:])):
        yield Occurrence(SIZE, f"they are {video.width} × {video.height}, and the declared shape is {declared}")
    if not isinstance(meta, Metadata):
        return
    shown = video.seconds[clip.numbers]
    row_times = np.arange(len(shown)) / data.dataset.fps
    half_frame = 0.5 / data.dataset.fps
    consecutive = np.all(np.diff(clip.numbers) == 1)
    errors = np.abs(shown - shown[0] - row_times)
    if consecutive and errors.max() > half_frame:
        yield Occurrence(TIMING, f"frame {errors.argmax()} is shown {errors.max():.3g} s from its row's time")
        return
    if not meta.joined and len(video) > len(shown):
        yield Occurrence(SPARE, f"the video has {len(video)} frames for {len(shown)} rows")
    start = meta.stated(data.episode.index, f"videos/{camera}/from_timestamp", camera) if meta.joined else 0.0
    # lerobot asks for the frame at the episode's offset plus the row's time.
    asked = start + row_times
    frame = int(np.abs(asked - shown).argmax())
    if meta.joined and abs(start - shown[0]) > half_frame:
        measured = f"it is said to start at {start:.4f} s and starts at {shown[0]:.4f} s, of {video.seconds[-1]:.1f} s"
        yield Occurrence(OFFSETS, measured)
    elif consecutive and abs(asked[frame] - shown[frame]) > TOLERANCE:
        measured = f"frame {frame} is asked for at {asked[frame]:.5f} s and is at {shown[frame]:.5f} s"
        yield Occurrence(DRIFT, f"{measured}, and {TOLERANCE:g} s is allowed", frame=frame)
