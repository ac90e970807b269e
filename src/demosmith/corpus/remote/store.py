"""The one place that talks to a remote store, with the libraries' own logins and retries."""

import errno
import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from demosmith.corpus.places import is_hidden
from demosmith.corpus.remote.cache import cached
from demosmith.errors import DemosmithError, RemoteError, UsageError, missing_extra

# What a store reports of a file that changes when the file does.
_STAMPS = ("ETag", "etag", "blob_id", "md5Hash", "generation", "mtime", "LastModified", "created")
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Store:
    """The files under a `url`, as they were listed when it was opened. Workers share that listing."""

    def __init__(self, url: str, opening: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._opening = opening or uuid.uuid4().hex

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.url, self._opening)

    @cached_property
    def files(self) -> Mapping[str, Sequence[Any]]:
        """Each file's name → its size and its stamp. If the `url` is itself a file, its name is ''."""
        with cached(
            ("listing", self.url, self._opening), lambda path: path.write_text(json.dumps(self._list()))
        ) as file:
            return dict(json.load(file))

    @cached_property
    def folders(self) -> Mapping[str, set[str]]:
        """Each folder's name → what is directly in it."""
        folders: dict[str, set[str]] = {}
        for name in self.files:
            while name and name not in folders.setdefault(name.rpartition("/")[0], set()):
                folders[name.rpartition("/")[0]].add(name)
                name = name.rpartition("/")[0]
        return folders

    def key(self, name: str) -> tuple[object, ...]:
        if name not in self.files:
            raise FileNotFoundError(name)
        return self.url, name, *self.files[name]

    def open(self, name: str) -> BinaryIO:
        """The whole file, from the cache."""
        return cached(self.key(name), lambda path: self._download(name, path))

    def ranges(self, name: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        with self._talking():
            if self._system.async_impl:
                starts, stops = map(list, zip(*spans, strict=True))
                parts = self._system.cat_ranges([self._path(name)] * len(spans), starts, stops, on_error="raise")
            else:  # their `cat_ranges` reads megabytes ahead of each range
                with self._system.open(self._path(name), cache_type="none") as file:
                    parts = [file.read(stop - file.seek(start)) for start, stop in spans]
            if list(map(len, parts)) != [stop - start for start, stop in spans]:
                raise ConnectionError("the answer was cut short")
        return list(parts)

    def _download(self, name: str, target: Path) -> None:
        with self._talking():
            self._system.get_file(self._path(name), str(target))
            if target.stat().st_size != self.files[name][0]:
                raise ConnectionError("the file was cut short, or has changed")

    def _list(self) -> dict[str, tuple[int, str]]:
        with self._talking():
            found = self._system.find(root := self._path(""), detail=True)
            found = {path: own or self._system.info(path) for path, own in found.items()}  # a single file comes bare
        files = {
            path.removeprefix(root).lstrip("/"): (
                own["size"],
                str(next((own[key] for key in _STAMPS if own.get(key)), "")),
            )
            for path, own in found.items()
            if own["type"] == "file" and not path.endswith("/")
        }
        # A store's names are arbitrary text, and those that are carried into an export must stay inside it.
        return {
            name: own
            for name, own in files.items()
            if not (re.search(r"//|\\", name) or any(map(is_hidden, name.split("/"))))
        }

    def _path(self, name: str) -> str:
        return f"{self._system._strip_protocol(self.url)}/{name}".rstrip("/")

    @cached_property
    def _system(self) -> Any:
        import fsspec

        protocol = self.url.partition("://")[0]
        try:
            return fsspec.filesystem(
                protocol,
                skip_instance_cache=True,
                **fsspec.get_filesystem_class(protocol)._get_kwargs_from_urls(self.url),
            )
        except ImportError as error:
            if protocol == "s3":
                raise missing_extra(self.url, "s3", "s3fs") from error
            raise UsageError(f"{self.url} needs a package that is not installed.\n{error}.") from error
        except ValueError as error:
            raise UsageError(
                f"fsspec knows no protocol {protocol}.\nGive a folder, a Hub id, or a URL such as s3://."
            ) from error

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except DemosmithError:
            raise
        except Exception as error:  # each store's client has errors of its own
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise
            # The client's own text may hold a signed address, so none of it is passed on.
            raise explained(self.url, error) from None


def explained(url: str, error: BaseException) -> RemoteError:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    kinds = {type(own).__name__ for own in causes}
    statuses = {getattr(getattr(own, "response", None), "status_code", None) for own in causes}
    login = "Log in with `hf auth login`" if url.startswith("hf://") else "Check the credentials that its own tools use"
    for found, problem, remedy in (
        ("GatedRepoError" in kinds, "is gated", f"Ask for access on its page. {login}."),
        ("RevisionNotFoundError" in kinds, "has no such revision", "Give a branch, a tag or a commit after the @."),
        (
            429 in statuses or "SlowDown" in str(error),
            "is refusing so many requests",
            "Wait, and run the same command to continue, with fewer --workers.",
        ),
        (
            kinds & {"RepositoryNotFoundError", "FileNotFoundError"},
            "does not exist, or is private",
            f"Check its name. {login}.",
        ),
        (kinds & {"PermissionError", "NoCredentialsError"} or statuses & {401, 403}, "refuses access", f"{login}."),
    ):
        if found:
            return RemoteError(f"{url} {problem}.\n{remedy}")
    return RemoteError(
        f"{url} cannot be reached ({type(error).__name__}).\nRun the same command to continue when it can."
    )
