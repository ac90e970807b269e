"""Real recordings, as `Takes` to plant faults in."""

from functools import cache

import numpy as np

from demosmith.corpus import open_corpus
from tests.mishaps import Takes

# Name → the working arm's commands and readings, those of its hand, and 1° in their units.
RECORDINGS = {
    "so101_tape_v21_novideo": ({at: at for at in range(5)}, {5: 5}, 1.0),
    "g1_bottle_v21": ({at: at for at in range(7, 14)}, {at: at for at in range(20, 26)}, np.pi / 180),
    "piper_grape_v30_novideo": ({0: 0, 1: 1, 2: 2, 3: 4, 4: 5}, {5: 6}, 1.0),
}
# Name → the episodes whose pictures are used. The second is the only one with two cameras, and its first take is black.
FILMED_RECORDINGS = {"g1_bottle_v21": range(30, 60), "so101_cloth_v21": range(1, 8)}
SIDE = 96


@cache
def real_takes(demos, name, filmed=False):
    corpus = open_corpus(demos / name)
    episodes = list(map(corpus.episode, FILMED_RECORDINGS[name] if filmed else corpus.lengths))
    vectors = [e.actions for e in episodes], [e.states for e in episodes]
    films = {
        camera.name.rpartition(".")[2]: [
            np.array(list(corpus.pictures(e.index, camera.name, np.arange(len(e)), SIDE))) for e in episodes
        ]
        for camera in (corpus.cameras if filmed else ())
    }
    parts = RECORDINGS.get(name, ({}, {}))
    return Takes(*vectors, list(corpus.action.names), list(corpus.state.names), int(corpus.fps), *parts, films=films)
