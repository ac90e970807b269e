"""`study`."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from demosmith.corpus import open_corpus
from demosmith.errors import DatasetError, UsageError
from demosmith.lab.tasks import DEVELOPMENT, HELD_OUT, TASKS
from demosmith.progress import Progress, silent
from demosmith.storage import check_output, write_file

if TYPE_CHECKING:
    from demosmith.lab.debias_study.findings import Findings

STUDIES = ("debias",)
QUICK_TASKS = ("coffee-push", "fill-and-place")


def study(
    name: str,
    out: str | Path,
    *,
    seed: int = 0,
    full: bool = False,
    quick: bool = False,
    tasks: Sequence[str] | None = None,
    pusht: str | Path | None = None,
    progress: Progress = silent,
) -> "Findings":
    """Run a closed-loop experiment in simulation, or continue one, and write `results.json` and `report.html` to `out`.

    Workers are spawned, so a script must call this under `if __name__ == "__main__":`.
    """
    if name not in STUDIES:
        raise UsageError(f"there is no study called {name}.\nThe studies are: {', '.join(STUDIES)}.")
    if missing := [module for module in ("torch", "metaworld", "gym_pusht") if not find_spec(module)]:
        raise UsageError(
            f"studies need the extra `lab`, and {missing[0]} is not installed.\nFrom a clone: pip install '.[lab]'"
        )
    chosen = _tasks(tasks or (QUICK_TASKS if quick else list(HELD_OUT)))
    out, demonstrations = Path(out).expanduser().absolute(), _push_t(pusht) if pusht else None
    if not (out / "cells").is_dir():
        check_output(out, [demonstrations] if demonstrations else [])

    from demosmith.lab.cells import run_cells
    from demosmith.lab.debias_study.design import Design
    from demosmith.lab.debias_study.findings import findings_of
    from demosmith.report.study import study_page

    design = Design(chosen, seed, full, quick, demonstrations, with_act=bool(find_spec("lerobot")))
    findings = findings_of(design, run_cells(design.groups(), out, progress))
    write_file(out / "results.json", json.dumps(findings.to_dict(), indent=2) + "\n", replace=True)
    write_file(out / "report.html", study_page(findings, quick), replace=True)
    return findings


def _tasks(names: Sequence[str]) -> list[str]:
    chosen = [task for name in names for task in (DEVELOPMENT if name == "development" else [name])]
    if unknown := [task for task in chosen if task not in TASKS]:
        raise UsageError(f"the lab has no task called {unknown[0]}.\nIts tasks are: {', '.join(TASKS)}.")
    return list(dict.fromkeys(chosen))


def _push_t(dataset: str | Path) -> Path:
    corpus = open_corpus(dataset)
    if (len(corpus.action.names), len(corpus.state.names), len(corpus.lengths)) != (2, 5, 206):
        raise DatasetError(
            f"{dataset} is not the 206 Push-T demonstrations with the block's pose.\n"
            "It needs the pusher's x and y as observation.state, and the block's x, y and angle as "
            "observation.environment_state."
        )
    return corpus.root
