"""Leafing through the images, to find one to start from."""

from functools import lru_cache
from typing import Literal

import numpy as np

from ostend.arrays import Ints
from ostend.collection import Collection
from ostend.storage.library.images import last_change
from ostend.storage.store import read_state
from ostend.storage.tables.filters import matching_images

Order = Literal["mixed", "first", "newest"]
KEPT_LISTS = 4
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: neighbours land far apart
_UNSCRAMBLE = np.uint64(pow(int(_SCRAMBLE), -1, 2**64))


class Browser:
    def __init__(self, collection: Collection) -> None:
        self.store = collection.store
        self._listed = lru_cache(KEPT_LISTS)(self._list)

    def ids(self, where: str, order: Order) -> Ints:
        """The mixed order is fixed, so pages neither repeat nor skip images."""
        with self.store.catalog.read() as connection:
            # Without a filter the list outlasts curators' decisions, which also raise the generation.
            changed = read_state(connection).generation if where else last_change(connection)
        return self._listed(changed, where, order)

    def _list(self, _generation: int, where: str, order: Order) -> Ints:
        with self.store.catalog.read() as connection:
            ids = matching_images(connection, where)
        if order == "mixed":
            return (np.sort(ids.astype(np.uint64) * _SCRAMBLE) * _UNSCRAMBLE).astype(np.int64)
        return ids if order == "first" else ids[::-1]
