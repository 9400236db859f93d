"""From keys to images and back."""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from sqlalchemy import Connection, select

from ostend.errors import OstendError, some_of
from ostend.readers.values import UNSTORABLE
from ostend.storage.bulk import ROWS_AT_ONCE, among, lists
from ostend.storage.catalog import batches, directly
from ostend.storage.schema.library import keys

KEY_LIMIT = 2_000  # characters
FEW = 100  # keys, for which a prepared statement is the quicker
_IMAGES = 'SELECT "key", image FROM keys WHERE "key" IN ({}) AND image IS NOT NULL'
_KEYS = 'SELECT id, "key" FROM images WHERE id IN ({})'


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
    wanted = {name for name in names if not UNSTORABLE.search(name)}
    found = _exactly(connection, wanted)
    respelled = [
        (name, normalize(form, name))
        for name in wanted.difference(found)
        if not name.isascii()
        for form in ("NFC", "NFD")
    ]
    others = _exactly(connection, {other for _, other in respelled})
    found |= {name: others[other] for name, other in respelled if other in others}
    return found


def _exactly(connection: Connection, names: set[str]) -> dict[str, int]:
    if len(names) > FEW:
        named = select(keys.c.key, keys.c.image).where(keys.c.image.is_not(None))
        found: dict[str, int] = {}
        for some in batches(sorted(names), ROWS_AT_ONCE):
            found.update(
                zip(*lists(connection, named.where(among(connection, keys.c.key, some))), strict=True)
            )
        return found
    return dict(directly(connection, _IMAGES, list(names))) if names else {}


def image_ids(connection: Connection, names: Sequence[str]) -> list[int]:
    found = find_images(connection, names)
    if unknown := [name for name in dict.fromkeys(names) if name not in found]:
        raise UnknownKeys(unknown)
    return [found[name] for name in names]


def keys_of(connection: Connection, ids: Sequence[int]) -> dict[int, str]:
    """The key that stands for each image in results."""
    return {image: key for some in batches(ids) for image, key in directly(connection, _KEYS, some)}


def check_new_keys(names: Iterable[str]) -> None:
    if bad := [name[:80] for name in names if not 0 < len(name) <= KEY_LIMIT or UNSTORABLE.search(name)]:
        raise OstendError(
            f"A key is 1 to {KEY_LIMIT:,} characters of Unicode text with no NUL, unlike {some_of(bad)}."
        )
