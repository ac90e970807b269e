"""Let in only the owner's browser. Any page that it has open, and any user of the machine, can reach loopback."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOSTS = "127.0.0.1", "localhost", "[::1]"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """Every address begins with the `key`. It is no cookie, since those go to every port of a host.

    Other users can read the command line that opens the browser, so that has a `ticket` which works once.
    """

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app = app
        self._key = key
        self.ticket = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._answer(scope) or self._app)(scope, receive, with_headers)

    def _answer(self, scope: Scope) -> Response | None:
        """None for a request that may go on."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Any port will do, as SSH may forward another. Another name is a site that had its name point here.
        if host.rstrip("0123456789").removesuffix(":") not in _HOSTS and host not in _HOSTS:
            return PlainTextResponse("This server answers only as localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This server answers only its own page.", 403)
        first = scope["path"].lstrip("/").partition("/")[0].encode()
        if secrets.compare_digest(first, self._key.encode()):
            return None
        if secrets.compare_digest(first, self.ticket.encode()):
            self.ticket = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self._key}/")
        return PlainTextResponse("Use the whole address that `demosmith review` printed.", 403)
