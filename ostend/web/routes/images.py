"""Images, always by id and never by path, and their metadata."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from ostend.collection.labelling import Label
from ostend.collection.tables import Column
from ostend.storage.library.keys import keys_of
from ostend.storage.library.thumbnails import FileFacts, read_thumbnails
from ostend.storage.tables.metadata import Value
from ostend.web.browsing import Order
from ostend.web.routes.shapes import SELECTION_LIMIT, Body, Id, Limit, Offset, PathId
from ostend.web.site import Site, TheSite

router = APIRouter(tags=["Images"])
PICTURE_CACHE = {"Cache-Control": "private, max-age=600"}


@dataclass(frozen=True)
class Image:
    image: int
    key: str


@dataclass(frozen=True)
class Images:
    total: int
    images: list[Image]


@dataclass(frozen=True)
class Details:
    label: Label
    file: FileFacts | None
    metadata: dict[str, Value]


class Ids(Body):
    images: Annotated[list[Id], Field(max_length=SELECTION_LIMIT)]


@router.get("/images")
def list_images(
    site: TheSite, where: str = "", order: Order = "first", offset: Offset = 0, limit: Limit = 100
) -> Images:
    """The images that match a filter."""
    ids = site.browser.ids(where, order)
    return Images(len(ids), _with_keys(site, ids[offset:][:limit].tolist()))


@router.post("/images/keys")
def find_keys(site: TheSite, asked: Ids) -> list[Image]:
    """The keys of images that are known by id, as on the map. It writes nothing."""
    return _with_keys(site, asked.images)


@router.get("/image")
def describe_image(site: TheSite, key: str) -> Details:
    """An image's id, label, file and metadata."""
    collection = site.collection
    return Details(collection.labels(key)[0], collection.file_facts(key), collection.metadata(key)[0])


@router.get("/images/{image}/thumbnail", response_class=Response)
def thumbnail(site: TheSite, image: PathId) -> Response:
    """A JPEG of at most 256 pixels a side. 204 for a supplied vector with no picture."""
    found = read_thumbnails(site.collection.store, [image]).get(image)
    if found is None:
        _key_of(site, image)
    return _jpeg(found)


@router.get("/images/{image}/large", response_class=Response)
def large_view(site: TheSite, image: PathId) -> Response:
    """A JPEG of at most 1,600 pixels a side, without the file's tags."""
    return _jpeg(site.collection.large_view(_key_of(site, image)))


@router.get("/columns")
def list_columns(site: TheSite) -> list[Column]:
    """The imported metadata columns. Filters also know `folder`, `key` and `date`."""
    return site.collection.columns()


@router.get("/columns/values")
def column_values(site: TheSite, column: str, limit: Limit = 100) -> list[tuple[Value, int]]:
    """A column's commonest values, each with its number of images."""
    return site.collection.column_values(column, limit)


def _with_keys(site: Site, ids: list[int]) -> list[Image]:
    with site.collection.store.catalog.read() as connection:
        keys = keys_of(connection, ids)
    return [Image(image, keys[image]) for image in ids if image in keys]


def _key_of(site: Site, image: int) -> str:
    found = _with_keys(site, [image])
    if not found:
        raise HTTPException(404, f"There is no image {image}.")
    return found[0].key


def _jpeg(data: bytes | None) -> Response:
    if data is None:
        return Response(status_code=204, headers=PICTURE_CACHE)
    return Response(data, headers=PICTURE_CACHE, media_type="image/jpeg")
