"""Tells images from other files: by content first, by name only where the content says nothing."""

import re
from pathlib import PurePosixPath

HEAD_BYTES = 64
IMAGE, VIDEO, RAW = "image", "video", "RAW"

# Named as Pillow names them. Only these decoders ever see a file: others, such as EPS, run programs.
_IMAGE_FORMATS = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF.{4}WEBP",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1(?:.{4})+avi[fs])",
    "HEIF": rb".{4}ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "PPM": rb"P[1-6f]\s+(?:#|\d+\s+\d)",
    "PSD": rb"8BPS\0\x01",
}
_IMAGE_START = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in _IMAGE_FORMATS.items()), re.DOTALL
)
_RAW_START = re.compile(rb"II\*\0.{4}CR\x02|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|FOVb|.{4}ftypcrx ", re.DOTALL)
_VIDEO_START = re.compile(
    rb".{4}ftyp(?!M4[ABP] )|RIFF.{4}AVI |\x1a\x45\xdf\xa3|\0\0\x01[\xb3\xba]", re.DOTALL
)

_IMAGE_NAME = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|gif|tiff?|webp|bmp|avifs?|hei[cf]|hif|jp2|j2k|p[bgpn]m|psd)"
)
_RAW_NAME = re.compile(
    r"\.(3fr|arw|cr[23w]|dcr|dng|erf|fff|gpr|iiq|kdc|mef|mos|mrw|nef|nrw|orf|pef|ra[fw]|rw[2l]|sr[2fw]|x3f)"
)
_VIDEO_NAME = re.compile(r"\.(3g[2p]|avi|flv|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|ogv|vob|webm|wmv)")


def image_format(head: bytes) -> str | None:
    """The image format that a file with these first bytes has, if any."""
    found = _IMAGE_START.match(head, 0, HEAD_BYTES)
    return found.lastgroup if found else None


def kind_of(name: str, head: bytes) -> str:
    """`IMAGE` for a file to decode; else what it counts as: `VIDEO`, `RAW`, or an extension such as ".txt".

    `head` is at least the file's first `HEAD_BYTES`. A file that is only named like an image is an `IMAGE`
    too, so that decoding lists it as unreadable.
    """
    extension = PurePosixPath(name).suffix.lower()
    content = image_format(head)
    # Most RAW files are TIFFs whose first page is a tiny preview, so for those the name decides.
    if _RAW_START.match(head) or (content in (None, "TIFF") and _RAW_NAME.fullmatch(extension)):
        return RAW
    if content:
        return IMAGE
    if _VIDEO_START.match(head) or _VIDEO_NAME.fullmatch(extension):
        return VIDEO
    return IMAGE if _IMAGE_NAME.fullmatch(extension) else extension or "no extension"
