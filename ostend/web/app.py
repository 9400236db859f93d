"""The application: its routers, static pages and answers to errors."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ostend.collection import Collection
from ostend.errors import OstendError
from ostend.storage.arrays import Damaged
from ostend.storage.catalog import CatalogUnavailable
from ostend.storage.library.keys import UnknownKeys
from ostend.storage.shelves import ArraysUnavailable
from ostend.web.background import Background
from ostend.web.guard import Guard
from ostend.web.routes import concepts, feedback, images, models, pages, review, search, session
from ostend.web.site import Site

DESCRIPTION = (
    "All that the pages do. Send `Authorization: Bearer TOKEN`. A write with an `Idempotency-Key` counts "
    "once however often it is sent. A refusal is JSON whose `detail` names the cause."
)


def create_app(
    collection: Collection, token: str, background: Background | None = None, prefix: str = ""
) -> FastAPI:
    """`prefix` is empty, or a path with a slash before it and none after."""
    app = FastAPI(
        title="Ostend",
        description=DESCRIPTION,
        version=version("ostend"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    site = app.state.site = Site(collection, token, background or Background())
    for topic in search, images, feedback, concepts, review, models, session:
        app.include_router(topic.router, prefix="/api")
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=pages.STATIC))
    app.add_middleware(Guard, site=site, prefix=prefix)
    app.exception_handler(OstendError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    _declare_bearer(app)
    return app


async def _refused(_request: Request, error: OstendError) -> JSONResponse:
    if isinstance(error, CatalogUnavailable | ArraysUnavailable | Damaged):
        return _answer(503, str(error))  # no fault of the request, so a page keeps its marks and tries again
    return _answer(404 if isinstance(error, UnknownKeys) else 400, str(error))


async def _invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
    """One sentence, which does not echo the input: that may be a password."""
    problems = [f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:5]]
    return _answer(422, "; ".join(problems))


def _answer(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message.encode(errors="backslashreplace").decode()}, status)


def _declare_bearer(app: FastAPI) -> None:
    """The guard checks credentials before any route, where FastAPI cannot see it."""
    generate = app.openapi

    def described() -> dict[str, Any]:
        schema = generate()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}

    app.openapi = described  # type: ignore[method-assign]
