"""Find the rows that a sound list of episodes does not mention.

A recorder that crashed before it updated `meta/` leaves them, but so does deleting an episode's line.
"""

from pathlib import Path

from demosmith.corpus.files import episode_files
from demosmith.corpus.lerobot.datafile import DataFile
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.places import as_remote
from demosmith.corpus.reading import reading
from demosmith.errors import DamagedFileError


def unlisted_tables(corpus: LeRobotCorpus) -> dict[Path, list[int]]:
    """Table → its episodes that are neither listed nor lost. An unreadable stray table maps to none."""
    meta = corpus.meta
    if meta.damage.keys() - {meta.paths.task_list}:  # the list is rebuilt from all tables
        return {}
    known = corpus.lengths.keys() | meta.repairs.lost.keys()
    tables = meta.paths.existing(None)
    if not meta.joined:
        return {path: [number] for (_, number), path in tables.items() if number not in known}
    [files] = episode_files(corpus, [])
    pointed = set(map(files.path, range(files.count)))
    unlisted = {}
    for path in tables.values():
        if path in pointed and as_remote(path):  # it is not fetched just to be checked
            continue
        try:
            with reading(path):
                if unknown := DataFile(path, ()).rows_by_episode.keys() - known:
                    unlisted[path] = sorted(unknown)
        except DamagedFileError:
            if path not in pointed:
                unlisted[path] = []
    return unlisted
