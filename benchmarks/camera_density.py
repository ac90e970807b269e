"""How much of what the cameras add to held-out R² survives each way of encoding less."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import demosmith
from demosmith.vision.checkpoint import find_checkpoint
from demosmith.vision.choice import DEFAULT_MODEL
from tests.planted import perform, write_takes

SEEDS = range(2)


def write_revealing(root):
    """Each quarter of the path is slow or fast at random. Only a lamp, in a moving picture, tells which."""
    rng, takes, pictures = np.random.default_rng(0), [], []
    wall = rng.integers(60, 160, (8, 16, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    for slow in rng.random((15, 5)) < 0.5:
        takes.append(perform(rng, lambda place, slow=slow: 0.6 if slow[int(4 * place)] else 1.3, frames=160))
        pictures.append([wall[:, round(64 * place) :][:, :64].copy() for place in takes[-1].places])
        for picture, place in zip(pictures[-1], takes[-1].places, strict=True):
            picture[4:20, 4:20] = (220, 30, 30) if slow[int(4 * place)] else (30, 30, 220)
    return write_takes(root, takes, video="libx264", pictures=pictures)


def write_half_resolution(folder):
    """SigLIP for 112 pixels: each position's embedding is the mean of four."""
    weights, name = find_checkpoint(DEFAULT_MODEL).read_weights(), "embeddings.position_embedding.weight"
    weights[name] = weights[name].reshape(7, 2, 7, 2, -1).mean(axis=(1, 3)).reshape(49, -1)
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"model_type": "siglip_vision_model", "image_size": 112}))
    (folder / "preprocessor_config.json").write_text("{}")
    return str(folder)


def debiased(dataset, **options):
    with tempfile.TemporaryDirectory() as out:
        return demosmith.debias(dataset, out, method="paper", **options)


def compare(dataset, dense, small_encoder):
    variants = {"dense": {"picture_every": dense}, "the default": {}, "112 pixels": {"encoder": small_encoder}}
    gains = {}
    for name, options in variants.items():
        results = [debiased(dataset, seed=seed, **options) for seed in SEEDS]
        seeing, pose = np.mean([(own.r2, own.r2_of("pose")) for own in results], axis=0)
        gains[name] = seeing - pose
        print(f"  {name}: R² {seeing:.3f}, pose {pose:.3f}, kept {gains[name] / gains['dense']:.0%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--dense", type=float, default=1.0, help="seconds between pictures in the dense run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small_encoder = write_half_resolution(Path(scratch, "siglip"))
        for dataset in (write_revealing(Path(scratch, "generated")), Path(options.dataset)):
            print(dataset.name)
            compare(dataset, options.dense, small_encoder)


if __name__ == "__main__":
    main()
