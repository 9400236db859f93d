"""The verb demo."""

import hashlib
from pathlib import Path

import click

from ostend.cli.common import printable, run_flow
from ostend.cli.encoder import trial_encoder_option
from ostend.cli.file_options import check_is_outside
from ostend.errors import OstendError


@click.command()
@click.argument(
    "images", required=False, type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="out",
    help="The folder for the collection and the picture.",
)
@trial_encoder_option
@click.option(
    "--experiences", type=click.IntRange(1), default=500, help="Searches that the simulated users mark."
)
def demo(images: Path | None, out: Path, encoder: str, experiences: int) -> None:
    """Show what learning does for the first page, with simulated users.

    IMAGES is a folder with one subfolder a class; by default, scikit-learn's handwritten digits.
    """
    from ostend.collection import Collection
    from ostend.evaluation import demo as steps
    from ostend.evaluation.labelled import labelled_in
    from ostend.flows.launch import ready_for
    from ostend.storage.store import Store

    # An earlier demo's collection is used again and never deleted: people may have marked in it since.
    name = "demo"
    if images or encoder != "classic":
        name += "-" + hashlib.sha256(repr((images, encoder)).encode()).hexdigest()[:8]
    path, log, picture = (out / f"{name}{suffix}" for suffix in (".ostend", ".jsonl", ".png"))
    check_is_outside(out, images, "--out")
    if images is None:
        images = out / "digits"
        steps.write_digits(images)
    elif sum(entry.is_dir() for entry in images.iterdir()) < 2:
        raise OstendError(f"The demo needs one subfolder for each class, and {images} has fewer than two.")
    collection = Collection.open(path) if Store.exists(path) else Collection.create(path, encoder)

    click.echo("Adding the images ...")
    with ready_for("ingest_flow", path):
        run_flow("ingest_flow", path, source=str(images))
        data = labelled_in(collection)
        click.echo(f"Added {len(data.keys):,} images of {len(data.classes):,} classes to {path}")
        for left_out in data.left_out:
            click.echo(printable(f"Left out {left_out}"))
        steps.write_simulated_log(data, experiences, log)
        collection.import_feedback(log)
        click.echo(
            f"Simulated users marked {experiences:,} searches, with {steps.NOISE:.0%} of their marks wrong"
        )
        learned = run_flow("learn_flow", path)
        click.echo(f"Learned {learned.concepts:,} concepts, without seeing the classes")
        run_flow("score_flow", path)

    compared = steps.compare(collection, data)
    steps.before_and_after(collection, data, compared).savefig(picture)
    click.echo(f"\nFirst-page precision over {len(compared.queries):,} queries")
    click.echo(f"  before (plain neighbours)  {compared.before.mean():.3f}")
    click.echo(f"  after                      {compared.after.mean():.3f}")
    click.echo(f"\nBoth pages for a typical query: {picture}\nTry it yourself: ostend serve {path}")


COMMANDS = [demo]
