"""Arguments and output shared by the verbs that read tables or write to the log."""

from collections.abc import Iterable
from pathlib import Path

import click

from ostend.cli.common import printable

file_argument = click.argument("file", type=click.Path(path_type=Path))
encoding_option = click.option(
    "--encoding", default="utf-8-sig", help="Of the file, such as cp1252 or utf-16."
)
dates_option = click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024.")
by_option = click.option("--by", metavar="NAME", help="Who decides this.  [default: your login name]")


def list_lines(what: str, lines: Iterable[object]) -> None:
    for line in lines:
        click.echo(f"{what} {printable(line)}", err=True)
