"""`export`."""

from collections.abc import Sequence
from pathlib import Path

from demosmith.corpus.places import Place, as_list
from demosmith.corpus.selection import Selection
from demosmith.exporting.pipeline import run_export
from demosmith.exporting.request import ExportRequest
from demosmith.exporting.result import ExportResult
from demosmith.running.job import Workers
from demosmith.running.progress import Progress, silent


def export(
    dataset: Place | Sequence[Place],
    out: Place,
    *,
    plan: Place | Sequence[Place] | None = None,
    format: str = "v3.0",
    fps: float | None = None,
    cameras: Sequence[str] | None = None,
    include: str | Sequence[str] = (),
    channels: Place | None = None,
    subset: Place | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> ExportResult:
    """Write `dataset`, or several merged, as a LeRobot dataset in the new folder `out`.

    A `plan` retimes the episodes; several sources take one for all, or one each. `cameras=[]` keeps none. When
    sources are merged, their episodes are chosen by the numbers that they would have if all were kept.
    `include` has the glob patterns of further files to carry over, from the dataset's folder.
    """
    request = ExportRequest(
        datasets=as_list(dataset),
        out=Path(out).expanduser().absolute(),
        plans=[] if plan is None else as_list(plan),
        format=format,
        fps=fps,
        cameras=[cameras] if isinstance(cameras, str) else cameras,
        include=[include] if isinstance(include, str) else list(include),
        channels=channels,
        subset=subset,
        episodes=episodes,
        exclude=exclude,
    )
    return run_export(request, Workers(workers, cluster), progress)
