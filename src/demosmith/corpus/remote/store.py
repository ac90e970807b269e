"""The one place that talks to a remote store, with the libraries' own logins and retries."""

import errno
import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import fsspec

from demosmith.corpus.reading import is_hidden
from demosmith.corpus.remote.cache import cached
from demosmith.errors import DemosmithError, RemoteError, UsageError, missing_extra

# Fields of a listing that change when the file does.
_STAMPS = ("ETag", "etag", "blob_id", "md5Hash", "generation", "mtime", "LastModified", "created")
_FORMAT_TAGS = ("v3.0", "v2.1", "v2.0")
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
        key = ("listing", self.url, self._opening)
        with cached(key, lambda entry: entry.write_text(json.dumps(self._list()))) as file:
            return dict(json.load(file))

    @cached_property
    def folders(self) -> Mapping[str, set[str]]:
        """Each folder's name → the files and folders directly in it."""
        folders: dict[str, set[str]] = {}
        for name in self.files:
            while name and name not in folders.setdefault(parent := name.rpartition("/")[0], set()):
                folders[parent].add(name)
                name = parent
        return folders

    def key(self, name: str) -> tuple[object, ...]:
        if name not in self.files:
            raise FileNotFoundError(name)
        return self.url, name, *self.files[name]

    def open(self, name: str) -> BinaryIO:
        """The whole file, from the cache."""
        return cached(self.key(name), lambda path: self._download(name, path))

    def ranges(self, name: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        with self._explaining_errors():
            if self._filesystem.async_impl:
                starts, stops = map(list, zip(*spans, strict=True))
                parts = self._filesystem.cat_ranges([self._path(name)] * len(spans), starts, stops, on_error="raise")
            else:  # their `cat_ranges` reads megabytes ahead of each range
                with self._filesystem.open(self._path(name), cache_type="none") as file:
                    parts = [file.read(stop - file.seek(start)) for start, stop in spans]
            if list(map(len, parts)) != [stop - start for start, stop in spans]:
                raise ConnectionError("the answer was cut short")
        return list(parts)

    def _download(self, name: str, target: Path) -> None:
        with self._explaining_errors():
            self._filesystem.get_file(self._path(name), str(target))
            if target.stat().st_size != self.files[name][0]:
                raise ConnectionError("the file was cut short, or has changed")

    def _list(self) -> dict[str, tuple[int, str]]:
        files = {}
        with self._explaining_errors():
            root = self._path("")
            # Older clients of the Hub would also ask for each file's last commit, 50 files a page.
            brief = {"expand_info": False} if self.url.startswith("hf://") else {}
            for path, details in self._filesystem.find(root, detail=True, **brief).items():
                details = details or self._filesystem.info(path)  # a single file is listed without details
                name = path.removeprefix(root).lstrip("/")
                # A store's names are arbitrary text, and those that are carried into an export must stay inside it.
                ignored = re.search(r"//|\\", name) or any(map(is_hidden, name.split("/")))
                if details["type"] == "file" and not path.endswith("/") and not ignored:
                    stamp = next(filter(None, map(details.get, _STAMPS)), "")
                    files[name] = (details["size"], str(stamp))
        return files

    def _path(self, name: str) -> str:
        return f"{self._filesystem._strip_protocol(self.url)}/{name}".rstrip("/")

    @cached_property
    def _filesystem(self) -> Any:
        protocol = self.url.partition("://")[0]
        try:
            options = fsspec.get_filesystem_class(protocol)._get_kwargs_from_urls(self.url)
            return fsspec.filesystem(protocol, skip_instance_cache=True, **options)
        except ImportError as error:
            if protocol == "s3":
                raise missing_extra(self.url, "s3", "s3fs") from error
            raise UsageError(f"{self.url} needs a package that is not installed.\n{error}.") from error
        except ValueError as error:
            remedy = "Give a folder, a Hub id, or a URL such as s3://."
            raise UsageError(f"fsspec knows no protocol {protocol}.\n{remedy}") from error

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except DemosmithError:
            raise
        except Exception as error:  # each store's client has errors of its own
            if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
                raise
            # The client's own text may hold a signed address, so none of it is passed on.
            raise explain_error(self.url, error) from None


def pinned_url(name: str, revision: str | None) -> str:
    """A Hub dataset's URL at one commit, so that a push changes neither a running job nor a plan's source.

    With no `revision`, it is the commit that lerobot loads: the newest format's tag, or else the main branch.
    """
    from huggingface_hub import HfApi  # huggingface_hub is slow to import, and other stores do not need it
    from huggingface_hub.errors import RevisionNotFoundError

    url = f"hf://datasets/{name}"
    try:
        for tag in () if revision else _FORMAT_TAGS:
            with suppress(RevisionNotFoundError):
                return f"{url}@{HfApi().dataset_info(name, revision=tag).sha}"
        return f"{url}@{HfApi().dataset_info(name, revision=revision and unquote(revision)).sha}"
    except Exception as error:  # the Hub's client lets through the errors of whichever HTTP library it uses
        problem = explain_error(f"{url}@{quote(revision, safe='%')}" if revision else url, error)
        raise RemoteError(f"{name} is no local folder, and {problem}") from None


def explain_error(url: str, error: BaseException) -> RemoteError:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    kinds = {type(cause).__name__ for cause in causes}
    statuses = {getattr(getattr(cause, "response", None), "status_code", None) for cause in causes}
    login = "Log in with `hf auth login`" if url.startswith("hf://") else "Check the credentials that its own tools use"
    rerun = "the same command to continue"
    if "GatedRepoError" in kinds:
        return RemoteError(f"{url} is gated.\nAsk for access on its page. {login}.")
    if "RevisionNotFoundError" in kinds:
        return RemoteError(f"{url} has no such revision.\nGive a branch, a tag or a commit after the @.")
    if 429 in statuses or "SlowDown" in str(error):
        return RemoteError(f"{url} is refusing so many requests.\nWait, and run {rerun}, with fewer --workers.")
    if kinds & {"RepositoryNotFoundError", "FileNotFoundError"}:
        return RemoteError(f"{url} does not exist, or is private.\nCheck its name. {login}.")
    if kinds & {"PermissionError", "NoCredentialsError"} or statuses & {401, 403}:
        return RemoteError(f"{url} refuses access.\n{login}.")
    return RemoteError(f"{url} cannot be reached ({type(error).__name__}).\nRun {rerun} when it can.")
