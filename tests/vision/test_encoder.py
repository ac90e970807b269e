import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from demosmith.errors import EncoderError
from demosmith.files.cache import cache_folder
from demosmith.vision import checkpoint, siglip
from demosmith.vision import encoder as encoding
from demosmith.vision.choice import DEFAULT_MODEL
from demosmith.vision.encoder import load_encoder
from demosmith.vision.graph import Affine, Graph, Port
from tests.tiny_siglip import HEADS, LAYERS, PATCH, SIZE, WIDTH, write_tiny_siglip


@pytest.fixture
def model(tmp_path):
    return write_tiny_siglip(tmp_path / "model")


@pytest.fixture
def pictures():
    pictures = np.random.default_rng(0).integers(0, 256, (8, SIZE, SIZE, 3), np.uint8)
    pictures[0], pictures[1] = 0, 255
    return pictures


@pytest.fixture
def builds(monkeypatch):
    """A list that grows each time a graph is built."""
    calls = []

    def build_graph(architecture, weights):
        calls.append(architecture)
        return siglip.build_graph(architecture, weights)

    monkeypatch.setattr(encoding, "build_graph", build_graph)
    return calls


def literal_siglip(folder, picture):
    """The forward pass in float64, step by step, with nothing folded."""
    stored = load_file(folder / "model.safetensors")
    weights = {name.removeprefix("vision_model."): value.astype(float) for name, value in stored.items()}
    preprocessor = json.loads((folder / "preprocessor_config.json").read_text())

    def linear(x, name):
        return x @ weights[f"{name}weight"].T + weights[f"{name}bias"]

    def norm(x, name):
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return standard * weights[f"{name}weight"] + weights[f"{name}bias"]

    def mlp(x, name):
        h = linear(x, f"{name}fc1.")
        return linear(h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))), f"{name}fc2.")

    def attention(queries, keys, values):
        heads = []
        for part in np.split(np.arange(WIDTH), HEADS):
            scores = np.exp(queries[:, part] @ keys[:, part].T / np.sqrt(len(part)))
            heads.append(scores / scores.sum(1, keepdims=True) @ values[:, part])
        return np.hstack(heads)

    pixels = ((picture / 255 - preprocessor["image_mean"]) / preprocessor["image_std"]).transpose(2, 0, 1)
    starts = range(0, SIZE, PATCH)
    patches = [pixels[:, top : top + PATCH, left : left + PATCH] for top in starts for left in starts]
    x = np.einsum("pcyx,wcyx->pw", patches, weights["embeddings.patch_embedding.weight"])
    x += weights["embeddings.patch_embedding.bias"] + weights["embeddings.position_embedding.weight"]
    for layer in (f"encoder.layers.{index}." for index in range(LAYERS)):
        normed = norm(x, f"{layer}layer_norm1.")
        mixed = attention(*(linear(normed, f"{layer}self_attn.{part}_proj.") for part in "qkv"))
        x += linear(mixed, f"{layer}self_attn.out_proj.")
        x += mlp(norm(x, f"{layer}layer_norm2."), f"{layer}mlp.")
    x = norm(x, "post_layernorm.")
    query = linear(weights["head.probe"][0], "head.attention.in_proj_")[:, :WIDTH]
    _, keys, values = np.hsplit(linear(x, "head.attention.in_proj_"), 3)
    pooled = linear(attention(query, keys, values), "head.attention.out_proj.")
    return (pooled + mlp(norm(pooled, "head.layernorm."), "head.mlp."))[0]


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def relative_errors(actual, expected):
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)


def edit_config(model, model_type="siglip", **vision):
    config = json.loads((model / "config.json").read_text())
    config = {"model_type": model_type, "vision_config": config["vision_config"] | vision}
    (model / "config.json").write_text(json.dumps(config))


def edit_weights(model, change):
    weights = load_file(model / "model.safetensors")
    change(weights)
    save_file(weights, model / "model.safetensors")


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-20])


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def run_affine(method, x, layer):
    graph = Graph()
    result = Port(method(graph, "x", layer), np.float32, (len(x), len(layer.bias)))
    built = graph.serialise(Port("x", np.float32, x.shape), result)
    session = encoding._start_session(built, unsigned_weights=encoding._signed_weights_saturate())
    return session.run(None, {"x": x})[0]


def test_features_match_the_literal_forward_pass(model, pictures):
    encoder = load_encoder(str(model))
    features = encoder.encode(pictures)
    assert (encoder.size, features.shape, features.dtype) == (SIZE, (len(pictures), WIDTH), np.float32)
    assert relative_errors(features, [literal_siglip(model, picture) for picture in pictures]).max() < 0.02


def test_rounding_to_8_bits_is_the_only_approximation(model, pictures, monkeypatch):
    monkeypatch.setattr(siglip, "_EXACT_LAYERS", LAYERS)
    expected = [literal_siglip(model, picture) for picture in pictures]
    np.testing.assert_allclose(load_encoder(str(model)).encode(pictures), expected, atol=1e-4)


def test_channels_that_are_switched_off_do_no_harm(model, pictures):
    def switch_off(weights):
        weights["vision_model.encoder.layers.1.layer_norm1.weight"][3] = 0
        weights["vision_model.encoder.layers.1.mlp.fc1.weight"][:] = 0
        weights["vision_model.encoder.layers.1.mlp.fc1.bias"][:] = 0

    edit_weights(model, switch_off)
    expected = [literal_siglip(model, picture) for picture in pictures]
    assert relative_errors(load_encoder(str(model)).encode(pictures), expected).max() < 0.02


def test_a_huge_channel_or_row_does_not_drown_the_others():
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal((8, 128), np.float32), rng.standard_normal((128, 64), np.float32)
    x[:, 5], weight[5] = 30, 0
    x[0] *= 1000
    result = run_affine(Graph.quantised_affine, x, Affine(weight, np.zeros(64, np.float32)))
    assert relative_errors(result, x @ weight).max() < 0.04


def test_centring_spares_what_the_rows_have_in_common():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((8, 128), np.float32) + 100 * rng.standard_normal(128, np.float32)
    layer = Affine(rng.standard_normal((128, 64), np.float32), np.ones(64, np.float32))
    result = run_affine(Graph.centred_affine, x, layer)
    assert relative_errors(result, x @ layer.weight + layer.bias).max() < 5e-4


def test_the_kernels_for_cpus_without_vnni_give_the_same_features(model, pictures, monkeypatch):
    expected = load_encoder(str(model)).encode(pictures)
    monkeypatch.setattr(encoding, "_signed_weights_saturate", lambda: True)
    np.testing.assert_allclose(load_encoder(str(model)).encode(pictures), expected, atol=1e-5)


def test_a_picture_gets_the_same_features_in_any_batch_and_thread(model, pictures):
    encoder = load_encoder(str(model))
    alone = np.concatenate([encoder.encode(picture[None]) for picture in pictures])
    rng = np.random.default_rng(0)
    batches = [rng.integers(len(pictures), size=size) for size in range(20)]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(encoder.encode, [pictures[batch] for batch in batches])
    for batch, features in zip(batches, results, strict=True):
        np.testing.assert_array_equal(features, alone[batch])


def test_pictures_need_not_be_contiguous(model, pictures):
    encoder, mirrored = load_encoder(str(model)), pictures[:, :, ::-1]
    np.testing.assert_array_equal(encoder.encode(mirrored), encoder.encode(mirrored.copy()))


@pytest.mark.parametrize("spoil", [lambda p: p / 255, lambda p: p[0], lambda p: p[:, 1:]])
def test_pictures_of_the_wrong_type_or_shape_are_refused(model, pictures, spoil):
    with pytest.raises(ValueError, match=rf"expected uint8 of shape \(B, {SIZE}, {SIZE}, 3\)"):
        load_encoder(str(model)).encode(spoil(pictures))


def test_the_graph_is_built_once(model, pictures, builds):
    first, second = load_encoder(str(model)), load_encoder(str(model))
    assert len(builds) == 1
    assert first.identity == second.identity
    np.testing.assert_array_equal(first.encode(pictures), second.encode(pictures))


def test_a_new_revision_rebuilds_the_graph(model, builds, monkeypatch):
    load_encoder(str(model))
    monkeypatch.setattr(encoding, "GRAPH_REVISION", siglip.GRAPH_REVISION + 1)
    load_encoder(str(model))
    assert len(builds) == 2


def test_the_identity_follows_the_weights_and_not_the_folder(model, tmp_path):
    identity = load_encoder(str(model)).identity
    assert load_encoder(str(shutil.copytree(model, tmp_path / "copy"))).identity == identity
    assert load_encoder(str(write_tiny_siglip(model, seed=1))).identity != identity


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit, lambda file: file.write_bytes(b"")])
def test_a_damaged_cache_is_repaired(model, pictures, builds, damage):
    expected = load_encoder(str(model)).encode(pictures)
    (file,) = (cache_folder() / "encoders").glob("*/*")
    damage(file)
    for _ in range(2):
        np.testing.assert_array_equal(load_encoder(str(model)).encode(pictures), expected)
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_only_costs_a_rebuild(model, builds):
    (cache_folder() / "encoders").touch()
    assert load_encoder(str(model)).identity == load_encoder(str(model)).identity
    assert len(builds) == 2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda m: (m / "config.json").unlink(), "has no config.json"),
        (lambda m: (m / "preprocessor_config.json").unlink(), "has no preprocessor_config.json"),
        (lambda m: (m / "model.safetensors").unlink(), "has no model.safetensors"),
        (lambda m: cut_short(m / "config.json"), "config.json is cut short or damaged"),
        (lambda m: cut_short(m / "model.safetensors"), "model.safetensors is cut short or damaged"),
        (lambda m: edit_config(m, model_type="clip"), "not a SigLIP model .*'clip'"),
        (lambda m: edit_config(m, hidden_act="relu"), "activation, relu,"),
        (lambda m: edit_config(m, num_hidden_layers=LAYERS + 1), f"lack .*encoder.layers.{LAYERS}"),
        (lambda m: edit_config(m, num_hidden_layers=LAYERS - 1), "do not fit its config.json"),
        (lambda m: edit_config(m, image_size=2 * SIZE), "do not fit its config.json"),
        (lambda m: edit_config(m, num_attention_heads=5), "do not fit its config.json"),
        (lambda m: edit_config(m, patch_size=0), "do not fit its config.json"),
        (lambda m: edit_weights(m, lambda w: w.pop("vision_model.head.probe")), "lack .*head.probe"),
        (lambda m: edit_weights(m, lambda w: w["vision_model.head.probe"].fill(np.nan)), "not finite"),
    ],
)
def test_an_unusable_model_is_refused_with_cause_and_remedy(model, spoil, cause):
    spoil(model)
    with pytest.raises(EncoderError, match=cause) as refusal:
        load_encoder(str(model))
    assert str(model) in str(refusal.value)
    assert "--encoder none" in str(refusal.value)


@pytest.fixture
def offline(monkeypatch):
    def download(*_):
        raise ConnectionError("no route to the Hub.\nA long explanation follows.")

    monkeypatch.setattr(checkpoint, "hf_hub_download", download)
    monkeypatch.setattr(checkpoint, "try_to_load_from_cache", lambda *_: None)


@pytest.mark.usefixtures("offline")
def test_a_failed_download_is_reported_with_cause_and_remedy():
    with pytest.raises(EncoderError, match=r"cannot be downloaded \(no route to the Hub\)") as refusal:
        load_encoder(DEFAULT_MODEL)
    assert DEFAULT_MODEL in str(refusal.value)
    assert "Give --encoder a local folder" in str(refusal.value)


@pytest.mark.usefixtures("offline")
def test_a_downloaded_model_loads_offline(model, monkeypatch):
    monkeypatch.setattr(checkpoint, "try_to_load_from_cache", lambda _, name: str(model / name))
    assert load_encoder(DEFAULT_MODEL).identity == load_encoder(str(model)).identity


def transformers_siglip(model, pictures, mean=0.5, std=0.5):
    import torch
    from transformers import SiglipVisionModel

    pixels = torch.from_numpy((pictures / 255 - mean) / std).float().permute(0, 3, 1, 2)
    with torch.inference_mode():
        return SiglipVisionModel.from_pretrained(model)(pixel_values=pixels).pooler_output.numpy()


def sample_frames(dataset, size, count=12):
    videos = sorted(dataset.rglob("*.mp4"))
    frames = []
    for index in range(count):
        with av.open(str(videos[index * len(videos) // count])) as container:
            container.seek(container.duration * index // count)
            frames.append(np.asarray(next(container.decode(video=0)).to_image().resize((size, size))))
    return np.stack(frames)


@pytest.mark.heavy
def test_the_literal_forward_pass_matches_transformers(model, pictures):
    preprocessor = json.loads((model / "preprocessor_config.json").read_text())
    expected = transformers_siglip(model, pictures, preprocessor["image_mean"], preprocessor["image_std"])
    np.testing.assert_allclose([literal_siglip(model, picture) for picture in pictures], expected, atol=1e-4)


@pytest.mark.heavy
@pytest.mark.parametrize("dataset", ["g1_bottle_v21", "lingzu_panel_v30", "pusht_v30", "so101_cloth_v21"])
def test_the_default_encoder_matches_transformers_on_real_pictures(demos, dataset):
    encoder = load_encoder(DEFAULT_MODEL)
    frames = sample_frames(demos / dataset, encoder.size)
    features, expected = encoder.encode(frames), transformers_siglip(DEFAULT_MODEL, frames)
    assert cosines(features, expected).min() >= 0.999
    # Frames of one scene are all alike, so what tells them apart has to survive as well.
    assert cosines(features - features.mean(0), expected - expected.mean(0)).min() >= 0.98


@pytest.mark.heavy
def test_the_default_encoder_matches_transformers_on_blank_pictures():
    encoder = load_encoder(DEFAULT_MODEL)
    blanks = np.stack([np.full((encoder.size, encoder.size, 3), grey, np.uint8) for grey in (0, 128, 255)])
    assert cosines(encoder.encode(blanks), transformers_siglip(DEFAULT_MODEL, blanks)).min() >= 0.999
