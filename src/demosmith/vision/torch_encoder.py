"""Any Hugging Face vision encoder through torch: in half precision on a GPU, and in full on the CPU."""

import hashlib
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel

from demosmith.vision.checkpoint import read_json, unusable

BATCH = 64


class TorchEncoder:
    """Encodes a picture as the model's pooled features or, if it has no pooler, as the mean of its tokens."""

    def __init__(self, model: str, device: str) -> None:
        self.batch = 8 if device == "cpu" else BATCH
        self._device = torch.device(device)
        processing = read_json(model, "preprocessor_config.json")
        try:
            loaded, loading_info = AutoModel.from_pretrained(
                model, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise unusable(model, str(error).strip().partition("\n")[0].rstrip(".")) from error
        self._model = getattr(loaded, "vision_model", loaded).eval()
        if self._model.main_input_name != "pixel_values" and not hasattr(loaded, "vision_model"):
            raise unusable(model, "it does not take pictures")
        # A classifier's checkpoint has no weights for the pooler, which would be random.
        self._pools = not any("pooler" in key for key in loading_info["missing_keys"])
        self.size: int = _side(processing) or self._model.config.image_size
        self._dtype = torch.float32 if device == "cpu" else torch.float16
        self._mean = 255 * torch.tensor(processing.get("image_mean", [0.5] * 3), device=device).reshape(-1, 1, 1)
        self._std = 255 * torch.tensor(processing.get("image_std", [0.5] * 3), device=device).reshape(-1, 1, 1)
        digest = hashlib.sha256(repr((processing, self._dtype, self._pools)).encode())
        for name, weights in self._model.state_dict().items():
            if self._pools or "pooler" not in name:
                digest.update(weights.float().numpy().tobytes())
        self.identity = f"torch-{digest.hexdigest()[:24]}"
        self._model.to(self._device, self._dtype)

    @torch.inference_mode()
    def encode(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(B, size, size, 3) RGB pictures → (B, D) features."""
        pixels = (torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) - self._mean) / self._std
        output = self._model(pixel_values=pixels.to(self._dtype))
        pooled = getattr(output, "pooler_output", None) if self._pools else None
        features = output.last_hidden_state.mean(dim=1) if pooled is None else pooled.flatten(1)
        return features.float().cpu().numpy()


def _side(processing: dict[str, Any]) -> int | None:
    size = processing.get("crop_size") or processing.get("size")
    return size.get("height") or size.get("shortest_edge") if isinstance(size, dict) else size
