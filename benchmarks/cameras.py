"""`debias --method paper` with cameras and a cold feature cache, against the literal pipeline.

The literal pipeline sends every frame through torch fp32 SigLIP. It is timed on a slice, and is charged
for nothing but decoding and encoding. Both sides use every core.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from transformers import SiglipVisionModel

from benchmarks.measuring import command, fastest
from demosmith.corpus import open_corpus
from demosmith.machine import usable_cores
from demosmith.vision.choice import DEFAULT_MODEL
from demosmith.vision.encoder import load_encoder

SLICE, BATCH = 48, 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    dataset = parser.parse_args().dataset
    corpus = open_corpus(dataset)
    cameras = [camera.name for camera in corpus.cameras if camera.present and not camera.depth]
    first = next(iter(corpus.lengths))
    frames = np.arange(SLICE // len(cameras))
    model, encoder = SiglipVisionModel.from_pretrained(DEFAULT_MODEL).eval(), load_encoder()
    torch.set_num_threads(usable_cores())
    features = {}

    def decoded():
        return np.array([p for camera in cameras for p in corpus.pictures(first, camera, frames, encoder.size)])

    @torch.inference_mode()
    def literal():
        pixels = torch.from_numpy(decoded()).permute(0, 3, 1, 2) / 127.5 - 1
        features["torch"] = torch.cat([model(batch).pooler_output for batch in pixels.split(BATCH)])

    def ours():
        with ThreadPoolExecutor(usable_cores()) as pool:
            features["ours"] = torch.from_numpy(np.vstack(list(pool.map(encoder.encode, decoded()[:, None]))))

    literal_speed, encoder_speed = (len(frames) / fastest(work, 2) for work in (literal, ours))
    cosine = torch.cosine_similarity(features["torch"], features["ours"]).min()
    with tempfile.TemporaryDirectory() as scratch:
        run = command(
            "debias",
            dataset,
            "--method",
            "paper",
            "--out",
            f"{scratch}/plan",
            "--json",
            DEMOSMITH_CACHE=f"{scratch}/cache",
        )
    result = json.loads(run.output)
    speed, skipping = (result["frames"] / run.seconds, result["frames"] * len(cameras) / result["images_encoded"])
    print(f"literal pipeline: {literal_speed:.2f} frames/s")
    print(
        f"whole command: {speed:.0f} frames/s ({run.seconds:.0f} s, {run.megabytes:.0f} MB): "
        f"{speed / literal_speed:.0f}× (target 50×)"
    )
    print(f"skipped frames: {skipping:.0f}× fewer pictures ({result['images_encoded']} encoded)")
    print(
        f"faster encoder: {encoder_speed / literal_speed:.2f}× (target 1.5×), least cosine {cosine:.5f} (target 0.999)"
    )
    print(f"share of the time spent encoding: {speed / skipping / encoder_speed:.0%}")


if __name__ == "__main__":
    main()
