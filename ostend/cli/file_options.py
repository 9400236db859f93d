"""Arguments and output shared by the verbs that read or write files, or write to the log."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ostend.cli.common import printable
from ostend.errors import OstendError

if TYPE_CHECKING:
    from ostend.collection import Collection

file_argument = click.argument("file", type=click.Path(path_type=Path))
encoding_option = click.option(
    "--encoding",
    default="utf-8-sig",
    show_default=False,
    metavar="NAME",
    help="The file's text encoding, such as cp1252 or utf-16.  [default: UTF-8]",
)
figure_option = click.option(
    "--figure",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw the results in this PNG, JPEG, SVG or PDF file.",
)
dates_option = click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024.")
by_option = click.option("--by", metavar="NAME", help="Who decides this.  [default: your login name]")


def list_lines(what: str, lines: Iterable[object]) -> None:
    for line in lines:
        click.echo(f"{what} {printable(line)}", err=True)


def check_is_outside(target: Path, images: Path | None, option: str) -> None:
    if images and target.resolve().is_relative_to(images.resolve()):
        raise click.UsageError(
            f"{target} lies inside {images}, which is never written to. Give another {option}."
        )


def check_is_no_original(collection: "Collection", picture: Path, query: Path | None = None) -> None:
    """Before a picture is saved, as a slip of the hand would overwrite a photo."""
    from ostend.images.sources import location_of
    from ostend.storage.library.keys import find_images
    from ostend.storage.library.sources import read_sources

    if not picture.exists():
        return
    if query and picture.samefile(query):
        raise OstendError(f"{picture} is the query. Name another file to write.")
    place = Path(location_of(picture))
    with collection.store.catalog.read() as connection:
        holders = [source for source in read_sources(connection) if place.is_relative_to(source.location)]
        if find_images(connection, [f"{s.name}/{place.relative_to(s.location)}" for s in holders]):
            raise OstendError(f"{picture} is an image of the collection. Name another file to write.")
