"""Turn pictures into feature vectors on the CPU, with a SigLIP graph that is built once and cached."""

import hashlib
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.pace.vision.checkpoint import Checkpoint, find_checkpoint, unusable
from demosmith.pace.vision.siglip import GRAPH_REVISION, build_graph
from demosmith.storage import cache_folder

DEFAULT_MODEL = "google/siglip-base-patch16-224"


class Encoder:
    """SigLIP's pooled image features. Threads may share one encoder: it releases the GIL while it runs.

    Attributes:
        identity: A digest of the graph, weights included, so it changes whenever the features would.
        size: The side of the square pictures that it takes.
    """

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        self._session = _start_session(graph, threads)
        self._width: int = self._session.get_outputs()[0].shape[-1]
        self.identity: str = f"siglip-{hashlib.sha256(graph).hexdigest()[:24]}"
        self.size: int = self._session.get_inputs()[0].shape[0]

    def encode(self, pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
        """(B, size, size, 3) RGB pictures -> (B, D) features. No picture affects another's result."""
        if pictures.dtype != np.uint8 or pictures.shape[1:] != (self.size, self.size, 3):
            raise ValueError(
                f"expected uint8 of shape (B, {self.size}, {self.size}, 3), "
                f"not {pictures.dtype} of shape {pictures.shape}"
            )
        features = np.empty((len(pictures), self._width), np.float32)
        for index, picture in enumerate(pictures):
            features[index] = self._session.run(None, {"picture": np.ascontiguousarray(picture)})[0]
        return features


def load_encoder(model: str = "siglip", threads: int = 1) -> Encoder:
    """The encoder for a Hub id or a local folder; `siglip` stands for `DEFAULT_MODEL`.

    `threads` is the number of cores that work on one picture.
    """
    checkpoint = find_checkpoint(DEFAULT_MODEL if model == "siglip" else model)
    file = _graph_file(checkpoint)
    graph = _read_intact(file)
    if graph is None:
        graph = _build(checkpoint)
        _store(graph, file)
    return Encoder(graph, threads)


def _build(checkpoint: Checkpoint) -> bytes:
    weights = checkpoint.read_weights()
    try:
        return build_graph(checkpoint.architecture, weights)
    except KeyError as error:
        raise unusable(checkpoint.name, f"its weights lack SigLIP's tensor {error}") from error
    except (TypeError, ValueError) as error:
        raise unusable(checkpoint.name, f"its weights do not fit its config.json ({error})") from error


def _graph_file(checkpoint: Checkpoint) -> Path:
    """Named after the weights' size and times, because reading them all would slow every start."""
    weights = checkpoint.weights_file.resolve()
    status = weights.stat()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    key = repr((GRAPH_REVISION, checkpoint.architecture, str(weights), stamp))
    return cache_folder() / "encoders" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.graph"


def _read_intact(file: Path) -> bytes | None:
    """The stored graph, unless it is missing or differs from the checksum that precedes it."""
    try:
        with file.open("rb") as stream:
            checksum, graph = stream.read(hashlib.sha256().digest_size), stream.read()
    except OSError:
        return None
    return graph if hashlib.sha256(graph).digest() == checksum else None


def _store(graph: bytes, file: Path) -> None:
    partial = file.with_name(f".{file.name}.partial-{uuid.uuid4().hex[:8]}")
    with suppress(OSError):  # A full or read-only cache only costs the next run a rebuild.
        file.parent.mkdir(exist_ok=True)
        try:
            partial.write_bytes(hashlib.sha256(graph).digest() + graph)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def _start_session(graph: bytes, threads: int) -> Any:
    # ONNX Runtime reports its own start-up unless this is set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    # On x86 without VNNI, sums of uint8 × int8 products saturate. This selects exact kernels there.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
