"""Serve the review app on loopback, from a thread of its own."""

import secrets
import socket
import threading
import webbrowser

import uvicorn

from demosmith.compat import Self
from demosmith.errors import UsageError
from demosmith.reviewing.app import ReviewApp
from demosmith.reviewing.guard import Guard

LOOPBACK = "127.0.0.1"
MAX_PORT = 65535


class ReviewServer:
    """It runs until it is closed. `url` has the key, and `edits` is the file that it writes."""

    def __init__(self, app: ReviewApp, port: int) -> None:
        if not 0 <= port <= MAX_PORT:
            raise UsageError(f"--port is {port}.\nGive one up to {MAX_PORT}, or leave it out.")
        try:
            listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise UsageError(
                f"port {port} is in use, or not allowed.\nChoose another --port, or leave it out."
            ) from error
        key = secrets.token_urlsafe(24)
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}/{key}/"
        self.edits = app.store.path
        self._audit = app.audit
        self._guard = Guard(app.under(key), key)
        config = uvicorn.Config(
            self._guard,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
            log_config=None,
            access_log=False,  # it would hold the key
            server_header=False,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        return str(self.edits)

    def __repr__(self) -> str:
        return f"ReviewServer({self.url!r})"

    def open_browser(self) -> None:
        """From a thread, since some browsers do not return until they are closed."""
        address = f"http://{LOOPBACK}:{self.port}/{self._guard.ticket}"
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._audit.stop()
        self._server.should_exit = True
        self._thread.join()
