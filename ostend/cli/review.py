"""`ostend review`: outliers, contested images and audits."""

import csv
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ostend.cli.common import collection_argument, json_option, open_collection, print_json, print_table
from ostend.cli.concepts import concept_argument, limit_option, print_labels
from ostend.cli.file_options import by_option, encoding_option, file_argument

if TYPE_CHECKING:
    from ostend.collection.review import Vote


@click.group()
def review() -> None:
    """List what a curator should look at, and audit concepts."""


@review.command()
@collection_argument
@limit_option
@json_option
def outliers(collection: Path, limit: int | None, as_json: bool) -> None:
    """List images that fit no concept, strangest first."""
    print_labels(open_collection(collection).outliers(limit=limit), as_json)


@review.command()
@collection_argument
@limit_option
@json_option
def contested(collection: Path, limit: int | None, as_json: bool) -> None:
    """List images marked both right and wrong, and by whom. `ostend concept rule` settles one."""
    found = open_collection(collection).contested(limit=limit)
    if as_json:
        return print_json(found)
    rows = ((one.label.key, one.name or one.concept, _voters(one.right), _voters(one.wrong)) for one in found)
    print_table(("key", "concept", "said right", "said wrong"), rows)


@review.command()
@collection_argument
@concept_argument
@file_argument
@click.option("-n", "--size", type=click.IntRange(1), default=50, help="How many images to draw.")
@click.option("--seed", type=click.IntRange(0), help="The same seed draws the same sample.")
def sample(collection: Path, concept: str, file: Path, size: int, seed: int | None) -> None:
    """Write a random sample of a CONCEPT to a new CSV FILE, to be judged for `review audit`."""
    from ostend.readers.tables import guarded

    drawn = open_collection(collection).audit(concept, size, seed)
    with file.open("x", encoding="utf-8", newline="") as out:
        rows = [("key", "mark"), *((guarded(one.key), "") for one in drawn)]
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(rows)
    click.echo(
        f"Wrote {len(drawn):,} keys to {file}. Mark each right or wrong, then run `ostend review audit`."
    )


@review.command()
@collection_argument
@concept_argument
@file_argument
@encoding_option
@by_option
def audit(collection: Path, concept: str, file: Path, encoding: str, by: str | None) -> None:
    """Record the verdicts in a FILE from `review sample`, and print the CONCEPT's precision."""
    from ostend.readers.feedback import read_verdicts

    result = open_collection(collection).record_audit(concept, *read_verdicts(file, encoding), by=by)
    click.echo(
        f"{result.right:,} of {result.judged:,} are right: precision {result.precision:.2f}, "
        f"95% interval {result.low:.2f} to {result.high:.2f} (entry {result.entry})."
    )


def _voters(votes: list["Vote"]) -> str:
    counts = Counter(vote.user for vote in votes)
    return ", ".join(user if count == 1 else f"{user} ({count})" for user, count in counts.most_common())


COMMANDS = [review]
