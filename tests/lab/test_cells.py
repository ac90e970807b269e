import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from demosmith.errors import UsageError
from demosmith.lab.cells import run_cells
from demosmith.running import job
from demosmith.running.progress import silent

pytestmark = pytest.mark.lab


@dataclass(frozen=True)
class Probe:
    """Its result differs every time that it is computed. It kills its process while `fatal_file` exists."""

    number: int
    fatal_file: Path | None = None

    def run(self):
        if self.fatal_file and self.fatal_file.exists():
            os._exit(1)
        os.write(1, b"noise")
        return {"token": uuid.uuid4().hex, "process": os.getpid()}


def test_cells_run_in_workers_and_survive_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "usable_cores", lambda: 2)
    fatal = tmp_path / "fatal"
    fatal.touch()
    groups = [[Probe(0), Probe(1, fatal)], [Probe(2)]]
    with pytest.raises(UsageError, match="a worker stopped"):
        run_cells(groups, tmp_path / "cells", silent)
    kept = "".join(file.read_text() for file in (tmp_path / "cells").glob("*.json"))
    fatal.unlink()
    results = run_cells(groups, tmp_path / "cells", silent)
    assert results[Probe(0)]["token"] in kept
    assert os.getpid() not in {result["process"] for result in results.values()}


def test_a_larger_study_reuses_cells_unless_the_code_has_changed(tmp_path, monkeypatch):
    first = run_cells([[Probe(0)]], tmp_path, silent)[Probe(0)]
    assert run_cells([[Probe(0), Probe(1)]], tmp_path, silent)[Probe(0)] == first
    monkeypatch.setattr("demosmith.lab.cells.code_hash", lambda: "other code")
    assert run_cells([[Probe(0)]], tmp_path, silent)[Probe(0)] != first


def test_a_cell_in_the_callers_process_prints_to_standard_error(tmp_path, capfd):
    run_cells([[Probe(0)]], tmp_path, silent)
    os.write(1, b"result")
    assert capfd.readouterr() == ("result", "noise")
