"""The images of a collection: bringing them in, taking them out, and reading them back."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ostend.arrays import Floats
from ostend.collection.base import key_list
from ostend.collection.sources import Sources
from ostend.errors import OstendError, some_of
from ostend.readers.text import FilePath
from ostend.readers.vectors import Supply, blocks_of, read_vectors
from ostend.storage.library.images import count_present, present_keys, set_removed
from ostend.storage.library.keys import image_ids
from ostend.storage.library.segments import locate, locate_present
from ostend.storage.library.supplied import supply
from ostend.storage.store import read_state


class Library(Sources):
    def __len__(self) -> int:
        """How many images search can return."""
        with self.store.catalog.read() as connection:
            return count_present(connection)

    def keys(self) -> list[str]:
        """One key for each image that search can return, in the order that they came in."""
        with self.store.catalog.read() as connection:
            return present_keys(connection)

    def vectors(self, keys: str | Iterable[str] | None = None) -> Floats:
        """(keys, width) float32, as the encoder or `add_vectors` gave them. By default those of `keys()`."""
        with self.store.catalog.read() as connection:
            state = read_state(connection)
            if keys is None:
                return locate_present(connection, state.encoder).read(self.store.arrays, state.width or 0)
            names = key_list(keys)
            ids = image_ids(connection, names)
            placement = locate(connection, state.encoder, ids)
        if lacking := [names[at] for at in np.flatnonzero(~np.isin(ids, placement.ids))]:
            raise OstendError(
                f"{some_of(lacking)} was out of the results when the encoder changed, and has no vector."
            )
        return placement[np.searchsorted(placement.ids, ids)].read(self.store.arrays, state.width or 0)

    def add_vectors(self, keys: str | Iterable[str], array: Any, *, replace: bool = False) -> int:
        """Adds all the vectors or none, and returns how many images that brought into the results.

        `array` has one row a key: a NumPy, Zarr or Dask array, or a list. It is read block by block.
        A key that is there already may come again with the same vector, or with `replace` with another.
        """
        if isinstance(keys, set | frozenset):
            raise OstendError("A set has no order. Give the keys as a list, in the order of the rows.")
        return self.add_supply(Supply(key_list(keys), blocks_of(array)), replace)

    def import_vectors(
        self,
        file: FilePath,
        keys: FilePath | None = None,
        *,
        key_column: str | None = None,
        vector_column: str | None = None,
        replace: bool = False,
    ) -> int:
        """`add_vectors` from .npy, .npz, Zarr or Parquet. `keys` is a file of keys, if `file` holds none."""
        return self.add_supply(read_vectors(file, keys, key_column, vector_column), replace)

    def add_supply(self, given: Supply, replace: bool = False) -> int:
        """`add_vectors` for vectors that come block by block."""
        from ostend.flows.reindex import reindex
        from ostend.flows.runner import Runner

        added = supply(self.store, given.keys, given.blocks, replace)
        with Runner() as runner:
            reindex(self.store, runner)
        return added

    def remove(self, keys: str | Iterable[str]) -> int:
        """Takes images out of the results, and keeps them out at later scans. Returns how many.

        Their files and marks are not touched, and `restore` undoes it.
        """
        return self._set_removed(keys, True)

    def restore(self, keys: str | Iterable[str]) -> int:
        """Brings removed images back, with their marks. Returns how many."""
        return self._set_removed(keys, False)

    def _set_removed(self, keys: str | Iterable[str], removed: bool) -> int:
        with self.store.catalog.write() as connection:
            return set_removed(
                connection, read_state(connection), set(image_ids(connection, key_list(keys))), removed
            )
