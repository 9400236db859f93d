"""What every request passes before any route: the prefix, its origin, its credentials and its size."""

import time
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ostend.storage.catalog import CatalogUnavailable
from ostend.web.site import Site

MB = 2**20
PICTURE_LIMIT, BODY_LIMIT, STRANGER_LIMIT = 64 * MB, 16 * MB, 8 * 1024  # bytes in one request
PUBLIC = {"/", "/healthz", "/api/session", "/api/docs"}  # and /static/: none holds a collection's data
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


class Guard:
    """Plain ASGI, since Starlette's request middleware adds a task and two streams to each search."""

    def __init__(self, app: ASGIApp, site: Site, prefix: str) -> None:
        self.app, self.site, self.prefix = app, site, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            app, receive = await self._admit(scope, receive)
            await app(scope, receive, send_with_headers)
        finally:
            route = getattr(scope.get("route"), "name", "other")
            self.site.metrics.observe(route, status, time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive) -> tuple[ASGIApp, Receive]:
        if self.prefix and scope["path"] == self.prefix:  # the pages' links are relative to the slash
            return RedirectResponse(f"{self.prefix}/?{scope['query_string'].decode('latin-1')}"), receive
        # Some proxies strip the prefix, and some pass it on.
        path = scope["path"].removeprefix(self.prefix) if self._is_prefixed(scope) else scope["path"]
        scope.update(root_path=self.prefix, path=self.prefix + path)
        request = Request(scope)
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request):
            return _refusal(403, "Pages of other sites cannot write to this one."), receive
        try:
            identity = request.state.identity = await self.site.gate.identify(request)
        except CatalogUnavailable:
            return _refusal(503, "The catalog cannot be read."), receive
        if identity is None and path not in PUBLIC and not path.startswith("/static/"):
            message = (
                "Sign in, open the link that `ostend serve` printed, or send its token as a bearer token."
            )
            return _refusal(401, message, {"WWW-Authenticate": "Bearer"}), receive
        limit = PICTURE_LIMIT if path == "/api/pictures" else BODY_LIMIT if identity else STRANGER_LIMIT
        if int(request.headers.get("content-length", 0)) > limit:
            return _refusal(413, _too_large(limit)), receive
        return self.app, _limited(receive, limit)

    def _is_prefixed(self, scope: Scope) -> bool:
        return bool(scope["path"].startswith(f"{self.prefix}/"))


def _is_from_another_site(request: Request) -> bool:
    """Another port of the same host counts as another site. Scripts send neither header."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")  # all that a browser says over plain HTTP beyond loopback
    own = request.headers.get("x-forwarded-host") or request.headers.get("host")
    return origin is not None and urlsplit(origin).netloc != own


def _limited(receive: Receive, limit: int) -> Receive:
    """For a body that comes in chunks, with no length declared."""
    received = 0

    async def limited() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return limited


def _too_large(limit: int) -> str:
    return f"The request is over the limit of {f'{limit // MB} MB' if limit >= MB else f'{limit:,} bytes'}."


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": message}, status, headers)
