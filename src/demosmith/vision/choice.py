"""Choose the encoder and the device that it runs on."""

import platform
import re
import shutil
import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from demosmith.errors import UsageError, missing_extra

DEFAULT_MODEL = "google/siglip-base-patch16-224"
# Each process that feeds a GPU holds a copy of the model there.
PROCESSES_PER_GPU = 4


class PictureEncoder(Protocol):
    """`identity` changes whenever the features would. `encode` takes up to `batch` pictures of `size` × `size`."""

    identity: str
    size: int
    batch: int

    def encode(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class EncoderChoice:
    """A model, loaded once a run in each process. `device` is `auto`, `onnx` (the CPU without torch) or torch's."""

    model: str
    device: str = "auto"
    run: uuid.UUID = field(default_factory=uuid.uuid4, repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|onnx|cpu|mps|cuda(:\d+)?", self.device):
            raise UsageError(f"--device is {self.device}.\nChoose auto, onnx, cpu, cuda, cuda:N or mps.")

    @property
    def name(self) -> str:
        return DEFAULT_MODEL if self.model == "siglip" else self.model

    @property
    def on_gpu(self) -> bool:
        return self._device() not in ("onnx", "cpu")

    def prepare(self) -> None:
        """Download the model and build its graph once, before the workers load it."""
        from demosmith.vision.encoder import prepare_encoder  # protobuf

        if self._device() == "onnx":
            prepare_encoder(self.name)

    def load(self) -> PictureEncoder:
        return _loaded(self)

    def load_on_cpu(self) -> None:
        """If that is where it will run. A GPU has room for only a few processes' copies."""
        if self._device() == "onnx":
            self.load()

    def _device(self) -> str:
        from demosmith.vision.checkpoint import is_siglip  # huggingface_hub

        has_torch = bool(find_spec("torch") and find_spec("transformers"))
        if self.device == "onnx" or (self.device == "auto" and not has_torch):
            return "onnx"
        if self.device == "auto":
            return _gpu() or ("onnx" if is_siglip(self.name) else "cpu")
        if not has_torch:
            raise missing_extra(f"--device {self.device}", "torch", "torch or transformers")
        if self.device not in ("cpu", _gpu(), *_cuda_devices()):
            raise UsageError(f"torch finds no device {self.device} here.\nLeave --device out to use what there is.")
        return self.device


@lru_cache(1)
def _loaded(choice: EncoderChoice) -> PictureEncoder:
    if (device := choice._device()) == "onnx":
        from demosmith.vision.encoder import load_encoder  # protobuf

        return load_encoder(choice.name)
    from demosmith.vision.torch_encoder import TorchEncoder  # torch

    return TorchEncoder(choice.name, device)


def _gpu() -> str | None:
    # Importing torch takes seconds, so it is asked only where there may be a GPU.
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi") or platform.system() == "Darwin"):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def _cuda_devices() -> list[str]:
    import torch  # optional

    count = torch.cuda.device_count()
    return ["cuda", *(f"cuda:{number}" for number in range(count))] if count else []
