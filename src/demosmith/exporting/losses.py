"""Export what a crashed recorder left, but do not take a partial download for a crash."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from demosmith.corpus import choose_cameras, open_corpus
from demosmith.corpus.base import Corpus
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.lerobot.unlisted import unlisted_tables
from demosmith.corpus.places import Place, as_remote, hub_snapshots
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, counted, some_of
from demosmith.exporting.numbering import Numbering

_DOWNLOAD_CACHE = ".cache/huggingface/download"


def open_source(place: Place, columns: Columns, fps: float | None, cameras: Sequence[str] | None) -> Corpus:
    """Leniently, unless files are missing that no crash explains. Then an episode that needs one is an error."""
    corpus = open_corpus(place, columns, fps, lenient=True)
    meta = corpus.meta
    if not isinstance(meta, Metadata):
        return corpus
    names = camera_names(corpus, cameras)
    lost = corpus.lost_with(names)
    if not lost:
        return corpus
    if not (meta.damage or meta.repairs.lost) and any(_lacks_files(corpus, index, names) for index in lost):
        return open_corpus(corpus.root, columns, fps)
    if _is_downloading(corpus):
        raise DatasetError(
            f"the download of {corpus.root} did not finish, and {counted(len(lost), 'episode')} cannot be read.\n"
            "Run the download again to finish it."
        )
    return corpus


def camera_names(corpus: Corpus, cameras: Sequence[str] | None) -> list[str]:
    return [camera.name for camera in choose_cameras(corpus, cameras)]


def loss_notes(numbering: Numbering, lost: Mapping[int, str]) -> Iterator[str]:
    """An episode whose line is lost too has no number in a merge."""
    corpus = numbering.corpus
    by_cause = defaultdict(list)
    for index, cause in lost.items():
        by_cause[cause, index in corpus.lengths].append(index)
    for (cause, is_listed), indices in by_cause.items():
        numbers = some_of(map(numbering.number, indices) if is_listed else indices, 50)
        own = "" if is_listed or numbering.first is None else ", by this source's own numbers"
        yield numbering.note(f"Episodes that are lost, and left out{own}: {numbers}. The cause: {cause}")
    total = corpus.meta.info.get("total_episodes")
    if isinstance(total, int) and total > (known := len(lost.keys() | corpus.lengths.keys())):
        yield numbering.note(f"info.json counts {total:,} episodes, but the dataset lists only {known:,}.")


def unlisted_notes(numbering: Numbering) -> Iterator[str]:
    """Such episodes are not brought back unasked, since their owner may have deleted them."""
    corpus = numbering.corpus
    tables = unlisted_tables(corpus) if isinstance(corpus, LeRobotCorpus) else {}
    names = {path: path.relative_to(corpus.root).as_posix() for path in tables}
    if episodes := sorted({index for own in tables.values() for index in own}):
        holders = some_of(names[path] for path, own in tables.items() if own)
        note = (
            f"Episodes that have rows but no line in meta/, and are left out: {some_of(episodes, 50)} (in {holders})."
        )
        if episodes[-1] > max(corpus.lengths):
            note += (
                " If a crash left the last ones unlisted, set total_episodes in meta/info.json to "
                f"{episodes[-1] + 1}. The export then rebuilds them."
            )
        yield numbering.note(note)
    if unread := [names[path] for path, own in tables.items() if not own]:
        yield numbering.note(
            f"Tables that meta/ does not list and that cannot be read are left out: {some_of(unread)}."
        )


def _lacks_files(corpus: Corpus, index: int, cameras: Sequence[str]) -> bool:
    """A recorder creates an episode's table before it lists the episode, but may encode its videos later."""
    videos = [corpus.video_file(index, camera) for camera in cameras] if is_download(corpus) else []
    return any(path and not path.exists() for path in (corpus.file(index), *videos))


def is_download(corpus: Corpus) -> bool:
    return not as_remote(corpus.root) and bool(hub_snapshots(corpus.root) or (corpus.root / _DOWNLOAD_CACHE).is_dir())


def _is_downloading(corpus: Corpus) -> bool:
    folders = [corpus.root / _DOWNLOAD_CACHE, *(own.parent.parent / "blobs" for own in hub_snapshots(corpus.root))]
    return is_download(corpus) and any(any(folder.rglob("*.incomplete")) for folder in folders)
