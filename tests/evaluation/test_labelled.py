import numpy as np
import pytest
from PIL import Image

from ostend import OstendError
from ostend.evaluation.labelled import load_labelled


def test_subfolders_are_classes_and_every_other_file_is_accounted_for(tmp_path):
    rng = np.random.default_rng(0)
    for name in "cats/a.png", "cats/deeper/b.png", "dogs/c.png", "loose.png":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(tmp_path / name)
    (tmp_path / "dogs/broken.jpg").write_bytes(b"\xff\xd8\xff not a picture")
    data = load_labelled(tmp_path)
    assert [data.classes[label] for label in data.labels] == ["cats", "cats", "dogs"]
    assert data.vectors.std(axis=0) == pytest.approx(np.ones(22), abs=1e-3)
    assert [line.split(":")[0].split("/", 1)[1] for line in data.left_out] == ["dogs/broken.jpg", "loose.png"]


def test_a_files_vectors_are_scaled_by_their_width_or_as_asked(tmp_path):
    wide = np.random.default_rng(0).normal(5, 1, (6, 100))
    np.savez(tmp_path / "wide.npz", X=wide, y=list("aabbcc"))
    data = load_labelled(tmp_path / "wide.npz")
    assert (data.metric, data.classes) == ("cosine", ["a", "b", "c"])
    assert np.linalg.norm(data.vectors, axis=1) == pytest.approx(np.ones(6))
    assert load_labelled(tmp_path / "wide.npz", scaling="none").vectors == pytest.approx(wide)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": np.ones((4, 2))}, "arrays X .* and y"),
        ({"X": np.ones((4, 2)), "y": [0, 1]}, r"shape \(4, 2\)"),
        ({"X": [["a"], ["b"]], "y": [0, 1]}, "row of numbers"),
        ({"X": [[0], [np.nan]], "y": [0, 1]}, "Row 1"),
        ({"X": np.ones((2, 2)), "y": [0, 0]}, "two classes"),
        ({"X": np.ones((2, 2)), "y": np.array([0, "a"], object)}, "numbers or text"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(OstendError, match=message):
        load_labelled(tmp_path / "bad.npz")
