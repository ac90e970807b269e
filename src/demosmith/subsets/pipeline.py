"""Draw a subset: find the labels that its strategy needs, order the episodes, and cut the order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats, Ints
from demosmith.compat import StrEnum
from demosmith.corpus import Categorical, Corpus, choose_cameras
from demosmith.corpus.combined import part_starts
from demosmith.corpus.identity import Identity
from demosmith.corpus.labels import Labels, Skills
from demosmith.corpus.mixture import Mixture, robot_of, seconds_of, source_names
from demosmith.corpus.sources import cameras_named
from demosmith.corpus.task_names import words_of
from demosmith.errors import UsageError, nearest, some_of
from demosmith.files.listed import listed_names
from demosmith.running.job import Job
from demosmith.subsets import orders
from demosmith.subsets.clusters import image_clusters, scene_camera
from demosmith.subsets.result import Coverage, Subset, shares_of
from demosmith.subsets.sizes import DatasetStorage, Size, Storage
from demosmith.vision.choice import EncoderChoice


class Strategy(StrEnum):
    EPISODE = "episode"
    TASK = "task"
    SCENARIO = "scenario"
    DIVERSE = "diverse"

    @property
    def uses_scenes(self) -> bool:
        return self in (Strategy.SCENARIO, Strategy.DIVERSE)


@dataclass(frozen=True)
class SampleRequest:
    """`tasks` are the codes of those to choose from, or none for all."""

    by: Strategy
    size: Size
    skills: Sequence[str]
    tasks: Sequence[int]
    cameras: Sequence[str] | None
    encoder: EncoderChoice
    lists_files: bool
    seed: int


def draw_subset(corpus: Corpus, rows: Ints, labels: Labels, request: SampleRequest, job: Job) -> Subset:
    """`rows` are those of the episodes that may be chosen."""
    notes = list(labels.notes)
    if not request.size.given and not request.tasks:
        raise UsageError("the subset has no size.\nGive --fraction, --count, --per-task, --hours or --bytes.")
    if request.skills and not labels.skills.names:
        labels = replace(labels, skills=_skills_in_task_texts(labels, request.skills))
        notes.append("No skill is labelled, so an episode counts as showing those that its task's text names.")
    targets = _skill_codes(request.skills, labels.skills.names)
    allowed = rows
    if request.tasks:
        allowed = rows[np.isin(labels.tasks.codes[rows], request.tasks)]
    if not len(allowed):
        raise UsageError("every episode of those tasks is excluded.\nExclude fewer, or choose other --tasks.")
    is_mixed = isinstance(corpus, Mixture)
    if request.by.uses_scenes and is_mixed:
        labels = _with_sources_as_scenes(corpus, labels)
    elif request.by.uses_scenes and not labels.scenes.names:
        labels = _with_image_clusters(corpus, rows, labels, request, job, notes)
    if labels.scenes_from and request.by.uses_scenes:
        notes.append(f"Scenes come from {labels.scenes_from}.")

    storage = _storage(corpus, request) if request.size.bytes or request.lists_files else None
    lengths = corpus.meta.episodes.lengths
    costs = seconds_of(corpus) if request.size.hours else None
    if storage and request.size.bytes:
        costs = storage.costs
    order, groups = _order(allowed, labels, request, targets, lengths, costs, is_mixed)
    sources = np.repeat(np.arange(len(corpus.parts)), np.diff(part_starts(corpus.parts)))
    robots = np.unique(list(map(robot_of, corpus.parts)), return_inverse=True)[1]
    if groups is None and (is_mixed or robots.any()):
        order = orders.robots_in_turn(
            order, sources, robots[sources], np.ones(len(sources)) if costs is None else costs
        )
    if per_task := request.size.per_task:
        order = order[orders.ranks_within(labels.tasks.codes[order]) < per_task]
        counts = Categorical(labels.tasks.codes[order], labels.tasks.names).counts()
        if short := [name for name, count in zip(labels.tasks.names, counts, strict=True) if 0 < count < per_task]:
            notes.append(f"These tasks have fewer than {per_task} episodes, and give all of them: {some_of(short)}.")
    chosen = np.sort(_cut_to_size(corpus, order, groups, len(rows), request.size, storage))
    episodes = corpus.meta.episodes.indices[chosen].tolist()
    return Subset(
        episodes=episodes,
        frames=int(lengths[chosen].sum()),
        source=corpus.root.name,
        sources=shares_of(corpus, episodes) if len(corpus.parts) > 1 else [],
        strategy=request.by.value,
        seed=request.seed,
        subset=Coverage.of(corpus, labels, chosen, targets),
        whole=Coverage.of(corpus, labels, rows, targets),
        scenes_from=labels.scenes_from,
        files=storage.names(chosen) if storage else None,
        bytes=storage.bytes_of(chosen) if storage and storage.has(chosen) else None,
        notes=notes,
        dataset=Identity.of(corpus.parts),
    )


def _order(
    rows: Ints,
    labels: Labels,
    request: SampleRequest,
    targets: list[int],
    lengths: Ints,
    costs: Floats | None,
    is_mixed: bool,
) -> tuple[Ints, Ints | None]:
    """The order and, if it takes whole groups, each episode's group."""
    rng = np.random.default_rng(request.seed)
    tasks = labels.tasks.codes
    scenes = labels.scenes.codes
    shuffled = rng.permutation(rows)
    if is_mixed:
        shuffled = orders.scenes_in_turn(shuffled, tasks, scenes)
    preferred = None if costs is None else orders.cheapest_full_takes(shuffled, tasks, lengths, costs)
    order = orders.stratified(shuffled, tasks, preferred)
    if request.by is Strategy.DIVERSE:
        return orders.diverse(shuffled if costs is None else order, scenes, tasks, labels.skills), None
    if request.by is Strategy.SCENARIO:
        return orders.group_by_group(order, scenes, rng.random(len(labels.scenes.names))), scenes
    if request.by is Strategy.TASK and targets:
        return orders.group_by_group(order, tasks, orders.richness(tasks, rows, labels.skills, targets)), tasks
    if request.by is Strategy.TASK and not request.tasks:
        raise UsageError(
            "--by task needs to know which tasks to keep.\nGive the target's --skills, or a list of --tasks."
        )
    return order, None


def _cut_to_size(
    corpus: Corpus, order: Ints, groups: Ints | None, total: int, size: Size, storage: Storage | None
) -> Ints:
    if size.bytes and storage:
        chosen, prefix_length = storage.affordable(order, size.bytes)
        if not prefix_length:
            raise _nothing_fits(f"--bytes {size.bytes:,}", f"{storage.bytes_of(order[:1]):,} bytes, metadata included")
        # Episodes that merely share a file come along, unless they would bring in another group.
        return chosen if groups is None else chosen[np.isin(groups[chosen], groups[order[:prefix_length]])]
    if size.hours:
        hours = np.cumsum(seconds_of(corpus)[order]) / 3600
        if hours[0] > size.hours:
            raise _nothing_fits(f"--hours {size.hours:g}", f"{hours[0]:.3g} hours")
        return order[hours <= size.hours]
    count = int(size.fraction * total + 0.5) if size.fraction else size.count or len(order)
    if not count:
        raise _nothing_fits(f"--fraction {size.fraction:g}", f"a fraction of {1 / total:.3g}")
    if count > len(order):
        raise UsageError(f"{count:,} episodes are wanted, and there are {len(order):,} to choose from.\nAsk for fewer.")
    return order[:count]


def _nothing_fits(budget: str, needed: str) -> UsageError:
    return UsageError(f"no episode fits {budget}: the first takes {needed}.\nGive a larger size.")


def _storage(corpus: Corpus, request: SampleRequest) -> Storage:
    named = cameras_named(corpus, request.cameras)
    storages = []
    for part in corpus.parts:
        cameras = [camera for camera in part.cameras if named is None or camera.name in named]
        # A camera that is only declared has no files to count, unless that is so of all of them.
        present = [camera for camera in cameras if camera.present]
        storages.append(DatasetStorage(part, [camera.name for camera in present or cameras]))
    return Storage(storages, source_names(corpus.parts))


def _with_sources_as_scenes(corpus: Corpus, labels: Labels) -> Labels:
    """Different sources' cameras cannot be compared, but no two sources share a set-up."""
    names = np.repeat(source_names(corpus.parts), np.diff(part_starts(corpus.parts)))
    scenes = Categorical.of(pa.array([f"{name}: {labels.scenes.name(row)}" for row, name in enumerate(names)]))
    return replace(labels, scenes=scenes, scenes_from=" and ".join(filter(None, ["the sources", labels.scenes_from])))


def _with_image_clusters(
    corpus: Corpus, rows: Ints, labels: Labels, request: SampleRequest, job: Job, notes: list[str]
) -> Labels:
    if request.encoder.model.lower() != "none" and (camera := scene_camera(choose_cameras(corpus, request.cameras))):
        clusters = image_clusters(corpus, rows, camera, request.encoder, job)
        return replace(labels, scenes=clusters, scenes_from=f"image clusters of {camera}, since none is labelled")
    if request.by is Strategy.SCENARIO:
        raise UsageError(
            "--by scenario needs scenes, and there are neither scene labels nor cameras to tell them apart.\n"
            "Give a table with the columns `episode` and `scene` as --labels, or use --by episode."
        )
    notes.append("There are neither scene labels nor cameras to look through, so only tasks and skills are covered.")
    return labels


def _skills_in_task_texts(labels: Labels, wanted: Sequence[str]) -> Skills:
    rows = []
    for skill in wanted:
        naming = [code for code, text in enumerate(labels.tasks.names) if f" {words_of(skill)}" in f" {words_of(text)}"]
        if not naming:
            words = dict.fromkeys(word for text in labels.tasks.names for word in words_of(text).split())
            raise UsageError(
                f"no skill is labelled, and no task's text has the word {skill!r}.\n"
                f"The nearest words are: {nearest(words_of(skill), words)}. Skills can be given with --labels."
            )
        rows.append(np.flatnonzero(np.isin(labels.tasks.codes, naming)))
    codes = np.repeat(np.arange(len(wanted)), list(map(len, rows)))
    return Skills(np.concatenate(rows), codes, np.full(len(codes), np.nan), wanted)


def _skill_codes(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Ignoring case and spacing. `pick` also finds `pick up from`."""
    known = list(map(words_of, names)) if wanted else []
    codes = []
    for text in wanted:
        for name in map(words_of, [text] if words_of(text) in known else listed_names(text)):
            if not (matches := [code for code, words in enumerate(known) if f" {name} " in f" {words} "]):
                raise UsageError(f"there is no skill called {name!r}.\nThe nearest are: {nearest(name, names)}.")
            codes += matches
    return codes
