"""Leafing through the images, to find one to start from."""

from functools import lru_cache
from typing import Literal

import numpy as np

from ostend.arrays import Ints
from ostend.collection import Collection
from ostend.storage.filters import matching_images

Order = Literal["mixed", "first", "newest"]
KEPT_LISTS = 4
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: neighbours land far apart


class Browser:
    def __init__(self, collection: Collection) -> None:
        self.store = collection.store
        self._listed = lru_cache(KEPT_LISTS)(self._list)
        self.count = lru_cache(1)(lambda _generation: len(collection))

    def ids(self, where: str, order: Order) -> Ints:
        """The mixed order is fixed, so pages neither repeat nor skip images."""
        return self._listed(self.store.state().generation, where, order)

    def _list(self, _generation: int, where: str, order: Order) -> Ints:
        with self.store.catalog.read() as connection:
            ids = matching_images(connection, where)
        if order == "mixed":
            return ids[np.argsort(ids.astype(np.uint64) * _SCRAMBLE)]
        return ids if order == "first" else ids[::-1]
