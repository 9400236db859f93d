"""`ostend sources`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ostend.cli.common import (
    collection_argument,
    json_option,
    open_collection,
    print_json,
    print_table,
    printable,
)

if TYPE_CHECKING:
    from ostend.storage.library.inventory import SourceStatus


@click.group()
def sources() -> None:
    """List, move or forget the folders and buckets that images come from."""


@sources.command("list")
@collection_argument
@json_option
def list_(collection: Path, as_json: bool) -> None:
    """List the sources, and how their last scans went."""
    found = open_collection(collection).sources()
    if as_json:
        return print_json(found)
    rows = (
        (s.name, s.location, f"{s.pictures:,}", f"{s.skipped:,}", _when(s.scanned), _state(s)) for s in found
    )
    print_table(("name", "location", "pictures", "skipped", "scanned", "state"), rows)


def _when(scanned: float | None) -> str | None:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(scanned)) if scanned else None


def _state(source: "SourceStatus") -> str:
    notes = [
        "offline" if source.offline else source.trouble,
        source.pending_removals and f"{source.pending_removals:,} removals wait for `add --confirm-removals`",
        not source.scanned and "not yet scanned to the end",
    ]
    return "; ".join(str(note) for note in notes if note) or "fine"


@sources.command()
@collection_argument
@json_option
def skipped(collection: Path, as_json: bool) -> None:
    """List the image files that cannot be read, with the reason."""
    found = open_collection(collection).skipped()
    if as_json:
        return print_json(found)
    print_table(("key", "reason"), ((file.key, file.reason) for file in found))


@sources.command()
@collection_argument
@click.argument("name")
@click.argument("location")
def move(collection: Path, name: str, location: str) -> None:
    """Point the source NAME at where its files are now. Keys and marks stay, and nothing is encoded again."""
    open_collection(collection).move_source(name, location)
    click.echo(printable(f"The source {name!r} is now at {location}. `ostend add` scans it."))


@sources.command()
@collection_argument
@click.argument("name")
def forget(collection: Path, name: str) -> None:
    """Stop scanning the source NAME, and take its images out of the results. Their marks are kept."""
    gone = open_collection(collection).forget_source(name)
    click.echo(f"Forgot the source {name!r}. {gone:,} images left the results.")


COMMANDS = [sources]
