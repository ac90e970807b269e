"""The page's requests. None names a file: episodes and cameras go by their numbers."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from demosmith.corpus import Corpus
from demosmith.corpus.episode_lists import parse_episodes
from demosmith.corpus.selection import known_numbers
from demosmith.errors import DemosmithError, UsageError
from demosmith.retiming.plan import Plan
from demosmith.reviewing import episodes
from demosmith.reviewing.findings import BackgroundAudit
from demosmith.reviewing.media import Media, thumbnail
from demosmith.reviewing.retimed import Retimed, retimed
from demosmith.reviewing.store import Changes, ConflictError, EditsStore

MAX_BODY = 20_000_000
CODECS = {"h264", "av1", "vp9"}


class Json(JSONResponse):
    """In ASCII, since a dataset's text may hold what UTF-8 cannot."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


@dataclass(frozen=True)
class ReviewApp:
    """`commands` are what the page offers for using the edits: a label and a command each."""

    corpus: Corpus
    store: EditsStore
    plan: Plan | None
    audit: BackgroundAudit
    commands: Sequence[tuple[str, str]]
    media: Media = field(default_factory=Media)

    def under(self, key: str) -> Starlette:
        routes = [
            Route("/list", self.listing),
            Route("/status", self.status),
            Route("/audit", lambda _: Json(self.audit.overview)),
            Route("/edits", self.edit, methods=["POST"]),
            Route("/episodes/{number:int}", self.episode),
            Route("/episodes/{number:int}/peers", self.peers),
            Route("/episodes/{number:int}/cameras/{camera:int}.mp4", self.video),
            Route("/episodes/{number:int}/cameras/{camera:int}.jpg", self.picture),
            Route("/group", self.group),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ]
        return Starlette(routes=[Mount(f"/{key}", routes=routes)], exception_handlers={DemosmithError: _refusal})

    def listing(self, _: Request) -> Response:
        about = {"file": str(self.store.path), "commands": self.commands, "planned": self.plan is not None}
        return Json(episodes.listing(self.corpus) | about | {"edits": self.store.snapshot()})

    def status(self, request: Request) -> Response:
        self.audit.start()  # only now, so that it does not hold up the list
        return Json({"audit": self.audit.status(), "edits": self.store.snapshot(request.query_params.get("known", ""))})

    async def edit(self, request: Request) -> Response:
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_BODY:
            raise HTTPException(413)
        try:
            changes = Changes.model_validate_json(await request.body()).changes
        except ValidationError as error:
            raise UsageError(f"that change cannot be saved: {error.errors()[0]['msg']}.") from error
        await run_in_threadpool(self.store.apply, changes)
        return Json(await run_in_threadpool(self.store.snapshot))

    def episode(self, request: Request) -> Response:
        """One that cannot be read still has its findings, so that it can be judged."""
        number = self._number(request)
        described = self.audit.of_episode(number) | {"panels": self._panels()}
        features = self.corpus.locate(number)[0].meta.features
        described["cameras"] = [at for at, name in enumerate(episodes.cameras_of(self.corpus)) if name in features]
        try:
            episode = self.corpus.episode(number)
            described["before"] = episodes.signals(episode.actions, episode.states)
            described["after"] = self.plan and self._retimed(number).description
        except DemosmithError as error:
            described["problem"] = str(error)
        return Json(described)

    def peers(self, request: Request) -> Response:
        meta = self.corpus.meta
        codes = meta.episode_tasks.codes
        alike = meta.episodes.indices[codes == codes[meta.episodes.row_of(self._number(request))]]
        return Json(episodes.peers(self.corpus, alike))

    def video(self, request: Request) -> Response:
        playable = CODECS.intersection(request.query_params.get("codecs", "h264").split(","))
        frames = self._retimed(self._number(request)).shown if "retimed" in request.query_params else None
        return FileResponse(self.media.video(*self._camera(request), playable, frames), media_type="video/mp4")

    def picture(self, request: Request) -> Response:
        frame = 0 if "first" in request.query_params else self.corpus.lengths[self._number(request)] // 2
        return Response(
            thumbnail(*self._camera(request), frame), 200, {"Cache-Control": "private, max-age=3600"}, "image/jpeg"
        )

    def group(self, request: Request) -> Response:
        listed = (number for numbers in parse_episodes(request.query_params.get("episodes", "")) for number in numbers)
        if not (numbers := sorted(known_numbers(listed, frozenset(self.corpus.lengths)))):
            raise UsageError("a group is empty.\nWrite its episodes like 0,3,10-12.")
        return Json(episodes.group_summary(self.corpus, numbers) | {"panels": self._panels()})

    def _panels(self) -> list[dict[str, Any]]:
        return episodes.panels(self.corpus, self.audit.result.channels if self.audit.result else None)

    def _number(self, request: Request) -> int:
        if (number := request.path_params["number"]) not in self.corpus.lengths:
            raise HTTPException(404)
        return int(number)

    def _camera(self, request: Request) -> tuple[Corpus, int, str]:
        dataset, index = self.corpus.locate(self._number(request))
        cameras, at = episodes.cameras_of(self.corpus), request.path_params["camera"]
        if at >= len(cameras) or cameras[at] not in dataset.meta.features:
            raise HTTPException(404)
        return dataset, index, cameras[at]

    def _retimed(self, number: int) -> Retimed:
        if not self.plan or number in self.plan.left_out:
            raise UsageError("the plan leaves this episode out.")
        return self._last_retimed(self.plan, number)

    @cached_property
    def _last_retimed(self) -> Callable[[Plan, int], Retimed]:
        """The page asks for an episode once, and again for each camera."""
        return lru_cache(4)(retimed)


def _refusal(_: Request, error: Exception) -> Response:
    return Json({"error": str(error)}, 409 if isinstance(error, ConflictError) else 422)
