"""`export`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from demosmith.api.arguments import refuse_unused
from demosmith.corpus.places import Place, as_list
from demosmith.corpus.selection import Listing, Selection
from demosmith.corpus.targets import find_target
from demosmith.exporting.pipeline import run_export
from demosmith.exporting.request import ExportRequest, picture_format
from demosmith.exporting.reshaping import Reshaping
from demosmith.exporting.result import ExportResult
from demosmith.running.job import Workers
from demosmith.running.progress import Progress, silent


def export(
    dataset: Place | Sequence[Place],
    out: Place,
    *,
    plan: Place | Sequence[Place] | None = None,
    trainer: str | None = None,
    format: str | None = None,
    fps: float | None = None,
    cameras: Sequence[str] | None = None,
    codec: str | None = None,
    resize: str | Sequence[int] | None = None,
    rename: Mapping[str, str] | Sequence[str] = (),
    drop: Sequence[str] = (),
    robot: str | None = None,
    relative: int | None = None,
    push: str | None = None,
    public: bool = False,
    include: str | Sequence[str] = (),
    channels: Place | None = None,
    subset: Listing | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    edits: Place | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> ExportResult:
    """Write `dataset`, or several merged, as a LeRobot dataset in the new folder `out`.

    A `plan` retimes the episodes; several sources take one for all, or one each. `cameras=[]` keeps none. When
    sources are merged, their episodes are chosen by the numbers that they would have if all were kept.
    `include` has the glob patterns of further files to carry over, from the dataset's folder.
    `trainer` is the command's `--for`. `resize` is a height and a width, and `push` an id on the Hub.
    `rename`, `drop` and `robot` apply to each source before a merge.
    """
    refuse_unused({"--public": public and push is None}, "without --push")
    target = find_target(trainer)
    request = ExportRequest(
        datasets=as_list(dataset),
        out=Path(out).expanduser().absolute(),
        plans=[] if plan is None else as_list(plan),
        format=format or (target.versions[0] if target else "v3.0"),
        fps=fps,
        cameras=[cameras] if isinstance(cameras, str) else cameras,
        include=[include] if isinstance(include, str) else list(include),
        channels=channels,
        subset=subset,
        episodes=episodes,
        exclude=exclude,
        target=target,
        pictures=picture_format(target.codec if target and codec is None else codec, resize),
        relative=relative,
        edits=edits,
        reshaping=Reshaping.parse(rename, drop),
        robot=robot,
    )
    if push is None:
        return run_export(request, Workers(workers, cluster), progress)
    from demosmith.exporting.publishing.hub import Upload  # huggingface_hub is slow to import

    upload = Upload(push, public)
    upload.check({})
    result = run_export(request, Workers(workers, cluster), progress)
    return replace(result, url=upload.send(result.out), public=public)


def push(folder: Place, repo_id: str, *, public: bool = False) -> str:
    """Upload an export as it is, or finish an upload that failed. Return the dataset's address."""
    from demosmith.exporting.publishing.hub import Upload  # as above

    return Upload(repo_id, public).send(Path(folder).expanduser())
