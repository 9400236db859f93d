"""Tiny models with random weights, saved as their publishers would."""

import numpy as np
import pytest

from ostend import OstendError
from ostend.encoders import load_encoder, spec_for
from ostend.images.decoding import picture_from
from tests.encoders.test_models import needs_transformers
from tests.images.samples import photo

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = TINY | {"image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}


@pytest.fixture
def transformers():
    needs_transformers()
    import transformers

    transformers.set_seed(0)
    return transformers


def encoder_of(model, processor, folder):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return load_encoder(spec_for(f"hf:{folder}"))


def test_a_classifier_gives_its_class_token_and_not_an_untrained_pooler(transformers, tmp_path):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION)).eval()
    processor = transformers.ViTImageProcessorPil(size=SQUARE)
    image = photo((32, 32))
    expected = model.vit(**processor(image, return_tensors="pt")).last_hidden_state[:, 0].detach()
    np.testing.assert_allclose(
        encoder_of(model, processor, tmp_path).encode([picture_from(image)]), expected, atol=1e-5
    )


def test_a_processor_that_would_crop_sees_the_edges(transformers, tmp_path):
    model = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=TINY, vision_config=VISION, projection_dim=12)
    )
    processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 40}, crop_size=SQUARE)
    marked = photo()
    marked.paste("red", (0, 0, 8, 80))
    vectors = encoder_of(model, processor, tmp_path).encode([picture_from(photo()), picture_from(marked)])
    assert vectors.shape == (2, 12)
    assert np.abs(vectors[0] - vectors[1]).max() > 1e-3


def test_batches_as_on_a_gpu_give_the_same_vectors(transformers, tmp_path):
    model = transformers.ResNetModel(
        transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    )
    encoder = encoder_of(model, transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}), tmp_path)
    pictures = [picture_from(photo().rotate(40 * turn)) for turn in range(5)]
    encoder.batch_size = 1
    alone = encoder.encode(pictures)
    encoder.batch_size = 4
    assert alone.shape == (5, 16)
    np.testing.assert_allclose(encoder.encode(pictures), alone, atol=1e-5)


def test_models_that_cannot_serve_are_refused(transformers, tmp_path):
    processor = transformers.ViTImageProcessorPil(size=SQUARE)
    with pytest.raises(OstendError, match="as an image model"):
        encoder_of(transformers.BertModel(transformers.BertConfig(**TINY)), processor, tmp_path / "text")
    with pytest.raises(OstendError, match="a different vector each time"):
        encoder_of(
            transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION)), processor, tmp_path / "masking"
        )
