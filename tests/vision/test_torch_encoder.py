import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.errors import UsageError
from demosmith.running.machine import one_ahead
from demosmith.vision.choice import EncoderChoice
from tests.builders import numbered_picture


@pytest.mark.heavy
def test_siglip_through_torch_agrees_with_the_onnx_path(demos):
    corpus = open_corpus(demos / "g1_bottle_v21")
    pictures = np.array(list(corpus.pictures(0, corpus.cameras[0].name, np.array([0, 150, 300]), 224)))
    ours, theirs = (EncoderChoice("siglip", device).load().encode(pictures) for device in ("onnx", "cpu"))
    cosines = np.sum(ours * theirs, axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert cosines.min() > 0.999


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["Dinov2Model", "ResNetModel", "ViTForImageClassification"])
def test_any_vision_encoder_is_taken(tmp_path, recording, kind):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64, "patch_size": 16}
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]} if "ResNet" in kind else sizes
    model = getattr(transformers, kind)
    model(model.config_class(**sizes)).save_pretrained(tmp_path / "model")
    (tmp_path / "model/preprocessor_config.json").write_text('{"size": {"shortest_edge": 64}}')
    pictures = np.array([numbered_picture(number) for number in (5, 900)])
    first, second = (EncoderChoice(str(tmp_path / "model")).load() for _ in range(2))
    np.testing.assert_array_equal(first.encode(pictures), second.encode(pictures))
    assert first.identity == second.identity
    assert (
        demosmith.debias(recording, tmp_path / "plan", method="paper", encoder=str(tmp_path / "model")).images_encoded
        > 5
    )


def test_decoding_ahead_keeps_the_order_and_passes_errors_on():
    assert list(one_ahead(range(5))) == [0, 1, 2, 3, 4]
    with pytest.raises(ZeroDivisionError):
        list(one_ahead(1 / number for number in (1, 0)))


def test_an_unknown_device_is_refused():
    with pytest.raises(UsageError, match="Choose auto"):
        EncoderChoice("siglip", "tpu")
