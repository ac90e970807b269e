"""The floor for the rate model: 30 nearest neighbours on the state, arm channels unscaled, five folds by episode."""

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from demosmith.corpus import open_corpus
from tests import literal

# The chunk size and the arm's action channels.
REAL_SETS = {
    "g1_bottle_v21": (30, slice(0, 14)),
    "pusht_v30": (16, slice(0, 2)),
    "piper_grape_v30_novideo": (15, slice(0, 5)),
    "lingzu_panel_v30": (30, slice(0, 14)),
    "agibot_gong_v30_novideo": (30, slice(16, 30)),
}
SCORED_EVERY = 7


def neighbour_r2(dataset, chunk, arm):
    corpus = open_corpus(dataset)
    episodes = [corpus.episode(index) for index in corpus.lengths]
    steps = [literal.displacements(episode.actions[:, arm]) for episode in episodes]
    rates = np.array([literal.rate(own, frame, chunk) for own in steps for frame in range(len(own))])
    folds = np.concatenate([np.full(len(episode), episode.index % 5) for episode in episodes])
    states = np.vstack([episode.states for episode in episodes])
    states = (states - states.mean(axis=0)) / np.maximum(states.std(axis=0), 1e-3)
    errors = []
    for fold in range(5):
        scored = np.flatnonzero(folds == fold)[::SCORED_EVERY]
        neighbours = KNeighborsRegressor(30).fit(states[folds != fold], rates[folds != fold])
        errors.append(neighbours.predict(states[scored]) - rates[scored])
    return 1 - np.mean(np.concatenate(errors) ** 2) / rates.var()
