"""How much of what the cameras add to held-out R² survives when only a few frames are encoded."""

import argparse
import tempfile

import numpy as np

import demosmith

SEEDS = range(3)


def held_out(dataset, picture_every):
    """R² with the cameras and without, averaged over seeds, each of which draws other folds."""
    scores = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as out:
            result = demosmith.debias(dataset, out, method="paper", picture_every=picture_every, seed=seed)
        scores.append([result.r2, result.r2_of("pose")])
    return np.mean(scores, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--dense", type=float, default=1 / 6, help="seconds between pictures in the dense run")
    options = parser.parse_args()
    (sparse, pose), (dense, _) = (held_out(options.dataset, every) for every in (None, options.dense))
    print(f"held-out R²: pose {pose:.3f}, with default pictures {sparse:.3f}, with dense pictures {dense:.3f}")
    print(f"kept of what the cameras add: {(sparse - pose) / (dense - pose):.0%} (target 90%)")


if __name__ == "__main__":
    main()
