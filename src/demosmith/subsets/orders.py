"""Each strategy is an order of the episodes. A subset is a prefix of it, so a smaller one lies inside a larger.

Episodes are rows here, and labels are arrays of codes with −1 for none.
"""

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.labels import Skills
from demosmith.numerics.matching import maximum_matching

MAX_GREEDY_STEPS = 50


def ranks_within(groups: Ints) -> Ints:
    """How many earlier entries are of the same group."""
    order = np.argsort(groups.astype(np.int16) if groups.max() < 2**15 else groups, kind="stable")  # by radix
    starts = np.flatnonzero(np.diff(groups[order], prepend=groups.min() - 1))
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.repeat(starts, np.diff(starts, append=len(groups)))
    return ranks


def stratified(shuffled: Ints, tasks: Ints, preferred: Ints | None = None) -> Ints:
    """One episode of each task, and then every task in proportion to its size (Webster's method).

    Each task begins with its `preferred` episode, if those are given.
    """
    order = shuffled if preferred is None else _starting_with(preferred, shuffled)
    ranks = ranks_within(tasks[order])
    sizes = np.bincount(tasks[order] + 1)[tasks[order] + 1]
    return order[np.argsort(np.where(ranks > 0, (ranks + 0.5) / sizes, 0), kind="stable")]


def cheapest_full_takes(shuffled: Ints, tasks: Ints, lengths: Ints, costs: Floats) -> Ints:
    """Each task's cheapest episode of at least the median length, with the tasks in the shuffled order.

    A shorter one would leave more room under a budget, but the shortest takes are the aborted ones.
    """
    groups = tasks + 1
    by_length = shuffled[np.argsort(lengths[shuffled], kind="stable")]
    sizes = np.bincount(groups[shuffled])
    full = by_length[ranks_within(groups[by_length]) >= sizes[groups[by_length]] // 2]
    by_cost = full[np.argsort(costs[full], kind="stable")]
    cheapest = by_cost[ranks_within(groups[by_cost]) == 0]
    by_group = np.zeros(len(sizes), np.int64)
    by_group[groups[cheapest]] = cheapest
    return by_group[groups[shuffled[ranks_within(groups[shuffled]) == 0]]]


def group_by_group(order: Ints, groups: Ints, priorities: Floats) -> Ints:
    """Whole groups, the highest of the `priorities` first. Episodes with no group come last."""
    codes = groups[order]
    return order[np.lexsort((codes, -np.append(priorities, -np.inf)[codes]))]


def richness(tasks: Ints, rows: Ints, skills: Skills, targets: list[int]) -> Floats:
    """For each task: the share of its `rows` that show a target skill, with ties settled by the share of its uses."""
    count = tasks.max() + 2
    shows = skills.shown_in(targets, len(tasks))
    episodes = np.bincount(tasks[rows] + 1, shows[rows], count) / np.bincount(tasks[rows] + 1, minlength=count).clip(1)
    using = tasks[skills.rows] + 1
    uses = np.bincount(using, np.isin(skills.codes, targets), count) / np.bincount(using, minlength=count).clip(1)
    return (episodes + 1e-9 * uses)[1:]


def diverse(shuffled: Ints, scenes: Ints, tasks: Ints, skills: Skills) -> Ints:
    """First a maximum matching of scenes to tasks, then the uncovered scenes, tasks and skills, then round robin."""
    scenes = scenes + 1
    tasks = tasks + 1
    cells = scenes * (tasks.max() + 1) + tasks
    ranks = ranks_within(cells[shuffled])
    firsts = shuffled[ranks == 0]
    # Numbered as they turn up, so that the seed decides between equally good matchings.
    _, first_seen, task_numbers = np.unique(tasks[firsts], return_index=True, return_inverse=True)
    column = np.argsort(np.argsort(first_seen))[task_numbers]
    by_scene = np.lexsort([column, scenes[firsts]])
    options = np.split(column[by_scene], np.cumsum(np.bincount(scenes[firsts]))[:-1])
    matched = maximum_matching([columns.tolist() for columns in options])
    order = firsts[np.array([matched.get(scene, -1) for scene in range(len(options))])[scenes[firsts]] == column]
    for labels in (scenes, tasks):
        fresh = firsts[~np.isin(labels[firsts], labels[order])]
        order = np.append(order, fresh[ranks_within(labels[fresh]) == 0]) if len(fresh) else order
    order = np.append(order, _missing_skills(order, shuffled, skills, len(scenes)))
    by_rank = _starting_with(order, shuffled[np.argsort(ranks, kind="stable")])
    rest = by_rank[np.argsort(ranks_within(scenes[by_rank]), kind="stable")]
    return _starting_with(order, rest)


def scenes_in_turn(shuffled: Ints, tasks: Ints, scenes: Ints) -> Ints:
    """Within each task, one episode of every scene, then a second, and so on."""
    cells = (tasks + 1) * (scenes.max() + 2) + scenes + 1
    return shuffled[np.argsort(ranks_within(cells[shuffled]), kind="stable")]


def robots_in_turn(order: Ints, sources: Ints, robots: Ints, costs: Floats) -> Ints:
    """Every robot gets an equal share of the `costs` until it runs out, and its sources share that in proportion.

    One episode of each source comes first. Within a source, the `order` stays.
    """
    order = stratified(order, sources)
    by_robot = order[np.argsort(robots[order], kind="stable")]
    before = np.cumsum(costs[by_robot]) - costs[by_robot]
    before -= np.maximum.accumulate(np.where(ranks_within(robots[by_robot]) == 0, before, 0))
    spent = np.zeros(len(sources))
    spent[by_robot] = before
    return order[np.lexsort((spent[order], ranks_within(sources[order]) > 0))]


def _missing_skills(taken: Ints, shuffled: Ints, skills: Skills, count: int) -> Ints:
    """A greedy set cover of the skills that no `taken` episode shows."""
    positions = np.full(count, -1)
    positions[shuffled] = np.arange(len(shuffled))
    wanted = ~np.isin(skills.codes, skills.codes[np.isin(skills.rows, taken)]) & (positions[skills.rows] >= 0)
    pairs = np.unique(positions[skills.rows[wanted]] * len(skills.names) + skills.codes[wanted])
    holders, codes = np.divmod(pairs, len(skills.names) or 1)
    chosen: list[int] = []
    while len(holders) and len(chosen) < MAX_GREEDY_STEPS:
        best = int(np.bincount(holders).argmax())
        chosen.append(best)
        left = ~np.isin(codes, codes[holders == best])
        holders = holders[left]
        codes = codes[left]
    others = np.unique(holders[np.unique(codes, return_index=True)[1]])
    return shuffled[np.append(np.array(chosen, np.int64), others)]


def _starting_with(first: Ints, all_rows: Ints) -> Ints:
    return np.append(first, all_rows[~np.isin(all_rows, first)])
