"""Signing in and out, and what a page needs to know before anything else."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from pydantic import Field

from ostend.storage.accounts import DAY_S
from ostend.web.access import SIGN_IN_DAYS, Identity
from ostend.web.routes.shapes import Body
from ostend.web.site import Site, TheSite

router = APIRouter(tags=["Session"])


@dataclass(frozen=True)
class About:
    uid: str
    name: str
    encoder: str
    reads_images: bool
    reads_text: bool


@dataclass(frozen=True)
class Session:
    accounts: bool  # whether there are any to sign in with
    identity: Identity | None
    collection: About | None


class Credentials(Body):
    name: str | None = Field(None, description="Without one, `password` is the server's token.")
    password: str


@router.get("/session")
def show_session(site: TheSite, request: Request) -> Session:
    """Who you are, and what the collection can be searched by. It needs no token."""
    identity, state = request.state.identity, site.collection.store.state()
    spec = state.spec
    about = About(state.uid, site.collection.path.name, spec.name, spec.reads_images, spec.reads_text)
    return Session(site.gate.has_accounts(), identity, about if identity else None)


@router.post("/session", status_code=204)
def sign_in(site: TheSite, given: Credentials, request: Request, response: Response) -> None:
    """Sets a cookie. Failed attempts are limited."""
    address = request.client.host if request.client else ""
    set_cookie(site, request, response, site.gate.sign_in(given.name, given.password, address))


@router.delete("/session", status_code=204)
def sign_out(site: TheSite, request: Request, response: Response) -> None:
    """Ends this browser's sign-in."""
    if request.state.identity:
        site.gate.sign_out(request.cookies.get(site.gate.cookie, ""))
    set_cookie(site, request, response, "")


def set_cookie(site: Site, request: Request, response: Response, value: str) -> None:
    response.set_cookie(
        site.gate.cookie,
        value,
        max_age=SIGN_IN_DAYS * DAY_S if value else 0,
        path=f"{request.scope['root_path']}/",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",  # a search's link must work from a chat message
    )
