"""`ostend feedback` and `ostend undo`."""

from pathlib import Path

import click

from ostend.cli.common import collection_argument, json_option, open_collection, print_json, print_table
from ostend.cli.concepts import limit_option
from ostend.cli.file_options import by_option, dates_option, encoding_option, file_argument, list_lines


@click.group()
def feedback() -> None:
    """Import, list and withdraw people's marks."""


@feedback.command("import")
@collection_argument
@file_argument
@click.option("--skip-unknown", is_flag=True, help="Leave out marks on unknown keys, and take the rest.")
@encoding_option
@dates_option
def import_(collection: Path, file: Path, skip_unknown: bool, encoding: str, dates: str | None) -> None:
    """Add marks from JSON lines, CSV or Parquet. Lines imported before count once."""
    report = open_collection(collection).import_feedback(
        file, skip_unknown=skip_unknown, encoding=encoding, dates=dates
    )
    list_lines("Skipped", report.skipped)
    extended = f", added marks to {report.extended:,}" if report.extended else ""
    repeated = f"; {report.repeated:,} lines were in the log already" if report.repeated else ""
    click.echo(f"Imported {report.added:,} experiences{extended}{repeated}.")
    if report.withdrawn:
        click.echo(f"Left out {report.withdrawn:,} marks that have been withdrawn.")


@feedback.command("list")
@collection_argument
@click.option("--user", help="Only this user's.")
@limit_option
@click.option("--offset", type=click.IntRange(0), default=0, help="Pass over this many first.")
@json_option
def list_(collection: Path, user: str | None, limit: int | None, offset: int, as_json: bool) -> None:
    """List the experiences that have not been withdrawn, oldest first."""
    found = open_collection(collection).experiences(user, offset, limit)
    if as_json:
        return print_json(found)
    rows = (
        (
            e.id,
            f"{e.time:%Y-%m-%d %H:%M}",
            e.user,
            e.query or e.text or "(outside)",
            len(e.positive),
            len(e.negative),
        )
        for e in found
    )
    print_table(("id", "time (UTC)", "user", "query", "right", "wrong"), rows)


@feedback.command()
@collection_argument
@click.argument("experiences", nargs=-1, type=int)
@click.option("--user", help="Withdraw all that this user has marked and decided so far.")
@by_option
def withdraw(collection: Path, experiences: tuple[int, ...], user: str | None, by: str | None) -> None:
    """Set aside some EXPERIENCES, or a user. The next `learn` starts cold without them."""
    entry = open_collection(collection).withdraw(user, experiences or None, by=by)
    click.echo(f"Withdrawn, as entry {entry}. Run `ostend learn` to take them out of the model.")


@click.command()
@collection_argument
@click.argument("entry", type=int)
@by_option
def undo(collection: Path, entry: int, by: str | None) -> None:
    """Cancel an ENTRY of the log: a decision, a withdrawal, an experience or an undo."""
    click.echo(f"Undid entry {entry}, as entry {open_collection(collection).undo(entry, by=by)}.")


COMMANDS = [feedback, undo]
