"""Servers on loopback: as much of the Hugging Face Hub as its client asks for, and a line that can be cut."""

import base64
import hashlib
import json
import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT, TOKEN = "c0ffee" * 6 + "c0ff", "hf_notARealToken"
NEWER = "beef" * 10  # the main branch, if there are tags
_REFUSALS = {"gated": (403, "GatedRepo"), "busy": (429, ""), "missing": (404, "RepoNotFound")}


@contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


def hub(root):
    """It holds `root` as lab/cups, for those with the token. `sent` lists each file that was read, and the bytes."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hub)
    server.root, server.sent, server.tags = root, [], ["v3.0"]
    return serving(server)


class _Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        name, verb, revision, inner = re.fullmatch(
            r"(?:/api)?/datasets/lab/([^/]+)(?:/(revision|tree|resolve|paths-info)/([^/]+)/?(.*))?", address.path
        ).groups()
        path = self.server.root / unquote(inner or "")
        if name != "cups" or self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, code = _REFUSALS.get(name, (401, "RepoNotFound"))
            return self._send(status, b"{}", {"X-Error-Code": code})
        if revision not in (None, "main", *self.server.tags, COMMIT, NEWER):
            return self._send(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        if verb == "resolve":
            return self._send_file(path)
        if verb == "tree" and not path.is_dir():
            return self._send(404, b"{}", {"X-Error-Code": "EntryNotFound"})
        if verb == "tree":
            recursive = parse_qs(address.query.lower()).get("recursive") == ["true"]
            answer = list(map(self._entry, sorted(path.rglob("*") if recursive else path.iterdir())))
        elif verb == "paths-info":
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            answer = [self._entry(self.server.root / name) for name in asked]
        else:
            answer = {"id": "lab/cups", "sha": NEWER if self.server.tags and revision in (None, "main") else COMMIT}
        return self._send(200, json.dumps(answer).encode())

    do_POST = do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass

    def _entry(self, path):
        content = path.read_bytes() if path.is_file() else b""
        kind, name = "file" if path.is_file() else "directory", path.relative_to(self.server.root).as_posix()
        return {"type": kind, "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}

    def _send_file(self, path):
        content, span = path.read_bytes(), re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        part = content[int(span[1]) : int(span[2] or len(content)) + 1] if span else content
        self.server.sent.append((path.relative_to(self.server.root).as_posix(), len(part)))
        return self._send(206 if span else 200, part)

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))


def line_to(port):
    """It passes bytes on to a local `port` and counts those that come back. Once none is `left`, it drops everyone."""
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Line)
    server.port, server.left, server.passed = port, float("inf"), 0
    return serving(server)


class _Line(socketserver.BaseRequestHandler):
    def handle(self):
        line = self.server
        with socket.create_connection(("127.0.0.1", line.port)) as far, suppress(OSError):
            while line.left > 0:
                near_first = select.select([self.request, far], [], [])[0][0] is self.request
                if not (chunk := (self.request if near_first else far).recv(2048)):
                    return
                if not near_first:
                    line.left, line.passed = line.left - len(chunk), line.passed + len(chunk)
                (far if near_first else self.request).sendall(chunk)


def writable_hub():
    """`repos` maps each id to its settings, `files` and `tags`. It takes the large files by Git LFS."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _WritableHub)
    server.repos, server.blobs, server.refuses_commits = {}, {}, False
    return serving(server)


class _WritableHub(_Hub):
    def do_GET(self):
        path, server = urlsplit(self.path).path, self.server
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        home = f"http://127.0.0.1:{server.server_port}"
        if path.startswith("/blobs/"):
            server.blobs[path.removeprefix("/blobs/")] = body
            return self._answer({})
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self._send(401, b"{}")
        if path in ("/api/whoami-v2", "/api/validate-yaml"):
            return self._answer({"name": "lab"})
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization'] or 'lab'}/{asked['name']}"
            private = asked.get("private") or asked.get("visibility") == "private"
            server.repos.setdefault(name, {"private": bool(private), "files": {}, "tags": []})
            return self._answer({"url": f"{home}/datasets/{name}"})
        name, verb = re.match(r"(?:/api)?/datasets/([^/]+/[^/.]+)(?:\.git)?/?([^/]*)", path).groups()
        if not (repo := server.repos.get(name)):
            return self._send(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if verb == "preupload":
            files = [file["path"] for file in json.loads(body)["files"]]
            modes = {file: "lfs" if file.endswith((".mp4", ".parquet")) else "regular" for file in files}
            return self._answer({"files": [{"path": f, "uploadMode": modes[f], "shouldIgnore": False} for f in files]})
        if verb == "info":
            blobs = json.loads(body)["objects"]
            uploads = [blob | {"actions": {"upload": {"href": f"{home}/blobs/{blob['oid']}"}}} for blob in blobs]
            return self._answer({"transfer": "basic", "objects": uploads})
        if verb == "commit":
            return self._commit(repo, body, f"{home}/datasets/{name}/commit/{COMMIT}")
        if verb == "tag":
            repo["tags"].append(json.loads(body)["tag"])
        if verb == "settings":
            repo |= json.loads(body)
        siblings = [
            {"rfilename": f, "size": len(data)} for f, data in ({".gitattributes": b""} | repo["files"]).items()
        ]
        return self._answer({"id": name, "sha": COMMIT, "private": repo["private"], "siblings": siblings})

    do_POST = do_PUT = do_GET  # noqa: N815

    def _commit(self, repo, body, url):
        if self.server.refuses_commits:
            return self._send(403, b"{}")
        for line in map(json.loads, body.splitlines()[1:]):
            file = line["value"]
            content = self.server.blobs[file["oid"]] if line["key"] == "lfsFile" else base64.b64decode(file["content"])
            repo["files"][file["path"]] = content
        return self._answer({"commitUrl": url, "commitOid": COMMIT})

    def _answer(self, content):
        return self._send(200, json.dumps(content).encode())
