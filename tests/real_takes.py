"""Three real recordings, as `Takes` to plant faults in."""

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


@cache
def real_takes(demos, name):
    corpus = open_corpus(demos / name)
    episodes = list(map(corpus.episode, corpus.lengths))
    vectors = [e.actions for e in episodes], [e.states for e in episodes]
    return Takes(*vectors, list(corpus.action.names), list(corpus.state.names), int(corpus.fps), *RECORDINGS[name])
