"""From any 8-bit mode and colour profile to opaque sRGB."""

from functools import lru_cache
from io import BytesIO

from PIL import Image, ImageCms


def opaque(image: Image.Image) -> Image.Image:
    """As L, RGB, CMYK or LAB, with transparent parts over white."""
    if image.has_transparency_data:
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        layer = image.convert(mode + "A")
        page = Image.new(mode, image.size, "white")
        page.paste(layer, mask=layer)
        return page
    if image.mode in ("L", "RGB", "CMYK", "LAB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Building one costs more than applying it, and a library holds few distinct profiles."""
    try:
        # Without its one-pixel cache a transform can be shared between threads.
        return ImageCms.buildTransform(
            BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None  # Viewers too ignore a profile that is damaged or made for another colour space.
