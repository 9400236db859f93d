"""The dashboard's figures, model versions, learning and exports."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse
from sqlalchemy import select
from starlette.background import BackgroundTask

from ostend.collection.learning import ModelVersion
from ostend.storage.library.images import count_present
from ostend.storage.schema.models import versions
from ostend.storage.store import read_state
from ostend.web.access import Curator, Marker
from ostend.web.dashboard import Dashboard, gather
from ostend.web.routes.shapes import Body, Limit, PathId
from ostend.web.site import TheSite

router = APIRouter(tags=["Models"])


@dataclass(frozen=True)
class Pulse:
    images: int
    version: int | None
    candidate: str | None  # "plain" while that version ranks as plain neighbours does
    generation: int  # rises with each change that a search would notice
    busy: str | None


@dataclass(frozen=True)
class Live:
    version: int | None


class Tag(Body):
    tag: str


@router.get("/status")
def show_status(site: TheSite) -> Pulse:
    """Cheap enough to ask every few seconds."""
    with site.collection.store.catalog.read() as connection:
        state = read_state(connection)
        candidate = connection.scalar(select(versions.c.candidate).where(versions.c.id == state.live_version))
        images = count_present(connection)
    return Pulse(images, state.live_version, candidate, state.generation, site.busy())


@router.get("/dashboard")
def show_dashboard(site: TheSite) -> Dashboard:
    """Every figure of the dashboard."""
    return gather(site.collection, list(site.metrics.search_seconds))


@router.post("/learn", status_code=202)
def learn(site: TheSite, _who: Marker) -> None:
    """Asks for a run of `learn`, and does not wait for it."""
    site.ask_to_learn()


@router.get("/models")
def list_models(site: TheSite, limit: Limit = 100) -> list[ModelVersion]:
    """Model versions, newest first."""
    return site.collection.models(limit)


@router.post("/models/{version}/rollback")
def roll_back(site: TheSite, _who: Curator, version: PathId) -> Live:
    """Puts that version live, where it stays until it is released."""
    return Live(site.collection.rollback(version))


@router.post("/models/release")
def release(site: TheSite, _who: Curator) -> Live:
    """Ends a rollback. The newest version goes live."""
    return Live(site.collection.release())


@router.post("/models/{version}/tags", status_code=204)
def add_tag(site: TheSite, _who: Curator, version: PathId, new: Tag) -> None:
    """Keeps a version with the decisions so far, to export it again with the same result."""
    site.collection.tag(new.tag, version)


@router.delete("/tags", status_code=204)
def remove_tag(site: TheSite, _who: Curator, tag: str) -> None:
    """Lets a tagged version be retired like any other."""
    site.collection.untag(tag)


@router.get("/export", response_class=FileResponse)
def export(
    site: TheSite, format: Literal["csv", "tsv", "parquet"] = "csv", version: str | None = None
) -> FileResponse:
    """Each image's label with its origin, by the live model or by a version's number or tag."""
    return _download(f"labels.{format}", lambda path: site.collection.export(path, version))


@router.get("/log", response_class=FileResponse)
def export_log(site: TheSite, _who: Curator) -> FileResponse:
    """The whole log as JSON lines, with content hashes."""
    return _download("log.jsonl", site.collection.export_log)


def _download(name: str, write: Callable[[Path], object]) -> FileResponse:
    folder = TemporaryDirectory()
    path = Path(folder.name) / name
    try:
        write(path)
    except BaseException:
        folder.cleanup()
        raise
    return FileResponse(path, filename=name, background=BackgroundTask(folder.cleanup))
