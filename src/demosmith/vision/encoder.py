"""Turn pictures into feature vectors on the CPU, with a SigLIP graph that is built once and cached."""

import hashlib
import os
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from demosmith.files.cache import cache_folder
from demosmith.files.outputs import whole_file
from demosmith.vision.checkpoint import Checkpoint, find_checkpoint, unusable
from demosmith.vision.graph import Graph, Port
from demosmith.vision.siglip import GRAPH_REVISION, build_graph


class Encoder:
    """SigLIP's pooled image features. Threads may share one encoder: it releases the GIL while it runs.

    Attributes:
        identity: A digest of the graph, weights included, so it changes whenever the features would.
        size: The side of the square pictures that it takes.
    """

    batch = 1

    def __init__(self, graph: Path | bytes, digest: str) -> None:
        self._session = _start_session(graph, unsigned_weights=_signed_weights_saturate())
        self._width: int = self._session.get_outputs()[0].shape[-1]
        self.identity: str = f"siglip-{digest[:24]}"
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


def load_encoder(model: str) -> Encoder:
    """The encoder for a Hub id or a local folder."""
    checkpoint = find_checkpoint(model)
    return Encoder(*(_intact_graph(checkpoint) or _build_once(checkpoint)))


def prepare_encoder(model: str) -> None:
    checkpoint = find_checkpoint(model)
    if not any(_graph_folder(checkpoint).glob("*.onnx")):
        _build_once(checkpoint)


def _build_once(checkpoint: Checkpoint) -> tuple[Path | bytes, str]:
    """Building takes a gigabyte, so of several processes one does it and the others wait."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(_graph_folder(checkpoint).with_suffix(".lock")))
        return _intact_graph(checkpoint) or _build_and_store(checkpoint)


def _build_and_store(checkpoint: Checkpoint) -> tuple[Path | bytes, str]:
    """Returns the graph and its digest. ONNX Runtime would keep a copy of the bytes, so it gets the file."""
    try:
        graph = build_graph(checkpoint.architecture, checkpoint.read_weights())
    except KeyError as error:
        raise unusable(checkpoint.name, f"its weights lack SigLIP's tensor {error}") from error
    except (ArithmeticError, TypeError, ValueError) as error:
        raise unusable(checkpoint.name, f"its weights do not fit its config.json ({error})") from error
    digest = hashlib.sha256(graph).hexdigest()
    file = _graph_folder(checkpoint) / f"{digest}.onnx"
    try:
        with whole_file(file) as partial:
            partial.write_bytes(graph)
    except OSError:  # A full cache only costs the next run a rebuild.
        return graph, digest
    return file, digest


def _graph_folder(checkpoint: Checkpoint) -> Path:
    """Where the graph is cached. It depends on the weights' size and times, since hashing them is slow."""
    weights = checkpoint.weights_file.resolve()
    status = weights.stat()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    key = repr((GRAPH_REVISION, checkpoint.architecture, str(weights), stamp))
    return cache_folder() / "encoders" / hashlib.sha256(key.encode()).hexdigest()[:24]


def _intact_graph(checkpoint: Checkpoint) -> tuple[Path, str] | None:
    """The cached graph and its digest, after which it is named. None if it is missing or damaged."""
    with suppress(OSError):
        for file in _graph_folder(checkpoint).glob("*.onnx"):
            if hashlib.sha256(file.read_bytes()).hexdigest() == file.stem:
                return file, file.stem
    return None


@cache
def _signed_weights_saturate() -> bool:
    """Whether this CPU's kernel clips sums of uint8 × int8 products to 16 bits, as on x86 without VNNI."""
    graph = Graph()
    shape = (64, 64)
    one = np.array(1, np.float32)
    product = graph.add("MatMulIntegerToFloat", "levels", np.full(shape, 127, np.int8), one, one)
    probe = graph.serialise(Port("levels", np.uint8, shape), Port(product, np.float32, shape))
    session = _start_session(probe, unsigned_weights=False)
    (sums,) = session.run(None, {"levels": np.full(shape, 255, np.uint8)})
    return bool((sums != shape[1] * 255 * 127).any())


def _start_session(graph: Path | bytes, *, unsigned_weights: bool) -> Any:
    # ONNX Runtime reports its own start-up unless this is set before the import.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    if unsigned_weights:  # Exact on every CPU, but less than half as fast on some that do not need it.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
