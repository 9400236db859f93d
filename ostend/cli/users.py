"""`ostend users`: a team's accounts and their tokens."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ostend.cli.common import collection_argument, json_option, open_collection, print_json, print_table

if TYPE_CHECKING:
    from sqlalchemy import Connection

_ROLE = click.Choice(["viewer", "marker", "curator"], case_sensitive=False)
_name_argument = click.argument("name")


@click.group()
def users() -> None:
    """Manage accounts for the web app.

    A viewer searches, a marker also marks, and a curator also decides, withdraws and rolls back.
    """


@users.command()
@collection_argument
@_name_argument
@click.option("--role", type=_ROLE, default="marker", help="What the account may do.")
def add(collection: Path, name: str, role: str) -> None:
    """Add an account. Its password is asked for, or read from a pipe."""
    from ostend.storage.accounts import add_account

    password = _new_password()
    with _writing(collection) as connection:
        add_account(connection, name, role, password)
    click.echo(f"Added the {role} {name!r}.")


@users.command("list")
@collection_argument
@json_option
def list_users(collection: Path, as_json: bool) -> None:
    """List the accounts."""
    from ostend.storage.accounts import list_accounts

    with open_collection(collection).store.catalog.read() as connection:
        found = list_accounts(connection)
    if as_json:
        print_json(found)
    else:
        print_table(["name", "role"], [(one.name, one.role) for one in found])


@users.command()
@collection_argument
@_name_argument
@click.argument("role", type=_ROLE)
def role(collection: Path, name: str, role: str) -> None:
    """Change an account's role. It holds at once."""
    from ostend.storage.accounts import set_role

    with _writing(collection) as connection:
        set_role(connection, name, role)
    click.echo(f"{name!r} is now a {role}.")


@users.command()
@collection_argument
@_name_argument
def password(collection: Path, name: str) -> None:
    """Set a new password, and sign the account out of every browser."""
    from ostend.storage.accounts import set_password

    chosen = _new_password()
    with _writing(collection) as connection:
        set_password(connection, name, chosen)
    click.echo(f"Changed the password of {name!r}.")


@users.command()
@collection_argument
@_name_argument
def remove(collection: Path, name: str) -> None:
    """Remove an account and its tokens. Its marks stay."""
    from ostend.storage.accounts import remove_account

    with _writing(collection) as connection:
        remove_account(connection, name)
    click.echo(f"Removed {name!r}. Their marks stay, unless you run `ostend feedback withdraw`.")


@users.command()
@collection_argument
@_name_argument
@click.option("--label", default="script", help="What it is for.")
@click.option("--days", type=click.IntRange(1, 36_500), help="Its lifetime.  [default: until revoked]")
def token(collection: Path, name: str, label: str, days: int | None) -> None:
    """Print a new bearer token that acts as the account. It is shown only once."""
    from ostend.storage.accounts import issue_token

    with _writing(collection) as connection:
        secret = issue_token(connection, name, label, days)
    click.echo(secret)


@users.command()
@collection_argument
@json_option
def tokens(collection: Path, as_json: bool) -> None:
    """List the tokens, browsers' sign-ins among them."""
    from ostend.storage.accounts import list_tokens

    with open_collection(collection).store.catalog.read() as connection:
        found = list_tokens(connection)
    if as_json:
        print_json(found)
    else:
        rows = [(t.id, t.account, t.label, _day(t.created), _day(t.expires)) for t in found]
        print_table(["id", "account", "label", "created", "expires"], rows)


@users.command()
@collection_argument
@click.argument("token_id", type=click.IntRange(1, 2**62))
def revoke(collection: Path, token_id: int) -> None:
    """Revoke a token by the id that `users tokens` lists. It stops working at once."""
    from ostend.storage.accounts import revoke_token

    with _writing(collection) as connection:
        revoke_token(connection, token_id)
    click.echo(f"Revoked token {token_id}.")


@contextmanager
def _writing(collection: Path) -> Iterator["Connection"]:
    with open_collection(collection) as opened, opened.store.catalog.write() as connection:
        yield connection


def _new_password() -> str:
    """Never an option: other users of a machine can read its command lines."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


def _day(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds):%Y-%m-%d}"


COMMANDS = [users]
