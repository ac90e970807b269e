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

from benchmarks.corpora import corpora_folder
from benchmarks.household import household
from benchmarks.measuring import command, fastest
from demosmith.corpus import open_corpus
from demosmith.pace.rate_model.image_features import FeatureExtractor
from demosmith.running.machine import usable_cores
from demosmith.vision.choice import DEFAULT_MODEL
from demosmith.vision.encoder import load_encoder

SLICE, BATCH = 24, 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", help="by default, a generated one that is shaped like BEHAVIOR-1K")
    with corpora_folder() as (kept, _):
        compare(parser.parse_args().dataset or household(kept))


def compare(dataset):
    corpus = open_corpus(dataset)
    cameras = [camera.name for camera in corpus.cameras if camera.present and not camera.depth]
    first = next(iter(corpus.lengths))
    frames = np.arange(SLICE // len(cameras))
    model, encoder = SiglipVisionModel.from_pretrained(DEFAULT_MODEL).eval(), load_encoder(DEFAULT_MODEL)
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
    result, extractor = json.loads(run.output), FeatureExtractor(corpus, cameras, None, None)
    counts = extractor.picture_counts({"": list(corpus.lengths)})
    pictures = max(result["images_encoded"], round(len(cameras) * sum(counts.values())))
    a_picture = 1 / encoder_speed / len(cameras)
    # A generated video repeats itself, so what the cache saved is charged again.
    seconds = run.seconds + (pictures - result["images_encoded"]) * a_picture
    probed = list(corpus.lengths)[: max(5000 // corpus.lengths[first], 1)]
    scanning = fastest(
        lambda: [extractor.scan(n, camera, counts[n], encoder.size) for camera in cameras for n in probed], 1
    )
    scanning *= result["frames"] / sum(corpus.lengths[n] for n in probed) / usable_cores()
    speed = result["frames"] / seconds
    print(f"literal pipeline: {literal_speed:.2f} frames/s")
    print(f"whole command: {speed:.0f} frames/s ({seconds:.0f} s, {run.megabytes:.0f} MB, target 2,000)")
    print(f"{speed / literal_speed:.0f}× (targets: 250× on g1_bottle_v21, and 700× on the generated corpus)")
    print(
        f"skipped frames: {result['frames'] * len(cameras) / pictures:.0f}× fewer pictures "
        f"({result['images_encoded']} of {pictures} encoded)"
    )
    print(f"faster encoder: {encoder_speed / literal_speed:.2f}×, least cosine {cosine:.5f}")
    print(f"share of the time: decoding {scanning / seconds:.0%}, encoding {pictures * a_picture / seconds:.0%}")


if __name__ == "__main__":
    main()
