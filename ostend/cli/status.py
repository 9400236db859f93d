"""The verb status."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ostend.cli.common import collection_argument, json_option, open_collection, print_json, printable

if TYPE_CHECKING:
    from ostend.collection.status import Status


@click.command()
@collection_argument
@json_option
def status(collection: Path, as_json: bool) -> None:
    """Show what the collection holds, and what needs attention."""
    found = open_collection(collection).status()
    if as_json:
        return print_json(found)
    for label, text in (*_facts(found), *(("Attention", line) for line in _troubles(found))):
        click.echo(f"{label:12}{printable(text)}")


def _facts(found: "Status") -> Iterator[tuple[str, str]]:
    yield "Collection", str(found.path)
    yield "Images", f"{found.images:,}, with the encoder {found.encoder}"
    for source in found.library.sources:
        yield "Source", f"{source.name}: {source.pictures:,} pictures in {source.location}"
    yield (
        "Log",
        f"{found.experiences:,} experiences of {found.users:,} users; {found.unlearned:,} not yet learned",
    )
    if model := found.model:
        held = ", held by a rollback" if model.held else ""
        yield (
            "Model",
            f"version {model.version} ({model.method}, {model.candidate}), {model.concepts:,} concepts{held}",
        )
    else:
        yield "Model", "none yet: search gives plain neighbours"
    if trials := found.trials:
        scores = f"{trials.learned:.3f} against {trials.plain:.3f} for plain neighbours"
        yield "Ranking", f"{scores}, on the last {trials.experiences:,} experiences before they were learned"
    for run in found.runs:
        if run.state == "running":
            yield "Running", f"{run.flow}, since {run.started.astimezone():%Y-%m-%d %H:%M}"


def _troubles(found: "Status") -> Iterator[str]:
    library = found.library
    if library.skipped:
        yield f"{library.skipped:,} image files could not be read. `ostend add COLLECTION` lists them."
    if library.marks_without_file:
        yield f"{library.marks_without_file:,} marks are kept for images whose files have gone or changed."
    if library.pending_removals:
        yield f"{library.pending_removals:,} images vanished at once. See `add --confirm-removals`."
    yield from (f"The source {source.name}: {source.trouble}" for source in library.sources if source.trouble)
    if library.coming_encoder:
        yield f"The change to {library.coming_encoder} has {library.left_to_encode:,} images to go."
    last_of_each = {run.flow: run for run in reversed(found.runs)}
    for run in last_of_each.values():
        when = f"{run.started.astimezone():%Y-%m-%d %H:%M}"
        if run.state == "failed":
            yield f"The last {run.flow} run ({when}) failed: {run.error}"
        elif run.state == "killed":
            yield f"The last {run.flow} run ({when}) was killed. Run it again to finish."


COMMANDS = [status]
