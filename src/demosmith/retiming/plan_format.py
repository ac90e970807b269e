"""The files of a plan. `docs/plan-format.md` describes them."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.errors import PlanError
from demosmith.files.schemas import check_version

FORMAT_VERSION = 3
HEADER_FILE = "plan.json"
EPISODES_FILE = "episodes.npy"
FRAMES_FILE = "frames.npy"
CHANNELS_FILE = "channels.yaml"
MODEL_FILE = "model.npz"
REPORT_FILE = "report.html"

EPISODE = np.dtype(
    [("index", "<i8"), ("start", "<i8"), ("length", "<i8"), ("actions_hash", "S24"), ("states_hash", "S24")]
)
FRAME = np.dtype([("time", "<f8"), ("length", "<u2"), ("predicted", "<f4"), ("span", "<f4")])
# In format version 1, every frame spans one.
_FRAME_OF_VERSION_1 = np.dtype(FRAME.descr[:3])


@dataclass(frozen=True)
class PlanFiles:
    header: Mapping[str, Any]
    episodes: NDArray[np.void]
    frames: NDArray[np.void]


def write_plan_files(
    folder: Path, header: Mapping[str, Any], episodes: NDArray[np.void], frames: Iterable[NDArray[np.void]]
) -> None:
    """`frames` come an episode at a time."""
    np.save(folder / EPISODES_FILE, episodes)
    with (folder / FRAMES_FILE).open("wb") as file:
        shape = (int(episodes["length"].sum()),)
        np.lib.format.write_array_header_1_0(file, {"descr": FRAME.descr, "fortran_order": False, "shape": shape})
        file.writelines(rows.tobytes() for rows in frames)
    text = json.dumps({"format_version": FORMAT_VERSION, **header}, indent=2, allow_nan=False)
    (folder / HEADER_FILE).write_text(text + "\n", encoding="utf-8")


def read_plan_files(folder: Path) -> PlanFiles:
    """The arrays are memory-mapped, so loader workers share one copy."""
    if not (folder / HEADER_FILE).is_file():
        raise PlanError(
            f"{folder} is not a plan: it has no {HEADER_FILE}.\nMake one with `demosmith debias DATASET --out PLAN`."
        )
    try:
        header = json.loads((folder / HEADER_FILE).read_bytes())
        check_version(folder, header["format_version"], FORMAT_VERSION, PlanError)
        episodes, frames = (np.load(folder / name, mmap_mode="r") for name in (EPISODES_FILE, FRAMES_FILE))
        known_types = episodes.dtype == EPISODE and frames.dtype in (FRAME, _FRAME_OF_VERSION_1)
        if not known_types or episodes["length"].sum() != len(frames):
            raise ValueError("its arrays do not belong together")
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise damaged(folder, error) from error
    return PlanFiles(header, episodes, frames)


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def damaged(folder: Path, error: Exception) -> PlanError:
    return PlanError(
        f"the plan {folder} is damaged ({error}).\nCopy it again, or make it anew with `demosmith debias`."
    )
