"""`ostend concepts`, `ostend concept` and `ostend decisions`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from ostend.cli.common import (
    collection_argument,
    json_option,
    open_collection,
    print_json,
    print_table,
    printable,
)
from ostend.cli.file_options import by_option

if TYPE_CHECKING:
    from ostend.collection.deciding import Decision
    from ostend.collection.labelling import Label

concept_argument = click.argument("concept")
limit_option = click.option(
    "-n", "--limit", type=click.IntRange(1), help="List at most this many.  [default: all]"
)
keys_argument = click.argument("keys", nargs=-1)
name_option = click.option("--name", help="A name for the concept that results.")
from_option = click.option(
    "--from",
    "key_file",
    type=click.File(encoding="utf-8-sig"),
    help="A file with one key a line; - reads them in.",
)


@click.command()
@collection_argument
@json_option
def concepts(collection: Path, as_json: bool) -> None:
    """List the concepts, largest first. `ostend concept` works on one."""
    found = open_collection(collection).concepts(typical=5 if as_json else 1)
    if as_json:
        return print_json(found)
    if not found:
        return click.echo(
            "There are no concepts yet. They come from marks and `ostend learn`, or `ostend labels`."
        )
    rows = (
        (
            c.id,
            c.name,
            f"{c.size:,}",
            None if c.growth is None else f"{c.growth:+,}",
            f"{c.decided:,}",
            c.audit and f"{c.audit.precision:.2f}",
            next(iter(c.typical), None),
        )
        for c in found
    )
    print_table(("id", "name", "images", "growth", "decided", "audited", "typical"), rows)


@click.group("concept")
def concept_group() -> None:
    """Show, name, merge, split and settle concepts.

    A CONCEPT is a name or an id. Where names are numbers too, write the id as id:12.
    """


@concept_group.command()
@collection_argument
@concept_argument
@click.option("--borderline", is_flag=True, help="The least sure first.")
@limit_option
@json_option
def show(collection: Path, concept: str, borderline: bool, limit: int | None, as_json: bool) -> None:
    """List a CONCEPT's images, surest first."""
    order = "borderline" if borderline else "typical"
    print_labels(open_collection(collection).concept_images(concept, order, limit=limit), as_json)


@concept_group.command()
@collection_argument
@click.argument("column")
@click.option("--concept", help="Only this one's images.")
@json_option
def count(collection: Path, column: str, concept: str | None, as_json: bool) -> None:
    """Count each concept's images by a metadata COLUMN, by folder or by date."""
    counts = open_collection(collection).concept_counts(column, concept)
    if as_json:
        return print_json(counts)
    print_table(
        ("concept", "name", printable(column), "images"),
        [(c.concept, c.name, c.value, c.images) for c in counts],
    )


@concept_group.command("name")
@collection_argument
@concept_argument
@click.argument("name")
@by_option
def name_concept(collection: Path, concept: str, name: str, by: str | None) -> None:
    """Give a CONCEPT a NAME. An empty one takes its name away."""
    _tell(open_collection(collection).name_concept(concept, name or None, by=by))


@concept_group.command()
@collection_argument
@click.argument("concepts", nargs=-1, required=True)
@name_option
@by_option
def merge(collection: Path, **options: Any) -> None:
    """Merge CONCEPTS into the first of them."""
    _tell(open_collection(collection).merge_concepts(**options))


@concept_group.command()
@collection_argument
@concept_argument
@keys_argument
@from_option
@name_option
@by_option
def split(collection: Path, keys: tuple[str, ...], key_file: TextIO | None, **options: Any) -> None:
    """Move KEYS out of a CONCEPT into a new one. Without keys, Ostend divides it by appearance."""
    _tell(open_collection(collection).split_concept(keys=_chosen(keys, key_file), **options))


@concept_group.command()
@collection_argument
@concept_argument
@keys_argument
@from_option
@click.option("--down-to", metavar="KEY", help="All that `concept show` lists, down to and with this one.")
@by_option
def accept(collection: Path, keys: tuple[str, ...], key_file: TextIO | None, **options: Any) -> None:
    """Confirm in bulk that images are in a CONCEPT."""
    _tell(open_collection(collection).accept(keys=_chosen(keys, key_file), **options))


@concept_group.command()
@collection_argument
@keys_argument
@from_option
@name_option
@by_option
def create(collection: Path, keys: tuple[str, ...], key_file: TextIO | None, **options: Any) -> None:
    """Make a new concept from KEYS."""
    _tell(open_collection(collection).create_concept(_chosen(keys, key_file) or [], **options))


@concept_group.command()
@collection_argument
@concept_argument
@keys_argument
@from_option
@click.option("--in/--out", "member", default=True, help="Whether they are in it.")
@by_option
def rule(collection: Path, keys: tuple[str, ...], key_file: TextIO | None, **options: Any) -> None:
    """Settle that KEYS are in a CONCEPT or not, whatever the marks say."""
    _tell(open_collection(collection).rule(_chosen(keys, key_file) or [], **options))


@click.command()
@collection_argument
@limit_option
@json_option
def decisions(collection: Path, limit: int | None, as_json: bool) -> None:
    """List decisions and withdrawals, newest first. `ostend undo` takes an entry's number."""
    found = open_collection(collection).decisions(limit)
    if as_json:
        return print_json(found)
    rows = ((d.id, f"{d.time:%Y-%m-%d %H:%M}", d.user, d.summary + " (undone)" * d.undone) for d in found)
    print_table(("entry", "time (UTC)", "by", "decision"), rows)


def print_labels(labels: Sequence["Label"], as_json: bool) -> None:
    if as_json:
        return print_json(labels)
    rows = (
        (one.key, one.name or one.concept, one.probability and f"{one.probability:.3f}", one.origin, one.who)
        for one in labels
    )
    print_table(("key", "concept", "probability", "origin", "who"), rows)


def _chosen(keys: tuple[str, ...], key_file: TextIO | None) -> list[str] | None:
    if key_file is None:
        return list(keys) or None
    try:
        return [*keys, *filter(None, (line.rstrip("\n") for line in key_file))]
    except UnicodeError as error:
        raise click.ClickException(f"{key_file.name} is not UTF-8 text. Save it as that.") from error


def _tell(decision: "Decision") -> None:
    click.echo(f"{printable(decision.summary)} (entry {decision.id}).")


COMMANDS = [concepts, concept_group, decisions]
