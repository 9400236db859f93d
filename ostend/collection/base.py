"""What every part of `Collection` stands on."""

from collections.abc import Iterable
from pathlib import Path

from ostend.errors import OstendError
from ostend.storage.store import Store


class Part:
    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def path(self) -> Path:
        return self.store.folder


def key_list(keys: str | Iterable[str], what: str = "keys") -> list[str]:
    """A lone key stands for a list of one, and never for its letters."""
    listed = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)
    for key in listed:
        if not isinstance(key, str):
            raise OstendError(f"Keys are text, and {what} holds {key!r}.")
    return [str(key) for key in listed]
