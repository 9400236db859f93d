"""The built-in encoders against transformers. The first run downloads the weights."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import constants
from PIL import Image
from safetensors.numpy import load_file, save_file

from ostend import OstendError
from ostend.encoders import dinov2, fetch_weights, load_encoder, spec_for
from ostend.encoders.builtin import run
from ostend.encoders.squares import patches_of
from ostend.encoders.weights import PUBLISHED, WEIGHTS_FILE, hub_files, hub_snapshot
from ostend.images.decoding import picture_from
from tests.images.samples import photo
from tests.shared_data import skip_outside_ci

PICTURES = [picture_from(photo((320, 214), name)) for name in ("china", "flower")]


@cache
def weights_folder(name):
    try:
        return hub_files(PUBLISHED[name], PUBLISHED[name].revision)
    except OstendError:
        skip_outside_ci(f"needs the network to download {name}")


def built_in(name):
    weights_folder(name)
    return load_encoder(spec_for(name))


def needs_transformers():
    if not (find_spec("torch") and find_spec("transformers")):
        skip_outside_ci("needs the extra hf")


def reference(name):
    needs_transformers()
    weights_folder(name)
    return load_encoder(spec_for(f"hf:{PUBLISHED[name].repository}@{PUBLISHED[name].revision}"))


def cosines(one, other):
    return (one * other).sum(axis=1) / np.linalg.norm(one, axis=1) / np.linalg.norm(other, axis=1)


@pytest.mark.parametrize(("name", "least"), [("dinov2", 0.99), ("siglip", 0.99)])
def test_vectors_are_close_to_those_of_transformers(name, least):
    assert cosines(built_in(name).encode(PICTURES), reference(name).encode(PICTURES)).min() > least


def test_without_its_shortcuts_the_graph_equals_transformers():
    graph = dinov2.image_graph(load_file(weights_folder("dinov2") / WEIGHTS_FILE), exact=True)
    vector = run(onnxruntime.InferenceSession(graph), patches_of(PICTURES[0].pixels.resize((224, 224)), 256))
    np.testing.assert_allclose(vector, reference("dinov2").encode(PICTURES[:1])[0], atol=2e-3)


def test_a_vector_depends_on_neither_its_batch_nor_threads():
    encoder = built_in("dinov2")
    together = encoder.encode([picture_from(Image.new("RGB", (9, 9), "white")), *PICTURES])[1:]
    with ThreadPoolExecutor(2) as pool:
        alone = np.concatenate(list(pool.map(encoder.encode, [[picture] for picture in PICTURES])))
    np.testing.assert_array_equal(together, alone)
    assert cosines(load_encoder(encoder.spec, threads=2).encode(PICTURES), alone).min() > 0.999


def test_flat_pictures_whose_patches_are_all_alike_give_sound_vectors():
    flat = [picture_from(Image.new("RGB", (9, 9), colour)) for colour in ("black", "white")]
    assert cosines(built_in("dinov2").encode(flat), reference("dinov2").encode(flat)).min() > 0.9


def test_texts_equal_those_of_transformers():
    needs_transformers()
    weights_folder("siglip")
    import torch
    from transformers import PreTrainedTokenizerFast, SiglipTextModel

    folder = hub_snapshot(PUBLISHED["siglip"].repository, PUBLISHED["siglip"].revision)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="</s>")
    texts = ["A café, in 北京!", "very " * 100]
    ids = tokenizer(
        texts, padding="max_length", truncation=True, max_length=64, return_tensors="pt"
    ).input_ids
    with torch.inference_mode():
        expected = SiglipTextModel.from_pretrained(folder)(input_ids=ids).pooler_output.numpy()
    np.testing.assert_allclose(built_in("siglip").encode_text(texts), expected, atol=1e-3)


def test_a_text_finds_its_picture():
    encoder = built_in("siglip")
    pictures = encoder.encode(PICTURES)
    texts = encoder.encode_text(["a chinese temple", "an orange flower \udcff"])
    assert [cosines(pictures, text[None]).argmax() for text in texts] == [0, 1]
    with pytest.raises(OstendError, match="no words"):
        encoder.encode_text([" ?! "])
    with pytest.raises(OstendError, match="siglip"):
        built_in("dinov2").encode_text(["a temple"])


def test_a_folders_content_is_the_identity_and_its_place_is_not(tmp_path):
    shutil.copy(weights_folder("dinov2") / WEIGHTS_FILE, tmp_path)
    copied = spec_for("dinov2", weights=tmp_path)
    assert copied == spec_for("dinov2")
    save_file({"other": np.zeros(3, np.float32)}, tmp_path / WEIGHTS_FILE)
    assert spec_for("dinov2", weights=tmp_path) != copied


def test_wrong_or_changed_weights_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    save_file({"other": np.zeros(3, np.float32)}, tmp_path / WEIGHTS_FILE)
    spec = spec_for("dinov2", weights=tmp_path)
    with pytest.raises(OstendError, match="not shaped like facebook/dinov2-small"):
        fetch_weights(spec)
    (tmp_path / WEIGHTS_FILE).write_bytes(b"swapped")
    with pytest.raises(OstendError, match="not those that made"):
        fetch_weights(spec)


def test_with_no_network_a_folder_serves_and_the_error_names_classic(tmp_path):
    def encode(arguments):
        script = (
            "import socket, sys, numpy; socket.socket.connect = socket.getaddrinfo = None\n"
            "from ostend.encoders import *; from ostend.images.decoding import picture_from\n"
            f"vectors = load_encoder(spec_for({arguments})).encode([picture_from(numpy.eye(9))])\n"
            "print(vectors.shape, 'torch' in sys.modules)"
        )
        home = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
        return subprocess.run([sys.executable, "-c", script], env=home, capture_output=True, text=True)

    assert "--encoder classic" in encode("'dinov2'").stderr
    assert encode(f"'dinov2', weights={str(weights_folder('dinov2'))!r}").stdout == "(1, 384) False\n"
    assert encode("'dinov2'").stdout == "(1, 384) False\n"
