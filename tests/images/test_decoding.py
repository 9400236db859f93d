import pickle
import struct
import zlib
from datetime import datetime
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from ostend.images.decoding import PictureSettings, UnreadableImage, decode, picture_from
from ostend.images.thumbnails import large_view, thumbnail
from tests.images.samples import difference, exif, photo, saved, tiff

FORMATS = ["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP", "AVIF", "JPEG2000", "PPM"]


@pytest.mark.parametrize("image_format", FORMATS)
def test_every_format_gives_the_photo(image_format):
    picture = decode(saved(photo(), image_format))
    assert (picture.width, picture.height, picture.pixels.mode) == (120, 80, "RGB")
    assert difference(picture.pixels, photo()) < 8


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_orientation_turns_the_picture_and_leaves_the_fingerprint(image_format, orientation):
    data = saved(photo(), image_format, exif=exif(orientation).tobytes())
    picture, viewed = decode(data), ImageOps.exif_transpose(Image.open(BytesIO(data)))
    assert (picture.width, picture.height) == ((80, 120) if orientation > 4 else (120, 80))
    assert difference(picture.pixels, viewed) == 0
    assert picture.fingerprint == decode(saved(photo(), image_format)).fingerprint


def test_a_jpegs_fingerprint_ignores_comments_profiles_and_what_follows_the_image():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    retagged = (
        saved(photo(), "JPEG", comment=b"\xff\xd9\xff\xda", icc_profile=profile) + b"a motion photo's video"
    )
    assert decode(retagged).fingerprint == decode(saved(photo(), "JPEG")).fingerprint


@pytest.mark.parametrize(
    ("image_format", "options"), [("PNG", {}), ("TIFF", {}), ("JPEG", {"quality": 100, "progressive": True})]
)
def test_one_pixel_changes_the_fingerprint_even_of_a_picture_that_is_shrunk(image_format, options):
    original, retouched = photo((640, 480)), photo((640, 480))
    retouched.putpixel((639, 479), (255, 0, 255))
    one, other = (decode(saved(image, image_format, **options)) for image in (original, retouched))
    assert one.pixels.size == (320, 240)
    assert one.fingerprint != other.fingerprint


def test_a_palette_counts_as_pixels():
    indexed = photo().quantize(16)
    recoloured = indexed.copy()
    recoloured.putpalette(indexed.getpalette()[::-1])
    assert decode(saved(indexed, "PNG")).fingerprint != decode(saved(recoloured, "PNG")).fingerprint


@pytest.mark.parametrize("image_format", ["GIF", "PNG", "TIFF", "WEBP"])
def test_frames(image_format):
    def film(*colours):
        first, *rest = (Image.new("RGB", (16, 16), colour) for colour in colours)
        return saved(first, image_format, save_all=True, append_images=rest, lossless=True)

    first, second = decode(film("red", "blue")), decode(film("red", "blue"), PictureSettings(frame=1))
    assert (first.pixels.getpixel((0, 0)), second.pixels.getpixel((0, 0))) == ((255, 0, 0), (0, 0, 255))
    assert first.fingerprint == second.fingerprint != decode(film("red", "lime")).fingerprint
    with pytest.raises(UnreadableImage, match="no frame 2"):
        decode(film("red", "blue"), PictureSettings(frame=2))
    assert decode(film("red"), PictureSettings(frame=2)).pixels.getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_parts_are_white(mode):
    image = Image.new("RGBA", (4, 4), (0, 0, 0, 0))
    image.putpixel((0, 0), (0, 0, 0, 255))
    pixels = decode(saved(image.convert(mode), "PNG")).pixels
    assert (pixels.getpixel((0, 0)), pixels.getpixel((3, 3))) == ((0, 0, 0), (255, 255, 255))


def test_a_damaged_profile_or_tag_block_does_not_cost_the_picture():
    data = saved(photo(), "JPEG", icc_profile=b"nonsense", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fnonsense")
    assert difference(decode(data).pixels, photo()) < 8


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2021:03:04 05:06:07", datetime(2021, 3, 4, 5, 6, 7)),
        ("2021-03-04T05:06:07", datetime(2021, 3, 4, 5, 6, 7)),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_date_taken(image_format, text, expected):
    assert decode(saved(photo(), image_format, exif=exif(taken=text).tobytes())).taken == expected


@pytest.mark.parametrize("kept", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("image_format", [*FORMATS, "deep TIFF", "deep PNG"])
def test_a_cut_off_file_is_refused(image_format, kept):
    deep = np.asarray(photo().convert("L"), np.uint16) * 251
    special = {"deep TIFF": tiff(deep), "deep PNG": saved(Image.fromarray(deep), "PNG")}
    data = special.get(image_format) or saved(photo(), image_format)
    with pytest.raises(UnreadableImage, match="cut off"):
        decode(data[: int(len(data) * kept)])


@pytest.mark.parametrize(("data", "reason"), [(b"", "empty"), (b"<html>404</html>", "not an image")])
def test_reasons_survive_the_way_back_from_a_worker(data, reason):
    with pytest.raises(UnreadableImage) as caught:
        decode(data)
    assert reason in pickle.loads(pickle.dumps(caught.value)).reason


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_an_oversized_file_is_refused_from_its_header(side, depth):
    data = bytearray(saved(photo(), "PNG"))
    data[16:25] = struct.pack(">IIB", side, side, depth)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UnreadableImage, match=r"too large.*250,000,000"):
        decode(bytes(data))


def test_thumbnails_show_the_whole_picture_and_carry_no_tags():
    data = saved(photo((2400, 600)), "JPEG", exif=exif(6, "2021:03:04 05:06:07"), comment="private")
    for jpeg, size in [
        (thumbnail(decode(data)), (64, 256)),
        (large_view(data, PictureSettings()), (400, 1600)),
    ]:
        shown = Image.open(BytesIO(jpeg))
        assert (shown.format, shown.size) == ("JPEG", size)
        assert not shown.info.keys() & {"exif", "comment"}
        assert difference(shown, photo((2400, 600)).rotate(-90, expand=True).resize(size)) < 8


def test_a_picture_one_pixel_high_has_a_thumbnail():
    assert Image.open(BytesIO(thumbnail(picture_from(photo((3000, 1)))))).size == (256, 1)


def test_images_and_arrays_give_what_their_file_gives():
    values = np.asarray(photo())
    for given in (
        photo(),
        values,
        values / 255,
        values.transpose(2, 0, 1),
        np.asarray(photo().convert("RGBA")),
    ):
        assert difference(picture_from(given).pixels, photo()) == 0


def test_a_given_image_is_turned_upright_and_left_unchanged():
    image = Image.open(BytesIO(saved(photo(), "JPEG", exif=exif(6))))
    assert picture_from(image).pixels.size == (80, 120)
    assert image.size == (120, 80) and "exif" in image.info


@pytest.mark.parametrize("values", [np.zeros(5), np.zeros((0, 4)), np.zeros((2, 8, 8, 3)), [["a"]]])
def test_an_array_that_is_no_image_is_refused(values):
    with pytest.raises(UnreadableImage, match="height, width"):
        picture_from(values)
