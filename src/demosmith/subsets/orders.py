"""Each strategy is an order of the episodes. A subset is its beginning, so a smaller one lies inside a larger.

Episodes are rows here, and labels are arrays of codes with −1 for none.
"""

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.labels import Skills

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
    order = shuffled if preferred is None else _then(preferred, shuffled)
    ranks = ranks_within(tasks[order])
    sizes = np.bincount(tasks[order] + 1)[tasks[order] + 1]
    return order[np.argsort(np.where(ranks > 0, (ranks + 0.5) / sizes, 0), kind="stable")]


def cheapest_full_takes(shuffled: Ints, tasks: Ints, lengths: Ints, costs: Floats) -> Ints:
    """Of each task, the cheapest episode of at least the median length. The tasks come in the shuffled order.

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
    own = groups[order]
    return order[np.lexsort((own, -np.append(priorities, -np.inf)[own]))]


def richness(tasks: Ints, rows: Ints, skills: Skills, targets: list[int]) -> Floats:
    """For each task: the share of its `rows` that show a target skill, with ties settled by the share of its uses."""
    count = tasks.max() + 2
    shows = skills.shown_in(targets, len(tasks))
    episodes = np.bincount(tasks[rows] + 1, shows[rows], count) / np.bincount(tasks[rows] + 1, minlength=count).clip(1)
    using = tasks[skills.rows] + 1
    uses = np.bincount(using, np.isin(skills.codes, targets), count) / np.bincount(using, minlength=count).clip(1)
    return (episodes + 1e-9 * uses)[1:]


def diverse(shuffled: Ints, scenes: Ints, tasks: Ints, skills: Skills) -> Ints:
    """Every scene, in as many different tasks as can be; then the other tasks and skills; then the scenes in turn."""
    from scipy.sparse import coo_array  # takes longer to import than the other strategies take to run
    from scipy.sparse.csgraph import maximum_bipartite_matching

    scenes = scenes + 1
    tasks = tasks + 1
    cells = scenes * (tasks.max() + 1) + tasks
    turns = ranks_within(cells[shuffled])
    heads = shuffled[turns == 0]
    # Numbered as they turn up, so that the seed decides between equally good matchings.
    columns = np.unique(tasks[heads], return_index=True, return_inverse=True)
    column = np.argsort(np.argsort(columns[1]))[columns[2]]
    graph = coo_array((np.ones(len(heads)), (scenes[heads].astype(np.int32), column.astype(np.int32)))).tocsr()
    order = heads[maximum_bipartite_matching(graph, perm_type="column")[scenes[heads]] == column]
    for labels in (scenes, tasks):
        fresh = heads[~np.isin(labels[heads], labels[order])]
        order = np.append(order, fresh[ranks_within(labels[fresh]) == 0]) if len(fresh) else order
    order = np.append(order, _missing_skills(order, shuffled, skills, len(scenes)))
    by_task_in_turn = _then(order, shuffled[np.argsort(turns, kind="stable")])
    rest = by_task_in_turn[np.argsort(ranks_within(scenes[by_task_in_turn]), kind="stable")]
    return _then(order, rest)


def _missing_skills(taken: Ints, shuffled: Ints, skills: Skills, count: int) -> Ints:
    """Greedily, the episode that shows the most skills which none before it does."""
    places = np.full(count, -1)
    places[shuffled] = np.arange(len(shuffled))
    wanted = ~np.isin(skills.codes, skills.codes[np.isin(skills.rows, taken)]) & (places[skills.rows] >= 0)
    holders, codes = np.divmod(
        np.unique(places[skills.rows[wanted]] * len(skills.names) + skills.codes[wanted]), len(skills.names) or 1
    )
    chosen: list[int] = []
    while len(holders) and len(chosen) < MAX_GREEDY_STEPS:
        best = int(np.bincount(holders).argmax())
        chosen.append(best)
        left = ~np.isin(codes, codes[holders == best])
        holders = holders[left]
        codes = codes[left]
    others = np.unique(holders[np.unique(codes, return_index=True)[1]])
    return shuffled[np.append(np.array(chosen, np.int64), others)]


def _then(first: Ints, all_rows: Ints) -> Ints:
    return np.append(first, all_rows[~np.isin(all_rows, first)])
