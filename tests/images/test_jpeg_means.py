"""Against libjpeg, which at an eighth of the size gives the same block means."""

import os
import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from ostend.images.decoding import PictureSettings, UnreadableImage, decode
from ostend.images.jpeg_layout import segments_of
from ostend.images.jpeg_means import block_means
from tests.images.samples import difference, exif, photo, saved

SMALL = PictureSettings(detail=8)


def means(data):
    return block_means(Image.open(BytesIO(data)), segments_of(data))


def libjpeg(data, mode):
    image = Image.open(BytesIO(data))
    image.draft(mode, (1, 1))
    return image


@pytest.mark.parametrize("size", [(256, 128), (203, 141)])
@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"restart_marker_blocks": 7}, {"restart_marker_rows": 1}]
)
@pytest.mark.parametrize("quality", [10, 85, 100])
def test_grey_means_are_exactly_libjpegs(size, options, quality):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8))
    for image in (photo(size).convert("L"), noise):
        data = saved(image, "JPEG", quality=quality, **options)
        assert difference(means(data), libjpeg(data, "L")) == 0


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 3, "optimize": True}]
)
def test_colour(subsampling, options):
    data = saved(photo((1001, 667)), "JPEG", quality=90, subsampling=subsampling, **options)
    assert difference(means(data).convert("L"), libjpeg(data, "L")) < 1
    # Where colour is stored at half the size, libjpeg recovers it from further coefficients.
    assert difference(means(data), libjpeg(data, "RGB")) < (1 if subsampling == "4:4:4" else 3)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("CMYK", {}), ("RGB", {"keep_rgb": True}), ("RGB", {"progressive": True, "quality": 20})],
)
def test_unusual_files_are_left_to_libjpeg(mode, options):
    data = saved(photo().convert(mode), "JPEG", **options)
    assert means(data) is None
    assert difference(decode(data, SMALL).pixels, libjpeg(data, None).convert("RGB")) == 0


@pytest.mark.parametrize("progressive", [False, True])
def test_a_large_photo_is_turned_and_a_cut_off_one_refused(progressive):
    data = saved(photo((2400, 1800)), "JPEG", exif=exif(8), progressive=progressive)
    picture = decode(data)
    assert (picture.width, picture.height) == (1800, 2400)
    assert difference(picture.pixels, photo((2400, 1800)).reduce(8).rotate(90, expand=True)) < 2.5
    with pytest.raises(UnreadableImage, match="cut off"):
        decode(data[:-1000])


def decode_damaged_files():
    random, outcomes = np.random.default_rng(0), set()
    for options in [{}, {"restart_marker_blocks": 2}, {"progressive": True}]:
        whole = np.frombuffer(saved(photo(), "JPEG", quality=90, **options), np.uint8)
        for _ in range(150):
            data = whole.copy()
            data[random.integers(3, random.choice([700, len(data)]), 3)] = random.choice(
                [0, 255, *random.integers(0, 256, 3)], 3
            )
            cut = random.choice([len(data), random.integers(700, len(data))])
            damaged = data[:cut].tobytes() + b"\xff\xd9"
            try:
                outcomes.add(means(damaged) is None)
            except (UnreadableImage, OSError, Image.DecompressionBombError):
                continue
    assert outcomes == {True, False}


def test_damaged_files_never_make_it_read_out_of_bounds(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = "from tests.images.test_jpeg_means import decode_damaged_files; decode_damaged_files()"
    subprocess.run([sys.executable, "-c", script], env=checked, check=True)
