"""Who is asking, and what they may do."""

import hmac
import math
import threading
import time
from dataclasses import dataclass
from typing import Annotated

from cachetools import TTLCache
from fastapi import Depends, Header, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from ostend.errors import OstendError
from ostend.storage import accounts
from ostend.storage.accounts import CURATOR, MARKER, ROLES, digest, folded
from ostend.storage.store import Store

SIGN_IN_DAYS = 30
LOCK_OUT_S = 15 * 60
# Failures allowed. The first is the tightest, so that a stranger elsewhere cannot cheaply lock a person out.
TRIES_BY_NAME_AND_ADDRESS, TRIES_BY_ADDRESS, TRIES_BY_NAME = 5, 30, 50


@dataclass(frozen=True)
class Identity:
    name: str | None  # None for the holder of the server's own token
    role: str

    def signs(self, claimed: str | None) -> str:
        """The name that goes into the log."""
        if self.name is None:
            if claimed is None:
                raise OstendError("The server's token has no name. Give yours in `user` or `by`.")
            return claimed
        if claimed not in (None, self.name):
            raise HTTPException(403, f"You are signed in as {self.name!r}, and cannot write as {claimed!r}.")
        return self.name


class Gate:
    def __init__(self, store: Store, token: str) -> None:
        self._catalog = store.catalog
        self._token = digest(token)
        self._uid = store.state().uid
        # Browsers share cookies among a host's ports, so each collection needs a name of its own.
        self.cookie = f"ostend-{self._uid[:12]}"
        self._token_cookie = hmac.new(self._token.encode(), self.cookie.encode(), "sha256").hexdigest()
        self._failures: TTLCache[tuple[str | None, str | None], tuple[int, float]] = TTLCache(
            100_000, LOCK_OUT_S
        )
        self._signing_in = threading.Lock()  # one hash takes 64 MB, and guesses must be counted in turn

    async def identify(self, request: Request) -> Identity | None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        # Any other scheme is a proxy's own business.
        secret = bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(self.cookie)
        # A tab that was left open may find another collection at its address, and must not write to it.
        if not secret or request.headers.get("ostend-collection", self._uid) != self._uid:
            return None
        if self._is_token(secret) or hmac.compare_digest(digest(secret), digest(self._token_cookie)):
            return Identity(None, CURATOR)
        return await run_in_threadpool(self._account, secret)

    def sign_in(self, name: str | None, secret: str, address: str) -> str:
        """A cookie's value, for an account's password or, with no name, the server's token."""
        if name is None and self._is_token(secret):
            return self._token_cookie
        who = folded(name or "")
        limits = {
            (who, address): TRIES_BY_NAME_AND_ADDRESS,
            (None, address): TRIES_BY_ADDRESS,
            (who, None): TRIES_BY_NAME,
        }
        with self._signing_in:
            self._refuse_if_spent(limits)
            with self._catalog.read() as connection:
                account = accounts.authenticate(connection, name, secret) if name else None
            if account is None:
                for key in limits:
                    self._failures[key] = self._failures.get(key, (0, 0))[0] + 1, time.monotonic()
                raise HTTPException(
                    401, "The name or the password is wrong." if name else "The token is wrong."
                )
            self._failures.pop((who, address), None)
        with self._catalog.write() as connection:
            return accounts.issue_token(connection, account.name, "browser", SIGN_IN_DAYS, browser=True)

    def cookie_for_link(self, token: str) -> str | None:
        return self._token_cookie if self._is_token(token) else None

    def sign_out(self, cookie: str) -> None:
        with self._catalog.write() as connection:
            accounts.revoke_secret(connection, cookie)

    def has_accounts(self) -> bool:
        with self._catalog.read() as connection:
            return bool(accounts.list_accounts(connection))

    def _is_token(self, secret: str) -> bool:
        return hmac.compare_digest(digest(secret), self._token)

    def _account(self, secret: str) -> Identity | None:
        with self._catalog.read() as connection:
            account = accounts.owner_of(connection, secret)
        return None if account is None else Identity(account.name, account.role)

    def _refuse_if_spent(self, limits: dict[tuple[str | None, str | None], int]) -> None:
        for key, limit in limits.items():
            count, last = self._failures.get(key, (0, 0))
            if count >= limit:
                wait = math.ceil(last + LOCK_OUT_S - time.monotonic())
                message = f"Too many failed attempts. Try again in {math.ceil(wait / 60)} minutes."
                raise HTTPException(429, message, {"Retry-After": str(wait)})


class Needs:
    """A route's demand for a role. The guard has turned away whoever has none."""

    def __init__(self, role: str) -> None:
        self.role = role

    async def __call__(self, request: Request) -> Identity:
        identity: Identity = request.state.identity
        if ROLES.index(identity.role) < ROLES.index(self.role):
            raise HTTPException(403, f"This needs the role {self.role}, and yours is {identity.role}.")
        return identity


Marker = Annotated[Identity, Depends(Needs(MARKER))]
Curator = Annotated[Identity, Depends(Needs(CURATOR))]
Once = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=200,
        description="A write that comes again with the same key counts once.",
    ),
]
