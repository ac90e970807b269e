"""A tiny random SigLIP in the layout of the Hugging Face Hub."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

SIZE, PATCH, WIDTH, HIDDEN, HEADS, LAYERS = 32, 8, 48, 128, 3, 2


def write_tiny_siglip(folder, seed=0):
    """Write a model that maps 32 × 32 pictures to 48 features, and return its folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    vision = {
        "image_size": SIZE,
        "patch_size": PATCH,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
    }
    preprocessor = {"image_mean": [0.5, 0.4, 0.6], "image_std": [0.5, 0.3, 0.4]}
    (folder / "config.json").write_text(json.dumps({"model_type": "siglip", "vision_config": vision}))
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    save_file(_weights(np.random.default_rng(seed)), folder / "model.safetensors", {"format": "pt"})
    return folder


def _weights(rng):
    weights = {
        "embeddings.position_embedding.weight": rng.normal(0, 0.3, ((SIZE // PATCH) ** 2, WIDTH)),
        "head.probe": rng.normal(0, 1, (1, 1, WIDTH)),
    }

    def linear(prefix, outputs, *inputs):
        weights[f"{prefix}weight"] = rng.normal(0, np.prod(inputs) ** -0.5, (outputs, *inputs))
        weights[f"{prefix}bias"] = rng.normal(0, 0.1, outputs)

    def norm(prefix):
        weights[f"{prefix}weight"] = rng.uniform(0.5, 1.5, WIDTH)
        weights[f"{prefix}bias"] = rng.normal(0, 0.1, WIDTH)

    def mlp(prefix):
        linear(f"{prefix}fc1.", HIDDEN, WIDTH)
        linear(f"{prefix}fc2.", WIDTH, HIDDEN)

    linear("embeddings.patch_embedding.", WIDTH, 3, PATCH, PATCH)
    for layer in (f"encoder.layers.{index}." for index in range(LAYERS)):
        norm(f"{layer}layer_norm1.")
        for projection in ("q", "k", "v", "out"):
            linear(f"{layer}self_attn.{projection}_proj.", WIDTH, WIDTH)
        norm(f"{layer}layer_norm2.")
        mlp(f"{layer}mlp.")
    norm("post_layernorm.")
    linear("head.attention.in_proj_", 3 * WIDTH, WIDTH)
    linear("head.attention.out_proj.", WIDTH, WIDTH)
    norm("head.layernorm.")
    mlp("head.mlp.")
    return {f"vision_model.{name}": value.astype(np.float32) for name, value in weights.items()}
