"""Run a study's experiments on every core. Each is saved as it finishes, so a rerun continues."""

import hashlib
import json
import multiprocessing
import os
import signal
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Protocol

from demosmith.errors import UsageError
from demosmith.files.outputs import write_file
from demosmith.running.machine import usable_cores
from demosmith.running.progress import Progress

CELL_FORMAT_VERSION = 1


class Cell(Protocol):
    """One experiment: a frozen dataclass whose fields alone decide its result."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def run(self) -> dict[str, Any]: ...


Results = Mapping[Cell, Mapping[str, Any]]


def seeds_of(study_seed: int, count: int) -> range:
    """No two values of --seed share one."""
    return range(100 * study_seed, 100 * study_seed + count)


def run_cells(groups: Sequence[Sequence[Cell]], folder: Path, progress: Progress) -> Results:
    """The cells of a group run in one process, so that they can share recordings and start states."""
    missing = [todo for group in groups if (todo := [cell for cell in group if not _file(folder, cell).exists()])]
    if missing:
        others = set(multiprocessing.active_children())
        with ProcessPoolExecutor(
            min(usable_cores(), len(missing)), multiprocessing.get_context("spawn"), _prepare
        ) as pool:
            try:
                for done in progress(
                    as_completed([pool.submit(_run, group, folder) for group in missing]), "Experimenting", len(missing)
                ):
                    done.result()
            except BrokenProcessPool as error:
                raise UsageError(
                    "a worker stopped, perhaps for want of memory.\n"
                    "Run the same command to continue. A script must call this under `if __name__ == '__main__':`."
                ) from error
            finally:
                for worker in set(multiprocessing.active_children()) - others:
                    worker.terminate()
    return {cell: json.loads(_file(folder, cell).read_bytes())["result"] for group in groups for cell in group}


def _prepare() -> None:
    import torch._dynamo  # optimisers load it, and its LLVM crashes if it comes after that of OSMesa

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    os.dup2(2, 1)  # simulators print, and standard output may be for JSON
    warnings.filterwarnings("ignore", module="gymnasium|pygame")
    torch.set_num_threads(1)


def _run(group: Sequence[Cell], folder: Path) -> None:
    for cell in dict.fromkeys(group):
        if not _file(folder, cell).exists():
            stored = {"format_version": CELL_FORMAT_VERSION, "cell": _fields(cell), "result": cell.run()}
            write_file(_file(folder, cell), json.dumps(stored))


def _fields(cell: Cell) -> dict[str, Any]:
    return {"kind": type(cell).__name__, **{name: str(value) for name, value in asdict(cell).items()}}


def _file(folder: Path, cell: Cell) -> Path:
    return folder / "cells" / f"{hashlib.sha256(json.dumps(_fields(cell)).encode()).hexdigest()[:20]}.json"
