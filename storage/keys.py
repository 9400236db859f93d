"""From keys to images and back."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from sqlalchemy import Connection, bindparam, select

from ostend.errors import OstendError, some_of
from ostend.storage.catalog import batches
from ostend.storage.schema.library import images, keys

KEY_LIMIT = 2_000  # characters
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_IMAGES = select(keys.c.key, keys.c.image).where(keys.c.key.in_(bindparam("some")), keys.c.image.is_not(None))
_KEYS = select(images.c.id, images.c.key).where(images.c.id.in_(bindparam("some")))


class UnknownKeys(OstendError):
    def __init__(self, unknown: Sequence[str]) -> None:
        super().__init__(unknown)
        self.keys = unknown

    def __str__(self) -> str:
        return f"The collection has no image with the key {some_of(self.keys)}."


def find_images(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    """The image of each key that has one. Removed images count: they keep their marks.

    An accent may be typed as one character where the file's name has two, as macOS writes it, or the reverse.
    """
    wanted = {name for name in names if not _UNSTORABLE.search(name)}
    found = _exactly(connection, wanted)
    respelled = [
        (name, normalize(form, name))
        for name in wanted - found.keys()
        if not name.isascii()
        for form in ("NFC", "NFD")
    ]
    others = _exactly(connection, {other for _, other in respelled})
    return found | {name: others[other] for name, other in respelled if other in others}


def _exactly(connection: Connection, names: set[str]) -> dict[str, int]:
    parts = batches(list(names))
    return {key: image for some in parts for key, image in connection.execute(_IMAGES, {"some": some})}


def image_ids(connection: Connection, names: Sequence[str]) -> list[int]:
    found = find_images(connection, names)
    if unknown := [name for name in dict.fromkeys(names) if name not in found]:
        raise UnknownKeys(unknown)
    return [found[name] for name in names]


def keys_of(connection: Connection, ids: Sequence[int]) -> dict[int, str]:
    """The key that stands for each image in results."""
    return {image: key for some in batches(ids) for image, key in connection.execute(_KEYS, {"some": some})}


def check_new_keys(names: Iterable[str]) -> None:
    if bad := [name[:80] for name in names if not 0 < len(name) <= KEY_LIMIT or _UNSTORABLE.search(name)]:
        raise OstendError(
            f"A key is 1 to {KEY_LIMIT:,} characters of Unicode text with no NUL, unlike {some_of(bad)}."
        )
