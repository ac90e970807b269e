"""All that the export knows about how a LeRobot source is stored. Every function accepts any format."""

import re
from collections.abc import Callable, Iterator, Sequence

from demosmith.arrays import group_by
from demosmith.corpus import Columns, Corpus, choose_cameras, open_corpus
from demosmith.corpus.files import episode_files
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.lerobot.unlisted import unlisted_tables
from demosmith.corpus.places import Place, as_remote, hub_snapshots
from demosmith.errors import DatasetError, counted, some_of

_DOWNLOAD_CACHE = ".cache/huggingface/download"
_METADATA = r"meta/(info|stats|demosmith)\.json"
_V3_METADATA = r"meta/(tasks|episodes/[^/]+/[^/]+)\.parquet"
_V2_METADATA = r"meta/(tasks|episodes|episodes_stats)\.jsonl"


def is_lerobot(corpus: Corpus) -> bool:
    return isinstance(corpus.meta, Metadata)


def open_after_crash(
    place: Place, columns: Columns, fps: float | None, cameras: Callable[[Corpus], Sequence[str] | None]
) -> Corpus:
    """Skip the episodes that a crashed recorder lost. Files that are missing for another reason stay errors."""
    corpus = open_corpus(place, columns, fps, lenient=True)
    meta = corpus.meta
    if not isinstance(meta, Metadata):
        return corpus
    names = [camera.name for camera in choose_cameras(corpus, cameras(corpus))]
    lost = corpus.lost_with(names)
    if not (meta.damage or meta.repairs.lost) and any(_lacks_files(corpus, index, names) for index in lost):
        return open_corpus(corpus.root, columns, fps)
    if lost and _is_unfinished_download(corpus):
        raise DatasetError(
            f"the download of {corpus.root} did not finish, and {counted(len(lost), 'episode')} cannot be read.\n"
            "Run the download again to finish it."
        )
    return corpus


def unlisted_notes(corpus: Corpus) -> Iterator[str]:
    """Name the episodes that meta/ does not list. They are not restored, since their owner may have deleted them."""
    corpus = corpus.recorded
    unlisted = unlisted_tables(corpus) if isinstance(corpus, LeRobotCorpus) else {}
    tables = {path.relative_to(corpus.root).as_posix(): indices for path, indices in unlisted.items()}
    if episodes := sorted({index for indices in tables.values() for index in indices}):
        files = some_of(name for name, indices in tables.items() if indices)
        note = f"Episodes that have rows but no line in meta/, and are left out: {some_of(episodes, 50)} (in {files})."
        if episodes[-1] > max(corpus.lengths):
            note += (
                " If a crash left the last ones unlisted, set total_episodes in meta/info.json to "
                f"{episodes[-1] + 1}. The export then rebuilds them."
            )
        yield note
    if unreadable := [name for name, indices in tables.items() if not indices]:
        yield f"Tables that meta/ does not list and that cannot be read are left out: {some_of(unreadable)}."


def rebuilt_episodes(corpus: Corpus) -> int:
    """How many episodes the reader restored from their rows, after a crash had left them unlisted."""
    return len(corpus.meta.repairs.rebuilt) if isinstance(corpus.meta, Metadata) else 0


def stored_columns(corpus: Corpus, episode: int) -> list[str]:
    """Only a Parquet table's footer is read, since its rows may hold pictures."""
    corpus = corpus.recorded
    return corpus.tables.columns(episode) if isinstance(corpus, LeRobotCorpus) else corpus.table(episode).column_names


def episodes_by_table(corpus: Corpus, episodes: Sequence[int]) -> list[list[int]]:
    """The episodes, grouped by their Parquet file. Other formats give no groups."""
    if not is_lerobot(corpus):
        return []
    file_of = dict(zip(corpus.lengths, episode_files(corpus, [])[0].codes.tolist(), strict=True))
    return list(group_by(episodes, file_of.__getitem__).values())


def standard_files(corpus: Corpus) -> re.Pattern[str] | None:
    """Matches the relative names of the metadata, tables and videos. None for other formats."""
    meta = corpus.meta
    if not isinstance(meta, Metadata):
        return None
    cameras = "|".join(map(re.escape, meta.keys_of("video")))

    def part_pattern(part: str) -> str:
        if "video_key" in part:
            return f"(?:{cameras})"
        return r"\d+(?!\d)" if part.startswith("{") else re.escape(part)

    templates = (re.split(r"(\{[^}]*\})", str(meta.info.get(key))) for key in ("data_path", "video_path"))
    patterns = ("".join(map(part_pattern, parts)) for parts in templates)
    return re.compile("|".join([_METADATA, _V3_METADATA if meta.joined else _V2_METADATA, *patterns]))


def is_download(corpus: Corpus) -> bool:
    return not as_remote(corpus.root) and bool(hub_snapshots(corpus.root) or (corpus.root / _DOWNLOAD_CACHE).is_dir())


def _is_unfinished_download(corpus: Corpus) -> bool:
    blobs = [snapshot.parent.parent / "blobs" for snapshot in hub_snapshots(corpus.root)]
    folders = [corpus.root / _DOWNLOAD_CACHE, *blobs]
    return is_download(corpus) and any(any(folder.rglob("*.incomplete")) for folder in folders)


def _lacks_files(corpus: Corpus, index: int, cameras: Sequence[str]) -> bool:
    """A recorder creates an episode's table before it lists the episode, but may encode its videos later."""
    videos = [corpus.video_file(index, camera) for camera in cameras] if is_download(corpus) else []
    return any(path and not path.exists() for path in (corpus.file(index), *videos))
