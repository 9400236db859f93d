"""Files from cameras, phones and the format libraries' own test suites."""

from functools import cache

import cv2
import numpy as np
import pytest

from ostend.images.decoding import decode
from ostend.images.kinds import HEAD_BYTES, IMAGE, kind_of
from tests.images.samples import difference
from tests.shared_data import shared


@cache
def pixels(name):
    return decode(shared("formats", name).read_bytes()).pixels


def test_every_image_is_recognised_without_its_name_and_decodes():
    files = [path for path in shared("formats").glob("*/*") if path.stem not in ("LICENSE", "README")]
    assert len(files) == 271
    for path in files:
        data = path.read_bytes()
        assert kind_of("nameless", data[:HEAD_BYTES]) == IMAGE, path.name
        picture = decode(data)
        assert picture.pixels.width / picture.pixels.height == pytest.approx(
            picture.width / picture.height, 0.01
        )


def test_the_png_suite_against_opencv():
    for path in shared("formats", "pngsuite").glob("*.png"):
        values = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        values = np.atleast_3d(values / np.iinfo(values.dtype).max)
        colour = np.broadcast_to(values[..., :3][..., ::-1], (*values.shape[:2], 3))
        alpha = values[..., 3:] if values.shape[2] == 4 else 1
        if path.name.startswith(
            ("tbbn0g", "tbwn0g")
        ):  # OpenCV ignores the transparent level of a grey image.
            alpha = values != values[0, 0]
        assert difference(pixels(f"pngsuite/{path.name}"), 255 * (colour * alpha + 1 - alpha)) < 1, path.name


@pytest.mark.parametrize(
    ("name", "twin", "within"),
    [
        *[
            (f"exif-orientation/{shape}_{turn}.jpg", f"exif-orientation/{shape}_1.jpg", 3)
            for shape in ("Landscape", "Portrait")
            for turn in range(2, 9)
        ],
        *[
            (f"pillow/hopper{rest}", "pillow/hopper.png", 10)
            for rest in (".Lab.tif", ".avif", ".iccprofile.tif", "_jpg.tif", "_orientation_6.webp")
        ],
        ("pillow/pil_sample_cmyk.jpg", "pillow/pil_sample_rgb.jpg", 16),
        ("pillow/tiff_16bit_RGB.tiff", "pillow/tiff_16bit_RGB_target.png", 1),
        ("pillow/16bit.MM.cropped.tif", "pillow/16bit.cropped.tif", 0.01),
        ("pillow/iss634.apng", "pillow/iss634.webp", 1),
        ("pillow-heif/RGB_12__128x128.heif", "pillow-heif/RGB_10__128x128.heif", 2),
        ("pillow-heif/L_12__128x128.heif", "pillow-heif/L_8__128x128.heif", 2),
    ],
)
def test_twins_look_alike(name, twin, within):
    assert difference(pixels(name), pixels(twin)) < within


@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_a_profile_that_swaps_the_channels_is_applied(extension):
    swapped = pixels(f"wide-gamut/rgb-to-gbr-test.{extension}")
    red, green, blue = swapped.getpixel((swapped.width // 2, 3))  # Just above the word RED.
    assert red > 200 and max(green, blue) < 60


def test_rotating_a_heic_in_its_container_keeps_the_fingerprint():
    data = bytearray(shared("formats", "exif-samples", "IMG_5195.HEIC").read_bytes())
    before = decode(bytes(data))
    data[data.index(b"irot") + 4] ^= 1
    after = decode(bytes(data))
    assert (after.width, after.height) == (before.height, before.width)
    assert after.fingerprint == before.fingerprint
