"""What an export wrote, and the record of it that stays with the dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from demosmith.corpus.lerobot.writing import Layout
from demosmith.exporting.origin import Origin
from demosmith.exporting.splits import Arrangement

RECORD_FILE = "meta/demosmith.json"
RECORD_FORMAT_VERSION = 1


@dataclass(frozen=True)
class ExportResult:
    """`videos_copied` and `videos_encoded` count the videos of single episodes and cameras.

    `files_left_out` and `lost_episodes` have an entry for each source, in the order given. Lost episodes go by
    their numbers in that source.
    """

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

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "out": str(self.out)}


def provenance(origins: Sequence[Origin], arrangement: Arrangement, layout: Layout) -> dict[str, Any]:
    """Sources go by their folder's name, since datasets get published and paths say who made them."""
    sources = [origin.source for origin in origins]
    return {
        "format_version": RECORD_FORMAT_VERSION,
        "demosmith": version("demosmith"),
        "settings": {"format": layout.version.value, "fps": layout.fps, "cameras": layout.keys_of("video", "image")},
        "sources": [
            {
                "name": origin.folder.name,
                "format": source.corpus.meta.version,
                "fps": source.corpus.fps,
                "plan": source.plan
                and asdict(source.plan.settings)
                | {"chunk": source.plan.chunk_size, "encoder": Path(source.plan.settings.encoder).name},
            }
            for origin, source in zip(origins, sources, strict=True)
        ],
        "episodes": [
            {"episode": number, "source": at, "source_episode": index}
            for number, (at, index) in enumerate(arrangement.episodes)
        ],
    }
