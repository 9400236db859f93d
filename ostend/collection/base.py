"""What every part of `Collection` stands on."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ostend.arrays import Floats
from ostend.collection.queries import query_vector
from ostend.errors import OstendError
from ostend.storage.models.versions import get_version
from ostend.storage.store import Store, read_state

if TYPE_CHECKING:
    from ostend.collection.view import View, Viewer

Keys = str | Iterable[str]


class Part:
    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def path(self) -> Path:
        return self.store.folder

    def view(self, version: int | str | None = None) -> "View":
        """The live model over today's images, or a version (by number or tag) over those that it indexed."""
        from ostend.collection.view import stored_view

        with self.store.catalog.read() as connection:
            if version is None:
                return self._viewer.current(connection)
            return stored_view(self.store, read_state(connection), *get_version(connection, version))

    def query_vector(self, image: Any = None, vector: Any = None, text: str | None = None) -> Floats:
        """One query from outside the collection, as the collection's encoder reads it."""
        return query_vector(self.store.state(), image, vector, text)

    @cached_property
    def _viewer(self) -> "Viewer":
        from ostend.collection.view import Viewer  # marking has no need of the search libraries

        return Viewer(self.store)


def key_list(keys: Keys, what: str = "keys") -> list[str]:
    """A lone key stands for a list of one, and never for its letters."""
    listed = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)
    for key in listed:
        if not isinstance(key, str):
            raise OstendError(f"Keys are text, and {what} holds {key!r}.")
    return [str(key) for key in listed]
