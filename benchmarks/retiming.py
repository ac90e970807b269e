"""The paper's length search and resampling for every frame, against the literal loop of the tests."""

import argparse

import numpy as np

from benchmarks.measuring import fastest
from demosmith.corpus import open_corpus
from demosmith.motion.channels import Channel, Kind
from demosmith.motion.rate import chunk_rates
from demosmith.pace.methods.paper import best_lengths
from demosmith.retiming.clock import Clock
from demosmith.retiming.timing import Timing
from demosmith.retiming.tracks import Track
from tests import literal

CHUNK = 30


def slowly(actions, predicted):
    steps = literal.displacements(actions)
    lengths = [literal.best_length(steps, frame, predicted[frame], CHUNK) for frame in range(len(actions))]
    return np.array(
        [literal.resampled_positions(actions, frame, length, CHUNK) for frame, length in enumerate(lengths)]
    )


def quickly(actions, predicted):
    frames = np.arange(len(actions))
    lengths = best_lengths(
        np.abs(literal.displacements(actions)).sum(axis=1), predicted, CHUNK, CHUNK // 2, CHUNK * 3 // 2
    )
    track = Track(actions, [Channel("joint", Kind.POSITION)] * actions.shape[1])
    return Timing(Clock(frames.astype(float)), CHUNK, lengths).chunks(track, frames, CHUNK)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="one with absolute actions")
    corpus = open_corpus(parser.parse_args().dataset)
    episodes = [corpus.episode(index).actions for index in list(corpus.lengths)[:10]]
    typical = np.mean([chunk_rates(np.abs(literal.displacements(a)).sum(axis=1), CHUNK).mean() for a in episodes])
    cases = [(actions, np.full(len(actions), typical)) for actions in episodes]
    np.testing.assert_allclose(quickly(*cases[0]), slowly(*cases[0]), atol=1e-4)

    def all_episodes(method):
        for case in cases:
            method(*case)

    frames = sum(map(len, episodes))
    slow, quick = (frames / fastest(lambda: all_episodes(slowly)), frames / fastest(lambda: all_episodes(quickly), 20))
    print(f"literal {slow:,.0f} frames/s, ours {quick:,.0f} frames/s: {quick / slow:.0f}× (target 100×)")


if __name__ == "__main__":
    main()
