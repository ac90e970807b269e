"""Which encoder runs, and on what."""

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
    """`identity` changes whenever the features would. It takes up to a `batch` of square pictures of this `size`."""

    identity: str
    size: int
    batch: int

    def encode(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class EncoderChoice:
    """`device` is `auto`, `onnx` for the CPU without torch, or one of torch's. Each process loads it once a run."""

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
        """Download and build what the workers would otherwise each do for themselves."""
        from demosmith.vision.encoder import prepare_encoder

        if self._device() == "onnx":
            prepare_encoder(self.name)

    def load(self) -> PictureEncoder:
        return _loaded(self)

    def _device(self) -> str:
        from demosmith.vision.checkpoint import is_siglip

        has_torch = bool(find_spec("torch") and find_spec("transformers"))
        if self.device == "auto":
            return (_gpu() or ("onnx" if is_siglip(self.name) else "cpu")) if has_torch else "onnx"
        if self.device != "onnx" and not has_torch:
            raise missing_extra(f"--device {self.device}", "torch", "torch or transformers")
        if self.device not in ("onnx", "cpu", _gpu(), *_cuda_devices()):
            raise UsageError(f"torch finds no device {self.device} here.\nLeave --device out to use what there is.")
        return self.device


@lru_cache(1)
def _loaded(choice: EncoderChoice) -> PictureEncoder:
    if (device := choice._device()) == "onnx":
        from demosmith.vision.encoder import load_encoder

        return load_encoder(choice.name)
    from demosmith.vision.torch_encoder import TorchEncoder

    return TorchEncoder(choice.name, device)


def _gpu() -> str | None:
    # Importing torch takes seconds, so it is asked only where there may be one.
    if not (shutil.which("nvidia-smi") or shutil.which("rocm-smi") or platform.system() == "Darwin"):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def _cuda_devices() -> list[str]:
    import torch

    return ["cuda", *(f"cuda:{number}" for number in range(count))] if (count := torch.cuda.device_count()) else []
