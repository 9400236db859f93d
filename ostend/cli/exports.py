"""`ostend export` and `ostend log`."""

from pathlib import Path

import click

from ostend.cli.common import collection_argument, open_collection
from ostend.cli.file_options import file_argument, list_lines


@click.command()
@collection_argument
@file_argument
@click.option("--version", help="A model version's number or tag.  [default: the live one]")
def export(collection: Path, file: Path, version: str | None) -> None:
    """Write each image's concept, and where that came from, to a .csv, .tsv or .parquet FILE."""
    click.echo(f"Wrote {open_collection(collection).export(file, version):,} images to {file}.")


@click.group()
def log() -> None:
    """Copy the whole log of marks and decisions out of a collection, or into one."""


@log.command("export")
@collection_argument
@file_argument
def export_log(collection: Path, file: Path) -> None:
    """Write every entry to a .jsonl FILE, with the content hash of each image."""
    click.echo(f"Wrote {open_collection(collection).export_log(file):,} entries to {file}.")


@log.command("import")
@collection_argument
@file_argument
@click.option("--skip-unknown", is_flag=True, help="Leave out images that this collection lacks, for now.")
def import_log(collection: Path, file: Path, skip_unknown: bool) -> None:
    """Add an exported log. Images are found by their content, and entries imported before count once."""
    report = open_collection(collection).import_log(file, skip_unknown=skip_unknown)
    list_lines("Skipped", report.skipped)
    repeated = f"; {report.repeated:,} were in the log already" if report.repeated else ""
    click.echo(f"Imported {report.added:,} entries{repeated}.")


COMMANDS = [export, log]
