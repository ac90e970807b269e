"""Recognise a dataset's format and open it."""

from pathlib import Path

from demosmith.corpus.base import Columns
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.errors import DatasetError, some_of


def open_corpus(dataset: str | Path, columns: Columns | None = None) -> LeRobotCorpus:
    """Open a LeRobot v2.0, v2.1 or v3.0 folder. Only its metadata is read."""
    root = Path(dataset).expanduser()
    if not root.exists():
        raise DatasetError(f"{root} does not exist.\nGive the dataset's folder, the one that holds meta/.")
    if not (root / "meta" / "info.json").is_file():
        inside = sorted(info.parents[1] for info in root.glob("*/meta/info.json"))
        remedy = f"Did you mean {some_of(inside, 3)}?" if inside else "Give the folder that holds meta/."
        raise DatasetError(f"{root} is not a LeRobot dataset: it has no meta/info.json.\n{remedy}")
    return LeRobotCorpus(root.resolve(), columns or Columns())
