import imagecodecs
import numpy as np
import pytest

from ostend import OstendError
from ostend.images import scientific
from ostend.images.decoding import PictureSettings, UnreadableImage, decode
from tests.images.samples import difference, photo, saved, tiff

RAMP = np.linspace(0, 1, 64 * 48).reshape(48, 64)


def shown(data, **settings):
    return np.asarray(decode(data, PictureSettings(**settings)).pixels)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("u2", 0, 65535),
        (">u2", 0, 4095),
        ("u2", 29_000, 31_000),
        ("i2", -1024, 3000),
        ("u4", 0, 10**6),
        ("f2", 0, 1),
        ("f4", -40, 55),
        ("f8", 1e-9, 2e-9),
    ],
)
def test_deep_values_span_black_to_white(dtype, low, high):
    data = tiff((low + RAMP * (high - low)).astype(dtype), compression="zlib")
    assert difference(shown(data)[..., 0], RAMP * 255) < 0.5


@pytest.mark.parametrize(
    "write",
    [
        imagecodecs.png_encode,
        tiff,
        lambda values: imagecodecs.jpeg8_encode(values, 98, bitspersample=12, subsampling="444"),
    ],
)
def test_twelve_bit_colour_is_not_left_in_the_dark(write):
    assert difference(shown(bytes(write(np.asarray(photo(), np.uint16) * 16))), photo()) < 2


def test_a_sixteen_bit_photo_keeps_its_exposure():
    dim = np.asarray(photo(), np.uint16) // 2
    assert difference(shown(tiff(dim * 257)), dim) == 0


def test_a_hot_pixel_does_not_black_out_the_rest():
    values = np.tile(300 + RAMP * 200, (4, 4)).astype(np.uint16)
    values[5, 5] = 65535
    assert shown(tiff(values)).mean() == pytest.approx(127.5, abs=1)


def test_a_lone_spot_stays_visible():
    values = np.zeros((1200, 1200), np.uint16)
    values[601:604, 601:604] = 900
    assert shown(tiff(values), detail=1200).max() == 255


@pytest.mark.parametrize("value", [0, -5, 1e6, np.nan])
def test_a_flat_image_is_not_white(value):
    assert shown(tiff(np.full((8, 8), value, np.float32))).max() < 200


@pytest.mark.parametrize(("missing", "tags"), [(np.nan, []), (-9999, [(42113, "s", 0, "-9999")])])
def test_missing_values_are_black_and_set_no_scale(missing, tags):
    values = np.hstack([100 + RAMP * 50, np.full((48, 8), missing)]).astype(np.float32)
    grey = shown(tiff(values, extratags=tags))[..., 0]
    assert difference(grey[:, :64], RAMP * 255) < 0.5
    assert not grey[:, 64:].any()


def test_a_fixed_range_makes_brightness_comparable_and_spares_ordinary_photos():
    for level in (1000, 3000):
        grey = shown(tiff((RAMP * level).astype(np.uint16)), intensity_range=(0, 4000))[..., 0]
        assert difference(grey, RAMP * level / 4000 * 255) < 0.5
    for limits in [(0, 4000), (0, 1)]:
        assert difference(shown(saved(photo(), "PNG"), intensity_range=limits), photo()) == 0
    assert (
        difference(
            shown(saved(photo(), "PNG"), intensity_range=(0, 51)), (np.asarray(photo(), int) * 5).clip(0, 255)
        )
        == 0
    )


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_bands(planar, dtype):
    values = np.broadcast_to(np.arange(13, dtype=dtype) * 10, (20, 30, 13))
    data = tiff(
        values if planar == "contig" else values.transpose(2, 0, 1),
        photometric="minisblack",
        planarconfig=planar,
    )
    for bands, colour in [(None, [0, 10, 20]), ((3, 2, 12), [30, 20, 120]), (7, [70, 70, 70])]:
        assert shown(data, bands=bands, intensity_range=(0, 255))[19, 29].tolist() == colour
    with pytest.raises(UnreadableImage, match="no band 13"):
        shown(data, bands=13)
    assert decode(data, PictureSettings(bands=1)).fingerprint == decode(data).fingerprint


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
def test_a_hyperstacks_channels_are_bands_and_its_slices_frames(flavour):
    values = np.broadcast_to(np.arange(10, dtype=np.uint16).reshape(5, 2, 1, 1) * 10, (5, 2, 20, 30)).copy()
    data = tiff(values, metadata={"axes": "ZCYX"}, **{flavour: True})
    assert shown(data, frame=3, intensity_range=(0, 255))[0, 0].tolist() == [60, 70, 0]
    values[4, 1, 0, 0] += 1
    assert (
        decode(tiff(values, metadata={"axes": "ZCYX"}, **{flavour: True})).fingerprint
        != decode(data).fingerprint
    )


def test_white_is_zero_and_orientation():
    data = tiff((RAMP * 65535).astype(np.uint16), photometric="miniswhite", extratags=[(274, "H", 1, 6)])
    assert difference(shown(data)[..., 0], np.rot90(255 - RAMP * 255, -1)) < 0.5


@pytest.mark.parametrize(("alpha", "red"), [("unassalpha", 65535), ("assocalpha", 32768)])
def test_half_transparent_red_is_pink(alpha, red):
    data = tiff(np.full((8, 8, 4), [red, 0, 0, 32768], np.uint16), photometric="rgb", extrasamples=[alpha])
    assert shown(data)[0, 0].tolist() == pytest.approx([255, 127, 127], abs=1)


def test_a_stack_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(scientific, "VALUE_LIMIT", 1000)
    with pytest.raises(UnreadableImage, match=r"too large.*1,000"):
        decode(tiff(np.zeros((20, 8, 8), np.uint16)))


@pytest.mark.parametrize(
    "settings",
    [{"frame": -1}, {"frame": 1.5}, {"bands": (1, 2)}, {"bands": "rgb"}, {"padding": "yes"}]
    + [{"intensity_range": limits} for limits in [(5, 5), (0, np.inf), (0, np.nan), 7, ("0", "9")]],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(OstendError, match=next(iter(settings))):
        PictureSettings(**settings)
