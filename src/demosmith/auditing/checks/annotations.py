"""Whether annotated ranges of frames lie within their episodes."""

from collections.abc import Iterator

from demosmith.auditing.check import Check, EpisodeData, Fault, Occurrence, cause_of
from demosmith.auditing.remedies import Remedy
from demosmith.errors import DatasetError

RANGES = Fault(
    "annotation-ranges", "warning", "Annotated ranges do not fit their episodes", Remedy("Correct the annotations.")
)


class AnnotationCheck(Check):
    faults = (RANGES,)
    of_files = True

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        try:
            segments = data.dataset.segments(data.episode.index)
        except DatasetError as error:
            yield Occurrence(RANGES, cause_of(error.cause, data.dataset.root))
            return
        rows = len(data.episode)
        # Some annotators count the last frame in, and some start from 1.
        if wrong := [segment for segment in segments if not 0 <= segment.start < segment.stop <= rows + 1]:
            measured = f"{wrong[0].skill!r} runs from frame {wrong[0].start} to {wrong[0].stop}, of {rows}"
            yield Occurrence(RANGES, measured + (f", and {len(wrong) - 1} more are off" if wrong[1:] else ""))
