"""`debias` and `demo`."""

import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from demosmith.api.arguments import DEVICES_WITHOUT_GPU, refuse_unused
from demosmith.corpus import Place, Places, open_at_rate
from demosmith.corpus.edits_file import with_edits
from demosmith.corpus.files import listing
from demosmith.corpus.selection import Listing, Selection, select_episodes
from demosmith.corpus.shards import fingerprint
from demosmith.errors import UsageError
from demosmith.files.outputs import check_output, staged_folder
from demosmith.motion.channels.file import read_channels_file
from demosmith.pace.estimate import Estimate, estimate
from demosmith.pace.methods import load_method
from demosmith.pace.model_format import load_model
from demosmith.pace.pipeline import make_plan
from demosmith.pace.rate_model.cameras import usable_cameras
from demosmith.pace.request import Request
from demosmith.pace.result import DebiasResult
from demosmith.report.debias import debias_page
from demosmith.retiming.plan_format import REPORT_FILE
from demosmith.retiming.settings import Settings
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent
from demosmith.vision.choice import EncoderChoice


def debias(
    dataset: Places,
    out: str | Path,
    *,
    model: Place | None = None,
    fps: float | None = None,
    channels: str | Path | None = None,
    subset: Listing | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    edits: Place | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> DebiasResult:
    """Write a plan that removes the speed bias from `dataset`, with its report, to the new folder `out`.

    Several datasets share one plan. `model` is an earlier plan whose fitted model is to be applied. `fps` is for
    formats that store none. `channels`, `subset` and `edits` are files. `options` are the fields of
    `demosmith.retiming.settings.Settings`, such as `method="paper"`, `chunk=50` or `encoder="none"`.
    """
    request = _request(dataset, model, fps, channels, subset, episodes, exclude, edits, device, **options)
    out = Path(out).expanduser().absolute()
    check_output(out, [part.root for part in request.corpus.parts])

    def identity() -> object:
        files = [listing(Path(path).expanduser().resolve()) for path in (model, request.settings.encoder) if path]
        return "debias", fingerprint(request.corpus), request.episodes, request.stated, request.settings, device, files

    with Job(identity, Workers(workers, cluster), progress) as job, staged_folder(out) as folder:
        plan = make_plan(request, out, job)
        plan.check()
        (folder / REPORT_FILE).write_text(debias_page(plan.result), encoding="utf-8")
        plan.write(folder)
    return plan.result


def debias_estimate(
    dataset: Places, *, workers: int | None = None, cluster: str | None = None, **options: Any
) -> Estimate:
    """The time, download and disk that `debias` would take with these options. It reads a dozen episodes."""
    request = _request(dataset, **options)
    with Job(tuple, Workers(workers, cluster)) as whole, Job(uuid.uuid4, Workers(1)) as probe:
        return estimate(request, probe, whole.width)


def demo(out: str | Path, *, seed: int = 0, progress: Progress = silent) -> DebiasResult:
    """Write a small simulated recording to `out/simulated`, and debias it into `out/plan`. Downloads nothing."""
    from demosmith.lab.demo_recording import write_simulated_recording  # loads PyAV

    out = Path(out).expanduser().absolute()
    Settings(seed=seed)  # refuses a bad seed before anything is written
    check_output(out)
    with staged_folder(out / "simulated") as folder:
        write_simulated_recording(folder, seed, progress)
    return debias(out / "simulated", out / "plan", encoder="none", seed=seed, progress=progress)


def _request(
    dataset: Places,
    model: Place | None = None,
    fps: float | None = None,
    channels: str | Path | None = None,
    subset: Listing | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    edits: Place | None = None,
    device: str = "auto",
    **options: Any,
) -> Request:
    stated = read_channels_file(channels)
    saved = load_model(Path(model).expanduser()) if model else None
    settings = saved.robot.settings if saved else Settings(**options)
    if saved and (channels or replace(settings, **options) != settings):
        raise UsageError("--model brings its own channels and options.\nLeave the others out.")
    if not saved:
        _check_used(settings, device)
    elif not saved.cameras:
        refuse_unused({"--device": device not in DEVICES_WITHOUT_GPU}, "with a --model that looks at no picture")
    corpus = with_edits(open_at_rate(dataset, saved.robot.channels.columns if saved else stated.columns, fps), edits)
    if saved:
        saved.check_fits(corpus)
    chosen = select_episodes(corpus, subset, episodes, exclude)
    cameras = saved.cameras if saved else usable_cameras(corpus, settings)
    return Request(corpus, chosen, stated, settings, cameras, EncoderChoice(settings.encoder, device), saved)


def _check_used(settings: Settings, device: str) -> None:
    if settings.bounds != Settings.bounds and load_method(settings).whole_episode:
        raise UsageError("--bounds belongs to the paper's rule.\nAdd --method paper, or leave it out.")
    if not settings.uses_cameras:
        of_cameras = {
            "--cameras": settings.cameras,
            "--picture-every": settings.picture_every is not None,
            "--device": device not in DEVICES_WITHOUT_GPU,
            "--encoder": settings.encoder.lower() not in ("none", Settings.encoder),
        }
        refuse_unused(of_cameras, "with --encoder none or --inputs pose, which look at no picture")
