"""One search's arguments, turned from keys and pictures into what the index works with, and back."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Connection

from ostend.arrays import Floats, Ints
from ostend.collection.base import key_list
from ostend.collection.labelling import decisions_of
from ostend.collection.queries import query_vector
from ostend.collection.view import View
from ostend.errors import OstendError, some_of
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.search.index import Found, Index
from ostend.search.questions import Asked, for_search
from ostend.search.ranking import ranker_for
from ostend.search.refinement import MOST_MARKS, Wish, refine
from ostend.storage.conditions import Where
from ostend.storage.filters import matching_images
from ostend.storage.keys import image_ids, keys_of

FILTERS_KEPT = 8
_filters_lock = threading.Lock()


@dataclass(frozen=True)
class Inquiry:
    view: View
    index: Index  # of the images that pass the filter
    query: Description
    positive: Description | None
    negative: Description | None
    leave_out: Ints

    @classmethod
    def of(
        cls,
        connection: Connection,
        view: View,
        key: str | None,
        image: Any,
        vector: Any,
        text: str | None,
        positive: Iterable[str],
        negative: Iterable[str],
        exclude: Iterable[str],
        where: Where | None,
    ) -> "Inquiry | None":
        """None for an empty collection."""
        if key is not None and not (image is None and vector is None and text is None):
            raise OstendError("Give one query: a key, an image, a vector or text.")
        own = [] if key is None else key_list([key], "key")
        right, wrong = key_list(positive, "positive"), key_list(negative, "negative")
        if both := sorted(set(own + right) & set(wrong)):
            raise OstendError(f"{some_of(both)} cannot be both right (or the query) and wrong.")
        ids = np.array(image_ids(connection, own + right + wrong + key_list(exclude, "exclude")), np.int64)
        cuts = np.cumsum([len(own), len(right), len(wrong)])
        query, *marked = (_described(view, some[-MOST_MARKS:]) for some in np.split(ids, cuts)[:3])
        if key is None:
            outside = query_vector(view.state, image, vector, text)
            if not view.index.size:
                return None
            query = view.describe_vector(outside)
        elif query is None:
            raise OstendError(f"The image {key!r} has been removed, or has no vector.")
        return cls(view, filtered(connection, view, where), query, marked[0], marked[1], ids)

    def results(self, k: int, exact: bool = False) -> Found:
        model = self.view.model
        if self.positive is not None or self.negative is not None:
            return refine(self.index, model, self._wish(), k, self.leave_out, exact)
        within = int(self.query.concepts[0, 0]) if model.searches_one_concept else NO_CONCEPT
        return self.index.search(ranker_for(model, self.query), k, self.leave_out, within, exact)

    def questions(self, k: int, page: int) -> Asked | None:
        return for_search(self.index, self._wish(), k, np.r_[self.leave_out, self.results(page).ids])

    def _wish(self) -> Wish:
        return Wish.of(self.view.model, self.query, self.positive, self.negative)


def filtered(connection: Connection, view: View, where: Where | None) -> Index:
    if where is None:
        return view.index
    # An array's repr leaves out its middle, and two filters must never be taken for one.
    with np.printoptions(threshold=np.iinfo(np.int32).max):
        name = repr(where)
    with _filters_lock:
        index: Index | None = view.memo.setdefault("filters", LRUCache(FILTERS_KEPT)).get(name)
    if index is None:
        index = view.index.only(matching_images(connection, where))
        with _filters_lock:
            view.memo["filters"][name] = index
    return index


def present(
    connection: Connection, view: View, ids: Ints, scores: Floats, concepts: Ints
) -> list[tuple[str, float, int | None, int]]:
    """Key, score, concept and id of each image. Curators' decisions show in the concept at once."""
    modelled = view.version.concepts if view.version else ()
    decided = decisions_of(view, connection).apply(ids, view.stable_ids(concepts), modelled)
    keys = keys_of(connection, ids.tolist())
    return [
        (keys[image], score, None if concept == NO_CONCEPT else concept, image)
        for image, score, concept in zip(ids.tolist(), scores.tolist(), decided.tolist(), strict=True)
        if image in keys  # another thread's view may be ahead of this transaction
    ]


def _described(view: View, ids: Ints) -> Description | None:
    block = view.describe_images(ids) if len(ids) else None
    return block.description if block else None
