"""`study`: run a closed-loop experiment in simulation."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from ctypes.util import find_library
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from demosmith.corpus import open_corpus
from demosmith.errors import DatasetError, UsageError, missing_extra
from demosmith.files.outputs import check_output, check_place, write_file
from demosmith.files.text import read_text
from demosmith.lab.tasks import DEVELOPMENT, HELD_OUT, TASKS
from demosmith.running.progress import Progress, silent

# The modules of the studies import torch and the simulators, so they load only when a study runs.
if TYPE_CHECKING:
    from demosmith.lab.debias_study.findings import Findings
    from demosmith.lab.diversity_studies.reporting import StudyReport
    from demosmith.lab.people.findings import PeopleFindings

STUDIES = ("people", "debias", "diversity", "scaling", "embodiment", "resolution")
QUICK_TASKS = ("coffee-push", "fill-and-place")
RESULTS_FILE = "results.json"
SETTINGS_FILE = "settings.json"
SETTINGS_FORMAT_VERSION = 1


def study(
    name: str,
    out: str | Path,
    *,
    data: str | Path | None = None,
    robosuite: str | Path | None = None,
    seed: int = 0,
    full: bool = False,
    quick: bool = False,
    tasks: Sequence[str] | None = None,
    pusht: str | Path | None = None,
    progress: Progress = silent,
) -> "PeopleFindings | Findings | StudyReport":
    """Run or continue a closed-loop experiment in simulation, and write `results.json` and `report.html` to `out`.

    For `people`, `data` is the folder of the recordings, and `robosuite` a Python that can replay Square.
    """
    if name not in STUDIES:
        raise UsageError(f"there is no study called {name}.\nThe studies are: {', '.join(STUDIES)}.")
    if name != "debias" and (full or tasks or pusht):
        raise UsageError("--full, --tasks and --pusht belong to the study `debias`.\nLeave them out.")
    if name != "people" and (data or robosuite):
        raise UsageError("DATA and --robosuite belong to the study `people`.\nLeave them out.")
    if missing := [module for module in ("torch", "metaworld", "gym_pusht") if not find_spec(module)]:
        raise missing_extra("a study", "lab", missing[0])
    out = Path(out).expanduser().absolute()
    demonstrations = _check_pusht(pusht) if pusht else None
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if name == "resolution":
        _use_software_rendering()
    from demosmith.lab.cells import run_cells  # torch, which must load before the simulators

    recordings = _find_recordings(data) if data else {}
    check_place(out, [*recordings.values(), *filter(None, [demonstrations])])
    if not (out / "cells").is_dir():
        check_output(out)
    chosen = _tasks(tasks or (QUICK_TASKS if quick else list(HELD_OUT))) if name == "debias" else []
    settings = {"study": name, "seed": seed, "full": full, "quick": quick, "tasks": chosen, "pusht": bool(pusht)}
    stamp = json.dumps({"format_version": SETTINGS_FORMAT_VERSION, **settings}) + "\n"
    _check_same(out / SETTINGS_FILE, stamp)

    run = partial(run_cells, folder=out / "cells", progress=progress)
    findings: PeopleFindings | Findings | StudyReport
    if name == "people":
        from demosmith.lab.people import findings as people  # MuJoCo
        from demosmith.lab.people.grid import PeopleGrid
        from demosmith.report.people import people_page

        people_grid = PeopleGrid(recordings, _seeds(seed, 1)[0], quick, _python(robosuite) if robosuite else None)
        findings = people.findings_of(people_grid, run(people_grid.groups()))
        page = people_page(findings, quick)
    elif name == "debias":
        from demosmith.lab.debias_study.findings import findings_of  # Meta-World
        from demosmith.lab.debias_study.grid import SEEDS, ExperimentGrid
        from demosmith.report.study import study_page

        seeds = _seeds(seed, 1 if quick else SEEDS)
        grid = ExperimentGrid(chosen, seeds, full, quick, demonstrations, with_act=bool(find_spec("lerobot")))
        findings = findings_of(grid, run(grid.groups()))
        page = study_page(findings, quick)
    else:
        from demosmith.report.diversity_studies import report_page  # loads Jinja2

        module = import_module(f"demosmith.lab.diversity_studies.{name}")
        findings = module.study(_seeds(seed, 1 if quick else module.SEEDS), quick, run)
        page = report_page(findings, quick)
    results = json.dumps(findings.to_dict(), indent=2) + "\n"
    _check_same(out / RESULTS_FILE, results)
    write_file(out / SETTINGS_FILE, stamp, replace=True)
    write_file(out / RESULTS_FILE, results, replace=True)
    write_file(out / "report.html", page, replace=True)
    return findings


def _check_same(path: Path, text: str) -> None:
    """Once a folder has results, only the same study may be run in it again."""
    if path.with_name(RESULTS_FILE).exists() and path.exists() and read_text(path) != text:
        raise UsageError(
            f"{path.parent} holds the results of another study, or of other options or code.\n"
            f"Choose another --out. Or move {RESULTS_FILE} and report.html away, and finished experiments are reused."
        )


def _seeds(study_seed: int, count: int) -> list[int]:
    """The seeds of a study's experiments. No two values of --seed share one."""
    return list(range(100 * study_seed, 100 * study_seed + count))


def _use_software_rendering() -> None:
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        if not find_library("OSMesa"):
            raise UsageError(
                "this study renders in software, and OSMesa is missing.\nOn Debian: apt install libosmesa6"
            )
        os.environ["MUJOCO_GL"] = "osmesa"


def _tasks(names: Sequence[str]) -> list[str]:
    chosen = [task for name in names for task in (DEVELOPMENT if name == "development" else [name])]
    if unknown := [task for task in chosen if task not in TASKS]:
        raise UsageError(f"the lab has no task called {unknown[0]}.\nIts tasks are: {', '.join(TASKS)}.")
    return list(dict.fromkeys(chosen))


def _find_recordings(data: str | Path) -> dict[str, Path]:
    from demosmith.lab.people.recordings import find_datasets  # MuJoCo

    return find_datasets(Path(data).expanduser().resolve())


def _python(given: str | Path) -> Path:
    """Not resolved, since a virtual environment's Python is a link out of it."""
    if not (found := shutil.which(Path(given).expanduser())):
        raise UsageError(f"--robosuite {given} is no program.\nGive the Python of an environment with robosuite 1.4.1.")
    return Path(found).absolute()


def _check_pusht(dataset: str | Path) -> Path:
    corpus = open_corpus(dataset)
    if (len(corpus.action.names), len(corpus.state.names), len(corpus.lengths)) != (2, 5, 206):
        raise DatasetError(
            f"{dataset} is not the 206 Push-T demonstrations with the block's pose.\n"
            "It needs the pusher's x and y as observation.state, and the block's x, y and angle as "
            "observation.environment_state."
        )
    return corpus.root
