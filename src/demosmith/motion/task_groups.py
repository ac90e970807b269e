"""Tell apart tasks that share one text: by an id, or by paths and speeds that have nothing in common."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from demosmith.arrays import Floats, group_by
from demosmith.motion.activity import Motion
from demosmith.numerics.clustering import SingleLinkage
from demosmith.numerics.series import running_sum

MIN_EPISODES = 3
OUTLINE_POINTS = 8
_OUTLINE_SHARES = np.linspace(0, 1, OUTLINE_POINTS)
MAX_COMPARED = 200
MAX_GROUPS = 8
# Groups lie apart by this many times the gaps within them, and by this share of a path's size.
SEPARATION = 3.0
DISTANCE = 0.5
# Their speeds differ by this factor, and by more than their spread explains.
SPEED_RATIO = 1.3
SPEED_ERRORS = 3.0


def by_task(tasks: Mapping[int, str], episodes: Iterable[int]) -> dict[str, list[int]]:
    return group_by(episodes, tasks.__getitem__)


def split_by_id(texts: Mapping[int, str], ids: Mapping[int, str]) -> dict[int, str]:
    """Episode → its text, with its id where the text has several. Ids that nearly all differ are ignored."""
    members = {text: [ids.get(index, "") for index in indices] for text, indices in by_task(texts, texts).items()}
    shared = {text for text, task_ids in members.items() if 1 < len(set(task_ids)) <= len(task_ids) / MIN_EPISODES}
    return {index: with_id(text, ids.get(index, "")) if text in shared else text for index, text in texts.items()}


def with_id(text: str, task_id: str) -> str:
    return f"{text} (id {task_id})"


def _with_path(text: str, group: int) -> str:
    return f"{text} (path {group + 1})"


def outline_of(motion: Motion) -> Floats:
    """The shape of the path, whatever its place and pace: a few evenly spaced points, less their mean."""
    travelled = running_sum(motion.speeds)
    frames = travelled.searchsorted(travelled[-1] * _OUTLINE_SHARES)
    points = motion.path[frames]
    return (points - points.mean(axis=0)).ravel().astype(np.float32)


def fit_path_groups(
    tasks: Mapping[int, str], outlines: Mapping[int, Floats], speeds: Mapping[int, float]
) -> dict[str, Floats]:
    """Task → the outline of each of its groups, for the tasks that have several."""
    members = by_task(tasks, outlines)
    by_name = {
        task: _path_groups([outlines[n] for n in indices], [speeds[n] for n in indices])
        for task, indices in members.items()
    }
    return {task: groups for task, groups in by_name.items() if groups is not None}


def split_by_path(
    tasks: Mapping[int, str], outlines: Mapping[int, Floats], groups: Mapping[str, Floats]
) -> dict[int, str]:
    return {
        index: _with_path(task, _nearest_group(outlines[index], groups[task]))
        if task in groups and index in outlines
        else task
        for index, task in tasks.items()
    }


def _path_groups(outlines: Sequence[Floats], speeds: Sequence[float]) -> Floats | None:
    """The mean outline of each group, if one task's episodes take clearly other paths at clearly other speeds."""
    if len(outlines) < 2 * MIN_EPISODES:
        return None
    chosen = np.linspace(0, len(outlines) - 1, min(len(outlines), MAX_COMPARED)).astype(int)
    points = np.array([outlines[at] for at in chosen], float)
    log_speeds = np.log(np.array(speeds)[chosen])
    tree = SingleLinkage.of(points)
    gaps = np.sort(tree.gaps)[::-1]
    size = np.median(np.linalg.norm(points, axis=1))
    for count in range(2, min(MAX_GROUPS, len(points) // MIN_EPISODES) + 1):
        if gaps[count - 2] < max(SEPARATION * gaps[count - 1], DISTANCE * size):
            continue
        labels = tree.labels(count)
        groups = [labels == label for label in dict.fromkeys(labels.tolist())]
        groups = [group for group in groups if group.sum() >= MIN_EPISODES]
        if len(groups) > 1 and _speeds_differ([log_speeds[group] for group in groups]):
            return np.array([points[group].mean(axis=0) for group in groups])
    return None


def _nearest_group(outline: Floats, groups: Floats) -> int:
    return int(np.linalg.norm(groups - outline, axis=1).argmin())


def _speeds_differ(log_speeds: Sequence[Floats]) -> bool:
    slow, *_, fast = sorted(log_speeds, key=np.mean)
    error = np.sqrt(slow.var(ddof=1) / len(slow) + fast.var(ddof=1) / len(fast))
    return bool(fast.mean() - slow.mean() > max(np.log(SPEED_RATIO), SPEED_ERRORS * error))
