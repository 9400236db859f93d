"""Search: by key, picture, vector or text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import Connection

from ostend.collection.base import Part, key_list
from ostend.collection.queries import query_vector
from ostend.errors import OstendError
from ostend.learning.contract import NO_CONCEPT
from ostend.storage.filters import matching_images
from ostend.storage.keys import image_ids, keys_of

if TYPE_CHECKING:
    from ostend.collection.view import View, Viewer
    from ostend.search.index import Index

Where = str | Mapping[str, Any]
FILTERS_KEPT = 8


@dataclass(frozen=True, slots=True)
class Hit:
    key: str
    score: float  # higher is better; comparable within one search only
    concept: int | None  # the stable id of its likeliest concept
    image: int  # its id in the collection


class Hits(list[Hit]):
    """A page of results, best first."""

    share_read: float = 0.0  # of the collection's rows
    version: int | None = None  # of the model that ranked them


class Searching(Part):
    def search(
        self,
        key: str | None = None,
        k: int = 20,
        *,
        image: Any = None,
        vector: Any = None,
        text: str | None = None,
        positive: Iterable[str] = (),
        negative: Iterable[str] = (),
        exclude: Iterable[str] = (),
        where: Where | None = None,
        learned: bool = True,
        exact: bool = False,
    ) -> Hits:
        """The `k` best images for one query: a `key`, an `image` (path, bytes, PIL or array), a `vector` or `text`.

        `positive` and `negative` are this search's marks so far. They, the query and `exclude` are left out.
        `where` filters before ranking. `learned=False` gives plain neighbours; `exact` reads every row.
        """
        from ostend.search.ranking import ranker_for

        if not isinstance(k, Integral) or k < 1:
            raise OstendError(f"k must be a whole number of 1 or more, not {k!r}.")
        if key is not None and not (image is None and vector is None and text is None):
            raise OstendError("Give one query: a key, an image, a vector or text.")
        named = [[] if key is None else key_list([key], "key"), key_list(positive, "positive")]
        named += [key_list(negative, "negative"), key_list(exclude, "exclude")]
        with self.store.catalog.read() as connection:
            view = (self._viewer if learned else self._plain_viewer).current(connection)
            leave_out = np.array(image_ids(connection, [name for names in named for name in names]), np.int64)
            if key is None:
                outside = query_vector(view.state, image, vector, text)
                query = view.describe_vector(outside) if view.index.size else None
            elif own := view.describe_images(leave_out[:1]):
                query = own.description
            else:
                raise OstendError(f"The image {key!r} has been removed, or has no vector.")
            hits = Hits()
            hits.version = view.version.id if view.version else None
            if query is None:
                return hits
            within = int(query.concepts[0, 0]) if view.model.searches_one_concept else NO_CONCEPT
            index = view.index if where is None else _filtered(connection, view, where)
            found = index.search(ranker_for(view.model, query), int(k), leave_out, within, exact)
            ids = found.ids.tolist()
            keys = keys_of(connection, ids)
        concepts = view.stable_ids(found.concepts).tolist()
        for number, score, concept in zip(ids, found.scores.tolist(), concepts, strict=True):
            if number in keys:  # another thread's view may be ahead of this transaction
                hits.append(Hit(keys[number], score, None if concept == NO_CONCEPT else concept, number))
        hits.share_read = found.rows_read / view.index.size
        return hits

    @cached_property
    def _plain_viewer(self) -> "Viewer":
        from ostend.collection.view import Viewer

        return Viewer(self.store, learned=False)


def _filtered(connection: Connection, view: "View", where: Where) -> "Index":
    from cachetools import LRUCache

    kept = view.memo.setdefault("filters", LRUCache(FILTERS_KEPT))
    index: Index | None = kept.get(repr(where))
    if index is None:
        index = kept[repr(where)] = view.index.only(matching_images(connection, where))
    return index
