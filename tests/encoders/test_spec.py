import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ostend import OstendError
from ostend.encoders import EncoderSpec, load_encoder, spec_for


def test_json_round_trip():
    spec = spec_for(
        "dinov2", padding=True, intensity_range=[0, np.int64(4095)], bands=[3, 2, 1], frame=np.int8(2)
    )
    restored = EncoderSpec.from_json(replace(spec, weights="/models").to_json())
    assert (restored, hash(restored), restored.weights) == (spec, hash(spec), "/models")


def test_whatever_moves_vectors_makes_another_spec():
    changes = [{}, {"padding": True}, {"frame": 1}, {"bands": 0}, {"intensity_range": (0, 9)}]
    specs = {spec_for(name, **change) for name in ("classic", "dinov2", "siglip") for change in changes}
    assert len(specs) == 15
    assert spec_for("classic", bands=None, frame=None) == spec_for("classic")


def test_only_the_classic_features_are_standardised_and_euclidean():
    specs = [spec_for(name) for name in ("classic", "dinov2", "vectors")]
    assert [(spec.standardise, spec.metric) for spec in specs] == [
        (True, "euclidean"),
        *[(False, "cosine")] * 2,
    ]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("clip", {}, "unknown encoder 'clip'"),
        ("hf:", {}, "unknown encoder"),
        ("vectors", {"metric": "dot"}, "unknown metric 'dot'"),
        ("dinov2", {"pad": True}, "setting 'pad'"),
        ("classic", {"weights": "."}, "has no weights"),
        ("siglip", {"weights": "no/such/folder"}, "no model.safetensors"),
        ("hf:./no/such/folder", {}, "no config.json"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(OstendError, match=message):
        spec_for(name, **options)


def test_encoders_that_cannot_serve_say_why():
    with pytest.raises(OstendError, match="by key or by vector"):
        load_encoder(spec_for("vectors"))
    with pytest.raises(OstendError, match="another version"):
        load_encoder(replace(spec_for("classic"), preprocessing=0))
    with pytest.raises(OstendError, match="siglip"):
        load_encoder(spec_for("classic")).encode_text(["horses"])


def test_specs_cost_no_heavy_import():
    script = "import sys, ostend.encoders as e; e.spec_for('dinov2'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(loaded.split()) & {"PIL", "onnxruntime", "torch", "huggingface_hub", "scipy", "numba"}
