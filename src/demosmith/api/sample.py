"""`sample`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from demosmith.api.arguments import DEVICES_WITHOUT_GPU, refuse_same_file, refuse_unused
from demosmith.benchmark.checkout import Checkout
from demosmith.benchmark.choosing import tasks_with
from demosmith.corpus import Corpus, Place, Places
from demosmith.corpus.edits_file import with_edits
from demosmith.corpus.labels import read_labels
from demosmith.corpus.selection import Selection, select_episodes
from demosmith.corpus.shards import fingerprint
from demosmith.corpus.sources import open_sources
from demosmith.corpus.task_names import TaskNames
from demosmith.errors import UsageError
from demosmith.files.outputs import check_file, write_file
from demosmith.motion.channels.file import ChannelsFile, read_channels_file
from demosmith.running.job import Job, Workers
from demosmith.running.progress import Progress, silent
from demosmith.subsets.pipeline import SampleRequest, Strategy, draw_subset
from demosmith.subsets.result import Subset
from demosmith.subsets.sizes import Size, parse_bytes
from demosmith.vision.choice import EncoderChoice


def sample(
    dataset: Places,
    out: str | Path | None = None,
    *,
    by: str = Strategy.EPISODE,
    fraction: float | None = None,
    count: int | None = None,
    hours: float | None = None,
    bytes: int | str | None = None,
    per_task: int | None = None,
    skills: Sequence[str] = (),
    tasks: Sequence[str | int] = (),
    root: Place | None = None,
    predicates: Sequence[str] = (),
    scenes: Sequence[str] = (),
    cameras: Sequence[str] | None = None,
    files: str | Path | None = None,
    labels: str | Path | None = None,
    exclude: Selection = (),
    edits: Place | None = None,
    encoder: str = "siglip",
    channels: str | Path | None = None,
    fps: float | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Subset:
    """Choose a subset of one size (`fraction`, `count`, `per_task`, `hours`, `bytes`), and save it as the file `out`.

    The new file `files` lists what to download for it, with the videos of the `cameras` only if they are given.
    With `root`, a BEHAVIOR-1K checkout, tasks can be chosen by their goals' `predicates` and by their `scenes`.
    """
    if by not in tuple(Strategy) or seed < 0:
        choices = ", ".join(Strategy)
        raise UsageError(f"--by is {by}, and --seed {seed}.\nChoose one of {choices}, and a seed of 0 or more.")
    size = Size(fraction, count, hours, parse_bytes(bytes) if isinstance(bytes, str) else bytes, per_task)
    choice = EncoderChoice(encoder, device)
    refuse_unused({"--root": root and not (tasks or predicates or scenes)}, "without --tasks, --predicates or --scenes")
    if (predicates or scenes) and not root:
        raise UsageError("--predicates and --scenes are those of BEHAVIOR-1K's tasks.\nGive its checkout with --root.")
    stated = read_channels_file(channels)
    names_no_columns = channels and stated.columns == ChannelsFile().columns
    refuse_unused({"--channels": names_no_columns}, "here unless it names action_columns or state_columns")
    refuse_same_file({"--out": out, "--files": files})
    sources = open_sources(dataset, stated.columns, fps)
    corpus = with_edits(sources.corpus, edits)
    for path in filter(None, (out, files)):
        check_file(Path(path), [part.root for part in corpus.parts])
    listed = corpus.meta.episodes
    takes_all = isinstance(exclude, tuple) and not exclude and not corpus.edits.exclude
    chosen = None if takes_all else select_episodes(corpus, exclude=exclude)
    rows = np.arange(len(listed)) if chosen is None else np.searchsorted(listed.indices, chosen)
    known = read_labels(corpus, labels)
    tasks_of_rows = corpus.meta.corrected_tasks(known.tasks, corpus.tasks_in_rows())
    known = replace(known, tasks=tasks_of_rows, notes=[*sources.notes, *known.notes])
    codes = _task_codes(corpus, known.tasks.names, tasks, root, predicates, scenes) if tasks or root else []
    request = SampleRequest(Strategy(by), size, skills, codes, cameras, choice, files is not None, seed)
    if not request.by.uses_scenes or known.scenes.names or encoder.lower() == "none" or not corpus.cameras:
        picture_options = {
            "--encoder": encoder.lower() not in ("siglip", "none"),
            "--device": device not in DEVICES_WITHOUT_GPU,
            "--cluster": cluster,
            "--cameras": cameras is not None and not (bytes or files),
        }
        refuse_unused(picture_options, "here, since no scenes are found from pictures")
    with Job(
        lambda: ("sample", fingerprint(corpus), cameras, choice, chosen), Workers(workers, cluster), progress
    ) as job:
        subset = draw_subset(corpus, rows[listed.lengths[rows] > 0], known, request, job)
    if out:
        write_file(Path(out), subset.episode_file())
    if files:
        write_file(Path(files), "".join(f"{name}\n" for name in subset.files or ()))
    return subset


def _task_codes(
    corpus: Corpus,
    labels: Sequence[str],
    tasks: Sequence[str | int],
    root: Place | None,
    predicates: Sequence[str],
    scenes: Sequence[str],
) -> list[int]:
    """With a checkout, numbers are the benchmark's, since an export counts its tasks anew."""
    own = [part.recorded.task_spellings() for part in corpus.parts]
    checkout = Checkout(Path(root).expanduser()) if root else None
    names = TaskNames(labels, [checkout.spellings()], own) if checkout else TaskNames(labels, own)
    codes = names.codes(tasks) if tasks else list(range(len(labels)))
    if checkout and (predicates or scenes):
        suited = {code for task in tasks_with(checkout, predicates, scenes) for code in names.find(task)}
        codes = [code for code in codes if code in suited]
    if not codes:
        raise UsageError("no task with these goals or scenes is among those to choose from.\nAsk for others.")
    return codes
