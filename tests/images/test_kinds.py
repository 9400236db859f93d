import pytest

from ostend.images.kinds import HEAD_BYTES, IMAGE, RAW, VIDEO, kind_of
from tests.images.samples import photo, saved

JPEG, TIFF, MOVIE = saved(photo(), "JPEG"), saved(photo(), "TIFF"), b"\0\0\0\x14ftypqt  \0\0\0\0qt  "


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        *[(name, JPEG, IMAGE) for name in ["a.jpg", "a.txt", "a", "a.mp4", "a.nef"]],
        ("empty.JPG", b"", IMAGE),
        ("page.png", b"<html>", IMAGE),
        ("scan.tif", TIFF, IMAGE),
        ("a.NEF", TIFF, RAW),
        ("a.dng", TIFF, RAW),
        ("canon.tif", b"II*\0\x10\0\0\0CR\x02\0", RAW),
        ("canon", b"\0\0\0\x18ftypcrx ", RAW),
        ("live.heic", MOVIE, VIDEO),
        ("a.MTS", b"G@\0\x10", VIDEO),
        ("song.m4a", b"\0\0\0\x18ftypM4A ", ".m4a"),
        ("health.CSV", b"BMI,age,height,weight\n", ".csv"),
        ("notes.txt", b"P1 is done\n", ".txt"),
        ("figure.eps", b"%!PS-Adobe-3.0", ".eps"),
        ("v1.2/README", b"Hello", "no extension"),
    ],
)
def test_kind(name, content, kind):
    assert kind_of(name, content[:HEAD_BYTES]) == kind
