"""What lies outside the REST API: the pages, and the addresses for monitoring."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ostend.storage.accounts import CURATOR
from ostend.storage.catalog import CatalogUnavailable
from ostend.web.dashboard import gather
from ostend.web.report import render_panels
from ostend.web.routes.session import set_cookie
from ostend.web.site import TheSite

STATIC = Path(__file__).parents[1] / "static"
router = APIRouter(tags=["Monitoring"])


@router.get("/", include_in_schema=False)
def index(site: TheSite, request: Request, token: str | None = None) -> Response:
    if token is None:
        return FileResponse(STATIC / "index.html")
    response = RedirectResponse("./", 303)  # takes the token out of the address bar
    if cookie := site.gate.cookie_for_link(token):
        set_cookie(site, request, response, cookie)
    return response


@router.get("/api/docs", include_in_schema=False)
def api_page() -> Response:
    return FileResponse(STATIC / "api.html")


@router.get("/panels", include_in_schema=False)
def dashboard_panels(site: TheSite, request: Request) -> Response:
    identity = request.state.identity
    # These links can hold the keys to a scheduler, and so to running code: they are for the server's owner.
    links = site.background.links() if identity.name is None else {}
    dashboard = gather(site.collection, list(site.metrics.search_seconds))
    return HTMLResponse(render_panels(dashboard, links, curating=identity.role == CURATOR))


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
def health(site: TheSite) -> dict[str, str]:
    """200 while the catalog answers, else 503. It needs no token."""
    try:
        site.collection.store.state()
    except CatalogUnavailable:
        raise HTTPException(503, "The catalog cannot be read.") from None
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
def metrics(site: TheSite) -> Response:
    """For Prometheus, which must send a bearer token."""
    return Response(generate_latest(site.metrics.registry), media_type=CONTENT_TYPE_LATEST)
