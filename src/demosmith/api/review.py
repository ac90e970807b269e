"""`review`."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from demosmith.auditing.remedies import EXPORT, Commands, Remedy, Step
from demosmith.corpus import Columns, Place, Places, open_at_rate
from demosmith.motion.channels.file import read_channels_file
from demosmith.retiming.plan import load_plan
from demosmith.reviewing.app import ReviewApp
from demosmith.reviewing.findings import BackgroundAudit
from demosmith.reviewing.server import ReviewServer
from demosmith.reviewing.store import EditsStore
from demosmith.running.progress import Progress

if TYPE_CHECKING:
    from demosmith.auditing.result import AuditResult


def review(
    dataset: Places,
    *,
    plan: Place | None = None,
    edits: Place | None = None,
    port: int = 0,
    browser: bool = True,
    fps: float | None = None,
    channels: str | Path | None = None,
    workers: int | None = None,
) -> ReviewServer:
    """Start the app for watching, excluding, trimming and rewording episodes, and return at once.

    Decisions go to the file `edits`, by default NAME.edits.yaml in the working folder. With a `plan`, each episode is
    shown before and after. The server has its `url`, and stops on `close()`.
    """
    loaded = load_plan(plan, dataset) if plan else None
    rate = fps or (loaded.fps if loaded else None)
    columns = (
        Columns(loaded.corpus.action.columns, loaded.corpus.state.columns)
        if loaded
        else read_channels_file(channels).columns
    )
    corpus = open_at_rate(dataset, columns, rate, lenient=True)
    path = Path(edits or f"{Commands.for_corpus(corpus, rate, channels).stem}.edits.yaml").expanduser().absolute()
    commands = Commands.for_corpus(corpus, rate, channels, path)
    offered = [("Export", commands.of(EXPORT, ())), ("Or retime", commands.of(Remedy("", Step.DEBIAS), ()))]
    places = [part.place for part in corpus.parts]

    def audited(progress: Progress) -> "AuditResult":
        from demosmith.api.audit import audit  # the list need not wait for the checks to load

        return cast("AuditResult", audit(places, fps=rate, channels=channels, workers=workers, progress=progress))

    server = ReviewServer(ReviewApp(corpus, EditsStore(path, corpus), loaded, BackgroundAudit(audited), offered), port)
    if browser:
        server.open_browser()
    return server
