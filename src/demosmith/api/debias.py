"""`debias` and `demo`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from demosmith.corpus import open_at_rate
from demosmith.corpus.channels.file import channels_yaml, read_channels_file
from demosmith.corpus.selection import select_episodes
from demosmith.pace.pipeline import make_plan
from demosmith.pace.plan_format import CHANNELS_FILE, REPORT_FILE
from demosmith.pace.result import DebiasResult
from demosmith.pace.settings import Settings
from demosmith.progress import Progress, silent
from demosmith.report.debias import debias_page
from demosmith.simulated import write_simulated_recording
from demosmith.storage import check_output, staged_folder


def debias(
    dataset: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    fps: float | None = None,
    channels: str | Path | None = None,
    subset: str | Path | None = None,
    episodes: Iterable[int] | None = None,
    exclude: Iterable[int] = (),
    progress: Progress = silent,
    **options: Any,
) -> DebiasResult:
    """Write a plan that removes the speed bias from `dataset`, with its report, to the new folder `out`.

    Several datasets share one plan. `fps` is for formats that store none. `channels` and `subset` are files.
    `options` are the fields of `demosmith.pace.settings.Settings`,
    such as `method="paper"`, `chunk=50` or `encoder="none"`.
    """
    settings, out = Settings(**options), Path(out).expanduser().absolute()
    stated = read_channels_file(channels)
    corpus = open_at_rate(dataset, stated.columns, fps)
    check_output(out, [part.root for part in corpus.parts])
    chosen = select_episodes(corpus.lengths, subset, episodes, exclude)
    files, result = make_plan(corpus, chosen, stated, settings, out, progress)
    with staged_folder(out) as folder:
        (folder / CHANNELS_FILE).write_text(channels_yaml(result.channels), encoding="utf-8")
        (folder / REPORT_FILE).write_text(debias_page(result), encoding="utf-8")
        files.write(folder)
    return result


def demo(out: str | Path, *, seed: int = 0, progress: Progress = silent) -> DebiasResult:
    """Write a small simulated recording to `out/simulated`, and debias it into `out/plan`. Downloads nothing."""
    out = Path(out).expanduser().absolute()
    Settings(seed=seed)
    check_output(out)
    with staged_folder(out / "simulated") as folder:
        write_simulated_recording(folder, seed, progress)
    return debias(out / "simulated", out / "plan", encoder="none", seed=seed, progress=progress)
