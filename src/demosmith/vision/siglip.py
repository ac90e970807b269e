"""SigLIP's vision tower as an ONNX graph from one picture to its pooled features."""

from collections.abc import Mapping

import numpy as np

from demosmith.vision.checkpoint import Architecture
from demosmith.vision.graph import Affine, Floats, Graph, Port
from demosmith.vision.onnx_format import DATA_TYPES

GRAPH_REVISION = 3  # Raise it with any change to the graph, so that cached graphs are rebuilt.
_EXACT_LAYERS = 1  # Rounding in the first layer does the most harm, so it stays in float32.
_SENSITIVE = ("self_attn.v_proj.", "mlp.fc1.")  # the maps whose rounding matters most in the other layers


def build_graph(architecture: Architecture, weights: Mapping[str, Floats]) -> bytes:
    """A model from `picture`, (size, size, 3) uint8 RGB, to transformers' `pooler_output`, (1, width)."""
    layers = architecture.num_hidden_layers
    if f"encoder.layers.{layers}.mlp.fc1.weight" in weights:
        raise ValueError(f"they have more than {layers} layers")
    return _Tower(architecture, weights).build()


class _Tower:
    def __init__(self, architecture: Architecture, weights: Mapping[str, Floats]) -> None:
        self.architecture = architecture
        self.weights = weights
        self.width = len(weights["post_layernorm.bias"])
        self.heads = architecture.num_attention_heads
        self.graph = Graph()

    def build(self) -> bytes:
        graph = self.graph
        tokens = self.embed("picture")
        for index in range(self.architecture.num_hidden_layers):
            tokens = graph.add("Add", tokens, self.attend(tokens, index))
            tokens = graph.add("Add", tokens, self.feed_forward(tokens, index))
        features = self.refine(self.pool(self.normalise(tokens, "post_layernorm.")))
        size = self.architecture.image_size
        return graph.serialise(Port("picture", np.uint8, (size, size, 3)), Port(features, np.float32, (1, self.width)))

    def embed(self, picture: str) -> str:
        """One token for each patch: (patches, width). Pixels beyond the last whole patch are ignored."""
        graph = self.graph
        patch = self.architecture.patch_size
        grid = self.architecture.image_size // patch
        whole = graph.add("Slice", picture, np.zeros(2, np.int64), np.full(2, grid * patch, np.int64))
        patches = graph.add("Transpose", graph.reshape(whole, grid, patch, grid, -1), perm=[0, 2, 1, 3])
        pixels = graph.add("Cast", graph.reshape(patches, grid * grid, -1), to=DATA_TYPES[np.float32])
        kernel = self.weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0)
        mean = np.tile(np.array(self.architecture.image_mean, np.float32), patch * patch)
        std = np.tile(np.array(self.architecture.image_std, np.float32), patch * patch)
        positions = self.weights["embeddings.position_embedding.weight"].reshape(grid * grid, self.width)
        bias = positions + self.weights["embeddings.patch_embedding.bias"]
        layer = Affine(kernel.reshape(-1, self.width), bias)
        return graph.affine(pixels, layer.after_scaling(np.reciprocal(255 * std), -mean / std))

    def attend(self, tokens: str, index: int) -> str:
        graph = self.graph
        projected = (self.project(tokens, index, f"self_attn.{part}_proj.", "layer_norm1.") for part in "qkv")
        qkv = [graph.reshape(x, 1, -1, self.width) for x in projected]
        mixed = graph.reshape(graph.add("MultiHeadAttention", *qkv, num_heads=self.heads), -1, self.width)
        return self.project(mixed, index, "self_attn.out_proj.")

    def feed_forward(self, tokens: str, index: int) -> str:
        hidden = self.project(tokens, index, "mlp.fc1.", "layer_norm2.")
        return self.project(self.graph.add("FastGelu", hidden), index, "mlp.fc2.")

    def project(self, x: str, index: int, name: str, norm: str = "") -> str:
        """The linear map `name` of one transformer layer, after its layer norm if `norm` names one."""
        prefix = f"encoder.layers.{index}."
        layer = self.linear(prefix + name)
        if norm:
            x, layer = self.normalise_for(x, prefix + norm, layer)
        if index < _EXACT_LAYERS:
            return self.graph.affine(x, layer)
        if name in _SENSITIVE:
            return self.graph.centred_affine(x, layer)
        return self.graph.quantised_affine(x, layer)

    def normalise_for(self, x: str, prefix: str, layer: Affine) -> tuple[str, Affine]:
        """A layer norm and the map after it, rescaled so that both round well.

        A channel that the map hardly reads is shrunk, so that it does not use up the input's range
        (as in SmoothQuant, Xiao et al. 2023, but from the weights alone).
        """
        layer = layer.after_scaling(self.weights[f"{prefix}weight"], self.weights[f"{prefix}bias"])
        gain = np.maximum(np.linalg.norm(layer.weight, axis=1), np.float32(1e-6))
        x = self.graph.add("LayerNormalization", x, gain, epsilon=self.architecture.layer_norm_eps)
        return x, Affine(layer.weight / gain[:, None], layer.bias)

    def pool(self, tokens: str) -> str:
        """Attention from one learnt query: (patches, width) -> (1, width).

        The query is constant, so it folds into the keys' weights, and values are projected after averaging.
        """
        graph = self.graph
        per_head = (self.heads, -1, self.width)
        to_query, to_key, to_value = np.split(self.weights["head.attention.in_proj_weight"], 3)
        query_bias, _, value_bias = np.split(self.weights["head.attention.in_proj_bias"], 3)
        query = (to_query @ self.weights["head.probe"].ravel() + query_bias).reshape(self.heads, -1)
        to_score = np.einsum("hd,hdw->wh", query, to_key.reshape(per_head)) * query.shape[1] ** -0.5
        scores = graph.add("Transpose", graph.add("MatMul", tokens, to_score))
        averages = graph.add("MatMul", graph.add("Softmax", scores), tokens)
        values = graph.add("MatMul", graph.reshape(averages, *per_head), to_value.reshape(per_head).swapaxes(1, 2))
        joined = graph.add("Add", graph.reshape(values, 1, self.width), value_bias)
        return graph.affine(joined, self.linear("head.attention.out_proj."))

    def refine(self, pooled: str) -> str:
        graph = self.graph
        hidden = graph.affine(self.normalise(pooled, "head.layernorm."), self.linear("head.mlp.fc1."))
        return graph.add("Add", pooled, graph.affine(graph.add("FastGelu", hidden), self.linear("head.mlp.fc2.")))

    def normalise(self, x: str, prefix: str) -> str:
        scale = self.weights[f"{prefix}weight"]
        shift = self.weights[f"{prefix}bias"]
        return self.graph.add("LayerNormalization", x, scale, shift, epsilon=self.architecture.layer_norm_eps)

    def linear(self, prefix: str) -> Affine:
        return Affine(self.weights[f"{prefix}weight"].T, self.weights[f"{prefix}bias"])
