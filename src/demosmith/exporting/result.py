"""What an export wrote, and the record of it that stays with the dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from demosmith.corpus.lerobot.writing import Layout
from demosmith.exporting.sources.source import Source
from demosmith.files.display import Shown
from demosmith.retiming.plan import Plan

RECORD_FILE = "meta/demosmith.json"
RECORD_FORMAT_VERSION = 2


@dataclass(frozen=True)
class ExportResult(Shown):
    """`videos_copied` and `videos_encoded` count the videos of single episodes and cameras.

    `files_left_out` and `lost_episodes` have an entry for each source, in the order given. Lost episodes go by
    their numbers in that source. `url` is where it was pushed.
    """

    shown_by = "export"

    out: Path
    format: str
    fps: float
    episodes: int
    frames: int
    cameras: Sequence[str]
    videos_copied: int
    videos_encoded: int
    notes: Sequence[str]
    splits: Mapping[str, str]
    files_left_out: Sequence[Sequence[str]]
    lost_episodes: Sequence[Sequence[int]]
    url: str | None = None
    public: bool = False

    def __fspath__(self) -> str:
        return str(self.out)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "out": str(self.out)}


def export_record(sources: Sequence[Source], order: Sequence[tuple[Source, int]], layout: Layout) -> dict[str, Any]:
    """Sources go by their folder's name, since datasets get published and paths say who made them."""
    return {
        "format_version": RECORD_FORMAT_VERSION,
        "demosmith": version("demosmith"),
        "settings": {"format": layout.version.value, "fps": layout.fps, "cameras": layout.keys_of("video", "image")},
        "sources": [
            {
                "name": source.folder.name,
                "format": source.corpus.meta.version,
                "fps": source.corpus.fps,
                "plan": source.plan and _plan_record(source.plan),
            }
            for source in sources
        ],
        "episodes": [
            {"episode": number, "source": sources.index(source), "source_episode": index}
            | ({"source_frames": [kept.start, kept.stop]} if (kept := source.corpus.edits.trim.get(index)) else {})
            for number, (source, index) in enumerate(order)
        ],
    }


def _plan_record(plan: Plan) -> dict[str, Any]:
    return plan.settings.to_dict() | {"chunk": plan.chunk_size, "encoder": Path(plan.settings.encoder).name}
