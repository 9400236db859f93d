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
from ostend.collection.queries import held_image, query_vector
from ostend.collection.view import View, Viewer
from ostend.errors import OstendError, some_of
from ostend.learning.contract import NO_CONCEPT, Description
from ostend.search.index import Index
from ostend.search.questions import Asked, for_search
from ostend.search.reading import Found
from ostend.search.refinement import MOST_MARKS, SHORTLIST, Wish, refine
from ostend.search.text import lifted
from ostend.storage.library.keys import image_ids, keys_of
from ostend.storage.tables.conditions import Where
from ostend.storage.tables.filters import matching_images

FILTERS_KEPT = 8
_filters_lock = threading.Lock()


@dataclass(frozen=True)
class Arguments:
    """A search as the caller spelled it."""

    key: str | None
    image: Any
    vector: Any
    text: str | None
    positive: Iterable[str]
    negative: Iterable[str]
    exclude: Iterable[str]
    where: Where | None


@dataclass(frozen=True)
class Inquiry:
    view: View
    index: Index  # of the images that pass the filter
    query: Description
    positive: Description | None
    negative: Description | None
    leave_out: Ints
    plain: "Inquiry | None" = None  # the same search with no model, which a text query starts from

    def results(self, k: int, exact: bool = False) -> Found:
        model = self.view.model
        if self.plain:
            found = self.plain.results(max(SHORTLIST, k))
            images = self.view.describe_images(found.ids)
            return lifted(found, images, model, self.positive, self.negative, k) if images else found
        if self.positive is not None or self.negative is not None:
            return refine(self.index, model, self._wish(self.query), k, self.leave_out, exact)
        return self.index.search_for(model, self.query, k, self.leave_out, exact)

    def questions(self, k: int, page: int) -> Asked | None:
        next_page = self.results(page).ids
        stand_in = _described(self.view, next_page[:1]) if self.plain else None
        return for_search(self.index, self._wish(stand_in or self.query), k, np.r_[self.leave_out, next_page])

    def _wish(self, query: Description) -> Wish:
        return Wish.of(self.view.model, query, self.positive, self.negative)


def inquire(
    connection: Connection, view: View, plain: Viewer, asked: Arguments, to_question: bool = False
) -> Inquiry | None:
    """None for an empty collection."""
    if asked.key is not None and not (asked.image is None and asked.vector is None and asked.text is None):
        raise OstendError("Give one query: a key, an image, a vector or text.")
    own = [] if asked.key is None else key_list([asked.key], "key")
    right, wrong = key_list(asked.positive, "positive"), key_list(asked.negative, "negative")
    if both := sorted(set(own + right) & set(wrong)):
        raise OstendError(f"{some_of(both)} cannot be both right (or the query) and wrong.")
    ids = np.array(image_ids(connection, own + right + wrong + key_list(asked.exclude, "exclude")), np.int64)
    first, second = len(own) + len(right), len(own) + len(right) + len(wrong)
    outside = None if own else query_vector(view.state, asked.image, asked.vector, asked.text)
    if not own and not view.index.size:
        return None

    held = held_image(connection, asked.image)  # so that the marks on it count

    def under(view: View, without_model: Inquiry | None = None) -> Inquiry:
        query = _described(view, ids[:1] if own else np.array([held] if held else [], int))
        if query is None and outside is not None:
            query = view.describe_vector(outside, only_to_rank=not (to_question or right or wrong))
        if query is None:
            raise OstendError(f"The image {asked.key!r} has been removed, or has no vector.")
        positive, negative = _sides(
            view, ids[len(own) : first][-MOST_MARKS:], ids[first:second][-MOST_MARKS:]
        )
        return Inquiry(
            view, filtered(connection, view, asked.where), query, positive, negative, ids, without_model
        )

    needs_plain = asked.text is not None and view.model.concept_count
    return under(view, under(plain.current(connection)) if needs_plain else None)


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


def _sides(view: View, right: Ints, wrong: Ints) -> tuple[Description | None, Description | None]:
    marked = view.describe_images(np.concatenate([right, wrong])) if len(right) + len(wrong) else None
    if marked is None:
        return None, None
    count = len(set(right.tolist()).intersection(marked.ids.tolist()))
    return marked.description[:count] or None, marked.description[count:] or None


def _described(view: View, ids: Ints) -> Description | None:
    block = view.describe_images(ids) if len(ids) else None
    return block.description if block else None
