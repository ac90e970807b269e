"""Find a SigLIP checkpoint, in a folder or on the Hugging Face Hub, and read its vision tower."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from demosmith.errors import EncoderError

_TOWER_PARTS = ("embeddings.", "encoder.", "post_layernorm.", "head.")


@dataclass(frozen=True)
class Architecture:
    """The settings of a vision tower. A checkpoint leaves out those that have transformers' defaults."""

    image_size: int = 224
    patch_size: int = 16
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"
    image_mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    image_std: tuple[float, ...] = (0.5, 0.5, 0.5)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    architecture: Architecture
    weights_file: Path

    def read_weights(self) -> dict[str, NDArray[np.float32]]:
        """The vision tower's tensors, named without `vision_model.`."""
        try:
            with safe_open(self.weights_file, framework="numpy") as file:
                stored = {key.removeprefix("vision_model."): key for key in list(file.keys())}
                weights = {
                    name: file.get_tensor(key).astype(np.float32, copy=False)
                    for name, key in stored.items()
                    if name.startswith(_TOWER_PARTS)
                }
        except (SafetensorError, OSError, TypeError) as error:
            raise _damaged(self.name, self.weights_file, error) from error
        for name, tensor in weights.items():
            if not np.isfinite(tensor).all():  # Rounding to integers would hide it.
                raise _damaged(self.name, self.weights_file, f"{name} is not finite")
        return weights


def find_checkpoint(model: str) -> Checkpoint:
    """The checkpoint in the folder `model`, or else the Hub's of that name, downloaded if need be."""
    # The weights come last, so that a wrong model is refused before the long download.
    config = read_json(model, "config.json")
    if not is_siglip(model):
        cause = f"it is not a SigLIP model (its model_type is {config.get('model_type')!r})"
        raise unusable(model, cause, "Other encoders need the extra `torch`. ")
    settings = read_json(model, "preprocessor_config.json") | (config.get("vision_config") or config)
    known = {field.name: settings[field.name] for field in fields(Architecture) if field.name in settings}
    architecture = Architecture(**known)
    if architecture.hidden_act != Architecture.hidden_act:
        raise unusable(model, f"its activation, {architecture.hidden_act}, is not SigLIP's")
    return Checkpoint(model, architecture, _find_file(model, "model.safetensors"))


def is_siglip(model: str) -> bool:
    return read_json(model, "config.json").get("model_type") in ("siglip", "siglip_vision_model")


def unusable(model: str, cause: str, first_remedy: str = "") -> EncoderError:
    return EncoderError(
        f"cannot load the encoder {model}: {cause}.\n{first_remedy}"
        "Give --encoder a local folder that holds a SigLIP model, or do without images with --encoder none."
    )


def _damaged(model: str, file: Path, cause: Exception | str) -> EncoderError:
    return unusable(model, f"{file} is cut short or damaged ({cause})", "Delete it and download it again. ")


def read_json(model: str, name: str) -> dict[str, Any]:
    file = _find_file(model, name)
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise _damaged(model, file, error) from error


def _find_file(model: str, name: str) -> Path:
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return _fetch(model, name)
    if not (folder / name).is_file():
        raise unusable(model, f"the folder has no {name}")
    return folder / name


def _fetch(model: str, name: str) -> Path:
    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except Exception as error:  # The Hub's client lets through the errors of whichever HTTP library it uses.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise unusable(model, f"it is not a folder, and {name} cannot be downloaded ({reason})") from error
