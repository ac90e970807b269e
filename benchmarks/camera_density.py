"""How much of what the cameras add to held-out R² survives when only a few frames are encoded."""

import argparse
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from demosmith.corpus import open_corpus
from demosmith.corpus.channels.infer import infer_channels
from demosmith.corpus.survey import survey
from demosmith.pace.keyframes import Keyframes
from demosmith.pace.pipeline import draft_all
from demosmith.pace.predictions import fit_rate_model
from demosmith.pace.recording import measure
from demosmith.pace.settings import Inputs, Settings
from demosmith.pace.vision.features import encode_scenes
from demosmith.progress import silent

SEEDS = range(3)


def held_out_r2(recording, drafts, inputs, scenes):
    """Averaged over seeds, each of which draws other folds."""
    rates = np.concatenate([draft.rates(recording.chunk)[1] for draft in drafts.values()])
    scores = []
    for seed in SEEDS:
        seeded = replace(recording, settings=replace(recording.settings, seed=seed))
        model = fit_rate_model(seeded, drafts, inputs, scenes, silent)
        predicted = np.concatenate(
            [model.predict(recording.episode(i), draft) for i, draft in drafts.items()]
        )
        scores.append(1 - np.mean((predicted - rates) ** 2) / rates.var())
    return np.mean(scores)


def every_nth_frame(draft, stride):
    frames = np.arange(len(draft.lengths))
    chosen = frames[::stride]
    return replace(draft, keyframes=Keyframes(chosen, np.minimum(frames / stride, len(chosen) - 1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--stride", type=int, default=5, help="frames between pictures in the dense run")
    options = parser.parse_args()

    corpus = open_corpus(options.dataset)
    surveyed = survey(corpus, list(corpus.lengths))
    recording = measure(corpus, infer_channels(corpus, surveyed.sample), surveyed, Settings("paper"), silent)
    sparse = draft_all(recording, silent)
    dense = {index: every_nth_frame(draft, options.stride) for index, draft in sparse.items()}
    pose = held_out_r2(recording, sparse, Inputs.POSE, {})
    print(f"pose alone: R² {pose:.3f}")
    gains = {}
    for name, drafts in (("default", sparse), ("dense", dense)):
        keyframes = {index: draft.keyframes.frames for index, draft in drafts.items()}
        scenes = encode_scenes(corpus, keyframes, [c.name for c in corpus.cameras], "siglip", silent).features
        both, images = (
            held_out_r2(recording, drafts, inputs, scenes) for inputs in (Inputs.BOTH, Inputs.IMAGES)
        )
        gains[name] = both - pose
        pictures = sum(map(len, keyframes.values()))
        print(f"{name}: {pictures} pictures, R² {both:.3f} with the pose, {images:.3f} without", flush=True)
    print(f"kept of what the cameras add: {gains['default'] / gains['dense']:.0%} (target 90%)")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
