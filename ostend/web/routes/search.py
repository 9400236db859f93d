"""Search, and the pictures from outside that it can start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from ostend.collection.labelling import decisions_of
from ostend.collection.searching import Hit, Question
from ostend.errors import OstendError
from ostend.web.routes.shapes import PAGE_LIMIT, PICTURE_ID, Body, Keys, Limit, PictureId, Text
from ostend.web.site import Site, TheSite

router = APIRouter(tags=["Search"])


class Search(Body):
    key: str | None = Field(None, description="The query: give one of key, text and picture.")
    text: Text | None = None
    picture: PictureId | None = None
    k: int = Field(20, ge=1, le=PAGE_LIMIT)
    where: str | None = Field(None, description="A filter, such as `site = north and depth < 30`.")
    positive: Keys = Field([], description="This search's marks so far.")
    negative: Keys = Field([])
    exclude: Keys = Field([], description="Images of earlier pages.")
    learned: bool = Field(True, description="False gives plain neighbours.")
    questions: int = Field(0, ge=0, le=50, description="How many of the learner's questions to add.")


class PostedSearch(Search):
    vector: list[float] | None = Field(None, max_length=100_000)


@dataclass(frozen=True)
class Result:
    key: str
    score: float
    concept: int | None
    name: str | None
    image: int


@dataclass(frozen=True)
class Results:
    hits: list[Result]
    questions: list[Result]
    version: int | None


@dataclass(frozen=True)
class Lesson:
    query: str | None  # None while there is nothing to ask
    questions: list[Result]


@router.get("/search", response_model=Results)
def search(site: TheSite, asked: Annotated[Search, Query()]) -> Response:
    """The best `k` images for a query, best first, and the model version that ranked them."""
    return _results(site, asked)


@router.post("/search", response_model=Results)
def search_by_post(site: TheSite, asked: PostedSearch) -> Response:
    """The same, for a vector or for lists too long for a link. It writes nothing."""
    return _results(site, asked, asked.vector)


@router.get("/questions")
def ask_questions(site: TheSite, k: Limit = 20, where: str | None = None) -> Lesson:
    """The images whose marks would teach most. Record the answers as an experience with `query`."""
    questions = site.collection.questions(k=k, where=where or None)
    return Lesson(questions[0].query if questions else None, _named(site, questions))


@router.post(
    "/pictures",
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {}}, "required": True}},
)
async def upload_picture(site: TheSite, request: Request) -> dict[str, str]:
    """Takes an image file's bytes as the body, and gives the `picture` id to search with."""
    return {"picture": await run_in_threadpool(site.uploads.keep, await request.body())}


@router.get("/pictures/{picture}", response_class=Response)
def show_picture(site: TheSite, picture: Annotated[str, Path(pattern=PICTURE_ID)]) -> Response:
    """An uploaded picture, as a JPEG."""
    from ostend.images.thumbnails import large_view

    settings = site.collection.store.state().spec.picture
    return Response(large_view(site.uploads.picture(picture), settings), media_type="image/jpeg")


def _results(site: Site, asked: Search, vector: Any = None) -> Response:
    if sum(given is not None for given in (asked.key, asked.text, asked.picture, vector)) != 1:
        raise OstendError("Give one query: a key, text, a picture or a vector.")
    if asked.picture:
        vector = site.uploads.vector(asked.picture)
    collection = site.collection
    common: dict[str, Any] = {"vector": vector, "text": asked.text, "where": asked.where or None}
    common |= {"positive": asked.positive, "negative": asked.negative}
    hits = collection.search(asked.key, asked.k, exclude=asked.exclude, learned=asked.learned, **common)
    questions: list[Question] = []
    if asked.questions:
        shown = asked.exclude + [hit.key for hit in hits]
        questions = collection.questions(asked.key, asked.questions, exclude=shown, **common)
    named = _named(site, [*hits, *questions])
    # Serialised here: FastAPI would check it again, on another trip to a thread.
    body = to_json(Results(named[: len(hits)], named[len(hits) :], hits.version), inf_nan_mode="null")
    return Response(body, media_type="application/json")


def _named(site: Site, found: Sequence[Hit | Question]) -> list[Result]:
    names: dict[int, str] = {}
    if any(one.concept is not None for one in found):
        view = site.collection.view()
        with site.collection.store.catalog.read() as connection:
            names = decisions_of(view, connection).names
    return [Result(one.key, one.score, one.concept, names.get(one.concept or 0), one.image) for one in found]
