import colorsys

import numpy as np
import pytest
from PIL import Image
from scipy.signal import fftconvolve

from ostend.encoders import load_encoder, spec_for
from ostend.encoders.squares import squared
from ostend.images.decoding import decode, picture_from
from tests.images.samples import photo
from tests.shared_data import shared

COREL12 = [1, 12, 13, 21, 33, 34, 108, 113, 144, 161, 163, 276]


def features(*images, **settings):
    return load_encoder(spec_for("classic", **settings)).encode([picture_from(image) for image in images])


def plain_features(image):
    """Each Gabor kernel written out in space and convolved; each pixel's HSV from the standard library."""
    rgb = np.asarray(image) / 255
    grey = rgb @ [0.299, 0.587, 0.114]
    texture = []
    for frequency in (0.04, 0.08, 0.16, 0.32):
        sigma = 0.5622 / frequency
        reach = int(4 * sigma) + 1
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        envelope = np.exp(-(x**2 + y**2) / (2 * sigma**2)) / (2 * np.pi * sigma**2)
        for angle in np.radians([0, 45, 90, 135]):
            kernel = envelope * np.exp(2j * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
            response = fftconvolve(np.pad(grey - grey.mean(), reach, "wrap"), kernel, "valid")
            texture.append(np.abs(response).mean())
    hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in rgb.reshape(-1, 3).tolist()])
    return np.concatenate([texture, hsv.mean(axis=0), hsv.std(axis=0)])


@pytest.mark.parametrize("name", ["china", "flower"])
def test_against_the_plain_definition(name):
    image = photo((128, 128), name)
    (fast,), plain = features(image), plain_features(image)
    np.testing.assert_allclose(fast[:16], plain[:16], rtol=0.03)
    np.testing.assert_allclose(fast[16:], plain[16:], atol=1e-5)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_grey_picture_has_only_a_value(level):
    expected = np.zeros(22)
    expected[18] = level / 255
    np.testing.assert_allclose(features(Image.new("L", (1, 1), level))[0], expected, atol=1e-6)


def test_a_vector_does_not_depend_on_its_batch():
    images = [photo().rotate(15 * turn) for turn in range(19)]
    np.testing.assert_array_equal(features(*images), np.concatenate([features(image) for image in images]))


def test_no_pictures_give_no_rows():
    assert (features().shape, features().dtype) == ((0, 22), np.float32)


def test_padding_keeps_proportions_and_continues_the_background():
    slide = Image.new("RGB", (200, 50), (200, 210, 220))
    slide.paste((0, 0, 0), (80, 5, 120, 45))
    square = np.asarray(squared(slide, 100, True, Image.Resampling.BILINEAR))
    dark = square[..., 0] < 100
    assert dark.any(axis=0).sum() == pytest.approx(dark.any(axis=1).sum(), abs=1)
    assert square[0, 0].tolist() == [200, 210, 220]
    assert not np.allclose(features(slide), features(slide, padding=True), atol=0.01)


def test_half_of_a_photos_neighbours_are_of_its_class():
    paths = [path for cd in COREL12 for path in sorted(shared("corel5k", f"cd{cd:03}").iterdir())]
    vectors = load_encoder(spec_for("classic")).encode([decode(path.read_bytes()) for path in paths])
    vectors = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    nearest = np.argsort((vectors**2).sum(axis=1) - 2 * vectors @ vectors.T)[:, 1:21]
    classes = np.array([path.parent.name for path in paths])
    precision = (classes[nearest] == classes[:, None]).mean()
    assert precision > 0.48
