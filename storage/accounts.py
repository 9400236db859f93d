"""Accounts with roles and hashed passwords, and their revocable tokens."""

import hashlib
import secrets
import time
import unicodedata
from dataclasses import dataclass
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from ostend.errors import OstendError
from ostend.storage.schema.accounts import access_tokens, accounts

ROLES = VIEWER, MARKER, CURATOR = "viewer", "marker", "curator"  # each may do all that the one before may
NAME_LIMIT = 100
PASSWORD_LENGTHS = range(8, 257)
DAY_S = 86_400

_HASHER = PasswordHasher()
_UNEXPIRED = or_(access_tokens.c.expires.is_(None), access_tokens.c.expires > bindparam("now"))
_OWNER = (
    select(*accounts.c["name", "role"])
    .join(access_tokens)
    .where(access_tokens.c.digest == bindparam("digest"), _UNEXPIRED)
)


@dataclass(frozen=True)
class Account:
    name: str
    role: str


@dataclass(frozen=True)
class Token:
    id: int
    account: str
    label: str
    created: float
    expires: float | None


def list_accounts(connection: Connection) -> list[Account]:
    return [Account(*row) for row in connection.execute(select(*accounts.c["name", "role"]).order_by("name"))]


def add_account(connection: Connection, name: str, role: str, password: str) -> None:
    if not (0 < len(name) <= NAME_LIMIT and name.isprintable() and name == name.strip()):
        raise OstendError(f"A name is 1 to {NAME_LIMIT} printable characters, with no space at either end.")
    if taken := find_account(connection, name):
        raise OstendError(f"There is an account {taken.name!r} already.")
    row = {"name": name, "role": _checked(role), "password": _hashed(password), "created": time.time()}
    connection.execute(insert(accounts).values(row))


def find_account(connection: Connection, name: str) -> Account | None:
    """Whatever the letter case: a tablet's keyboard capitalises a name unasked."""
    return next((one for one in list_accounts(connection) if folded(one.name) == folded(name)), None)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def set_role(connection: Connection, name: str, role: str) -> None:
    theirs = accounts.c.name == _known(connection, name)
    connection.execute(update(accounts).where(theirs).values(role=_checked(role)))


def set_password(connection: Connection, name: str, password: str) -> None:
    """It signs the account out of every browser."""
    name = _known(connection, name)
    connection.execute(update(accounts).where(accounts.c.name == name).values(password=_hashed(password)))
    connection.execute(delete(access_tokens).where(access_tokens.c.account == name, access_tokens.c.browser))


def remove_account(connection: Connection, name: str) -> None:
    """Its marks and decisions stay in the log."""
    name = _known(connection, name)
    connection.execute(delete(access_tokens).where(access_tokens.c.account == name))
    connection.execute(delete(accounts).where(accounts.c.name == name))


def authenticate(connection: Connection, name: str, password: str) -> Account | None:
    """An unknown name takes as long as a wrong password, so that the time betrays no names."""
    account = find_account(connection, name)
    stored = account and connection.scalar(select(accounts.c.password).where(accounts.c.name == account.name))
    try:
        _HASHER.verify(stored or _decoy(), _as_bytes(password))
    except VerifyMismatchError:
        return None
    return account


def issue_token(
    connection: Connection, name: str, label: str, days: float | None = None, browser: bool = False
) -> str:
    """The secret, which is not stored."""
    secret, now = secrets.token_hex(24), time.time()
    connection.execute(delete(access_tokens).where(access_tokens.c.expires <= now))
    row = {"account": _known(connection, name), "digest": digest(secret), "label": label, "browser": browser}
    expires = None if days is None else now + days * DAY_S
    connection.execute(insert(access_tokens).values(**row, created=now, expires=expires))
    return secret


def owner_of(connection: Connection, secret: str) -> Account | None:
    row = connection.execute(_OWNER, {"digest": digest(secret), "now": time.time()}).first()
    return None if row is None else Account(*row)


def list_tokens(connection: Connection) -> list[Token]:
    query = select(*access_tokens.c["id", "account", "label", "created", "expires"]).where(_UNEXPIRED)
    return [Token(*row) for row in connection.execute(query.order_by("id"), {"now": time.time()})]


def revoke_token(connection: Connection, token: int) -> None:
    if not connection.execute(delete(access_tokens).where(access_tokens.c.id == token)).rowcount:
        raise OstendError(f"There is no token {token}. `ostend users tokens` lists them.")


def revoke_secret(connection: Connection, secret: str) -> None:
    connection.execute(delete(access_tokens).where(access_tokens.c.digest == digest(secret)))


def digest(secret: str) -> str:
    return hashlib.sha256(_as_bytes(secret)).hexdigest()


def _known(connection: Connection, name: str) -> str:
    account = find_account(connection, name)
    if account is None:
        raise OstendError(f"There is no account {name!r}. `ostend users list` shows them.")
    return account.name


def _checked(role: str) -> str:
    if role not in ROLES:
        raise OstendError(f"There is no role {role!r}. Choose from {', '.join(ROLES)}.")
    return role


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise OstendError(f"A password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    return _HASHER.hash(_as_bytes(password))


def _as_bytes(secret: str) -> bytes:
    return unicodedata.normalize("NFKC", secret).encode(errors="surrogatepass")


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())
