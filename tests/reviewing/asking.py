"""A client that sends its path and headers as they are given."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit


def ask(server, path, body=None, **headers):
    """A `path` that begins with a slash goes without the key."""
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
        path = path if path.startswith("/") else urlsplit(server.url).path + path
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


def get(server, path):
    status, content = ask(server, path)
    assert status == 200, content
    return json.loads(content)


def change(episode, before=None, **after):
    return {"changes": [{"episode": episode, "before": before or {}, "after": after}]}


def audited(server):
    while not (status := get(server, "status")["audit"])["finished"]:
        assert not status["failure"]
        time.sleep(0.05)
    return get(server, "audit")
