"""Run a study's experiments (cells) as one job, and keep each result in the study's folder."""

import hashlib
import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch._dynamo  # Optimisers load it, and its LLVM crashes if it is loaded after OSMesa's.

from demosmith.files.outputs import write_file
from demosmith.running.checkpoints import code_hash
from demosmith.running.job import Job
from demosmith.running.progress import Progress

CELL_FORMAT_VERSION = 3


class Cell(Protocol):
    """One experiment: a frozen dataclass whose fields alone decide its result."""

    def run(self) -> dict[str, Any]: ...


CellResults = Mapping[Cell, Mapping[str, Any]]
CellRunner = Callable[[Sequence[Sequence[Cell]]], CellResults]


def run_cells(groups: Sequence[Sequence[Cell]], folder: Path, progress: Progress) -> CellResults:
    """Each group is one shard, so that its cells share recordings and initial states.

    A job drops its checkpoints when it ends, so cells have files too, which a larger study can reuse.
    """
    code = code_hash()
    file_of = partial(_result_file, folder, code)
    with Job(lambda: groups, progress=progress, checkpoint_folder=folder / "checkpoints") as job:
        readers = job.stream(
            partial(_run_group, file_of, code),
            groups,
            "Experimenting",
            len(groups),
            runs_inline=lambda group: all(file_of(cell).exists() for cell in group),
        )
        return {cell: result for read in readers for cell, result in read().items()}


def _run_group(file_of: Callable[[Cell], Path], code: str, group: Sequence[Cell]) -> CellResults:
    # This may be the caller's process, so every setting is put back.
    with redirect_stdout(sys.stderr), warnings.catch_warnings(), ExitStack() as restore:
        stdout = restore.enter_context(os.fdopen(os.dup(1), "wb"))
        restore.callback(os.dup2, stdout.fileno(), 1)
        os.dup2(2, 1)  # simulators print, and standard output may be for JSON
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        warnings.filterwarnings("ignore", module="gymnasium|pygame")
        for cell in group:
            if not file_of(cell).exists():
                stored = {"format_version": CELL_FORMAT_VERSION, "code": code, "cell": repr(cell), "result": cell.run()}
                write_file(file_of(cell), json.dumps(stored))
    return {cell: json.loads(file_of(cell).read_bytes())["result"] for cell in group}


def _result_file(folder: Path, code_hash: str, cell: Cell) -> Path:
    return folder / f"{hashlib.sha256(repr((code_hash, cell)).encode()).hexdigest()[:20]}.json"
