"""Search: by key, picture, vector or text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ostend.collection.base import Part
from ostend.errors import OstendError
from ostend.storage.tables.conditions import Where

if TYPE_CHECKING:
    from ostend.collection.view import Viewer

Keys = str | Iterable[str]
PAGE = 20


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


@dataclass(frozen=True, slots=True)
class Question:
    """Is `key` the same kind of thing as `query`? The answer is a mark in an experience with that query."""

    key: str
    query: str | None  # None where the search's query is from outside
    score: float  # the chance, as the model sees it, that the answer is yes
    concept: int | None
    image: int


class Searching(Part):
    def search(
        self,
        key: str | None = None,
        k: int = PAGE,
        *,
        image: Any = None,
        vector: Any = None,
        text: str | None = None,
        positive: Keys = (),
        negative: Keys = (),
        exclude: Keys = (),
        where: Where | None = None,
        learned: bool = True,
        exact: bool = False,
    ) -> Hits:
        """The `k` best images for a `key`, an `image` (path, bytes, PIL or array), a `vector` or `text`.

        `positive` and `negative` are this search's marks so far. They, the query and `exclude` are left out.
        `where` filters before ranking. `learned=False` gives plain neighbours; `exact` reads every row.
        """
        from ostend.collection.inquiry import Arguments, inquire, present

        _check_count(k)
        arguments = Arguments(key, image, vector, text, positive, negative, exclude, where)
        hits = Hits()
        with self.store.catalog.read() as connection:
            view = (self._viewer if learned else self._plain_viewer).current(connection)
            inquiry = inquire(connection, view, self._plain_viewer, arguments)
            hits.version = view.version.id if view.version else None
            if inquiry:
                found = inquiry.results(int(k), exact)
                hits += [
                    Hit(*row) for row in present(connection, view, found.ids, found.scores, found.concepts)
                ]
                hits.share_read = min(found.rows_read / view.index.size, 1.0)
        return hits

    def questions(
        self,
        key: str | None = None,
        k: int | None = None,
        *,
        image: Any = None,
        vector: Any = None,
        text: str | None = None,
        positive: Keys = (),
        negative: Keys = (),
        exclude: Keys = (),
        where: Where | None = None,
    ) -> list[Question]:
        """The images whose marks would teach most. Record the answers with `record(query=question.query)`.

        With a query, 5 for that search, none of them on its next page of results. With none, 20 for the
        whole collection, which share one query that Ostend picks.
        """
        from ostend.collection.inquiry import Arguments, inquire, present
        from ostend.collection.survey import survey

        for_search = not (key is None and image is None and vector is None and text is None)
        k = (5 if for_search else PAGE) if k is None else k
        _check_count(k)
        arguments = Arguments(key, image, vector, text, positive, negative, exclude, where)
        with self.store.catalog.read() as connection:
            view = self._viewer.current(connection)
            if for_search:
                inquiry = inquire(connection, view, self._plain_viewer, arguments, to_question=True)
                asked = inquiry.questions(int(k), PAGE) if inquiry else None
            elif positive or negative:
                raise OstendError("`positive` and `negative` belong to a search. Give its query too.")
            else:
                key, asked = survey(connection, view, int(k), exclude, where)
            if asked is None:
                return []
            rows = present(
                connection, view, asked.images.ids, asked.chances, asked.images.description.concepts[:, 0]
            )
        return [Question(name, key, chance, concept, number) for name, chance, concept, number in rows]

    @cached_property
    def _plain_viewer(self) -> "Viewer":
        from ostend.collection.view import Viewer

        return Viewer(self.store, learned=False)


def _check_count(k: object) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise OstendError(f"k must be a whole number of 1 or more, not {k!r}.")
