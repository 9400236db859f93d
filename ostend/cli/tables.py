"""`ostend metadata` and `ostend labels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ostend.cli.common import collection_argument, json_option, open_collection, print_json, print_table
from ostend.cli.file_options import by_option, dates_option, encoding_option, file_argument, list_lines

if TYPE_CHECKING:
    from ostend.collection.labels import LabelReport
    from ostend.collection.tables import Column

key_column_option = click.option("--key-column", help="The column that names the images.  [default: found]")


@click.group()
def metadata() -> None:
    """Import and list the columns that --where filters on."""


@metadata.command("import")
@collection_argument
@file_argument
@key_column_option
@encoding_option
@click.option("--decimal", type=click.Choice([".", ","]), help="How to read 1.234 and 1,234.")
@dates_option
def import_metadata(collection: Path, file: Path, **options: Any) -> None:
    """Add the columns of a CSV or Parquet table, with one row for each image."""
    report = open_collection(collection).import_metadata(file, **options)
    list_lines("No match for", report.unmatched)
    list_lines("Passed over", report.conflicts)
    _print_columns(report.columns)
    unmatched = f"; {len(report.unmatched):,} rows match no image" if report.unmatched else ""
    click.echo(f"Imported metadata for {report.images:,} images{unmatched}.")


@metadata.command("list")
@collection_argument
@click.argument("column", required=False)
@json_option
def list_metadata(collection: Path, column: str | None, as_json: bool) -> None:
    """List the columns, or the 100 commonest values of one COLUMN."""
    opened = open_collection(collection)
    if as_json:
        print_json(opened.column_values(column) if column else opened.columns())
    elif column:
        print_table(("value", "images"), opened.column_values(column))
    else:
        _print_columns(opened.columns())


@metadata.command()
@collection_argument
@click.argument("column")
@click.confirmation_option(
    prompt="Its values cannot be brought back, except by importing them again. Drop it?"
)
def drop(collection: Path, column: str) -> None:
    """Delete a COLUMN and all its values."""
    open_collection(collection).drop_column(column)


@click.group()
def labels() -> None:
    """Turn labels that you have already into named concepts."""


@labels.command("import")
@collection_argument
@file_argument
@click.option(
    "--column", help="The column of labels.  [default: label, class, category, or the only other one]"
)
@key_column_option
@encoding_option
@by_option
def import_labels(collection: Path, file: Path, **options: Any) -> None:
    """Take labels from a CSV or Parquet table with a key and a label in each row."""
    _print_report(open_collection(collection).import_labels(file, **options))


@labels.command()
@collection_argument
@click.option(
    "--level", type=click.IntRange(0), help="Take the folder this far below the source.  [default: its own]"
)
@click.option("--where", metavar="FILTER", help="Only these images, such as \"folder = 'plankton/sorted'\".")
@by_option
def folders(collection: Path, **options: Any) -> None:
    """Label each image with the name of its folder."""
    _print_report(open_collection(collection).import_folder_labels(**options))


def _print_columns(columns: list["Column"]) -> None:
    print_table(("column", "kind", "images"), [(c.name, c.kind, f"{c.images:,}") for c in columns])


def _print_report(report: "LabelReport") -> None:
    list_lines("No match for", report.unmatched)
    list_lines("Left without a label, since it was given two:", report.conflicts)
    list_lines("Left as a curator decided:", report.overruled)
    list_lines("Took", (f"{name!r} as {other!r}" for name, other in report.respelled.items()))
    list_lines("Took", (f"{word!r} as no label, in {rows:,} rows" for word, rows in report.blank.items()))
    if report.predictions:
        click.echo(f"Passed over {report.predictions:,} rows that no person had decided.", err=True)
    unchanged = f"; {report.unchanged:,} had their label already" if report.unchanged else ""
    entry = f" (entry {report.entry})" if report.entry else ""
    click.echo(
        f"Labelled {report.labelled:,} images and made {report.concepts:,} concepts{entry}{unchanged}."
    )


COMMANDS = [metadata, labels]
