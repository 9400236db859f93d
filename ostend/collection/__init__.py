"""`Collection`, the way into Ostend from Python. Each module here is one part of it."""

import os
from typing import Any, Self

from ostend.collection.curation import Curation
from ostend.collection.feedback import Feedback
from ostend.collection.library import Library
from ostend.collection.searching import Searching
from ostend.collection.status import Reporting
from ostend.collection.tables import Tables
from ostend.collection.upkeep import Upkeep
from ostend.encoders import DEFAULT_ENCODER, spec_for
from ostend.storage.store import Store


class Collection(Library, Feedback, Tables, Searching, Curation, Reporting, Upkeep):
    """Images, their vectors, the experience log and the models, in one place.

    Threads may share one, and several processes may have the same collection open.
    """

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        encoder: str = DEFAULT_ENCODER,
        metric: str | None = None,
        *,
        catalog_url: str | None = None,
        arrays_url: str | None = None,
        **settings: Any,
    ) -> Self:
        """A new, empty collection. `metric` is for `encoder="vectors"`; `settings` are the encoder's.

        The URLs put the catalog in PostgreSQL and the arrays on S3, in place of the folder.
        """
        return cls(Store.create(path, spec_for(encoder, metric, **settings), catalog_url, arrays_url))

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        return cls(Store.open(path))

    def close(self) -> None:
        """Gives back its connections. Nothing is lost without it."""
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Collection({str(self.path)!r})"
