"""`ostend add`, `add-vectors`, `remove` and `restore`."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ostend.cli.common import (
    cluster_options,
    collection_argument,
    json_option,
    open_collection,
    print_json,
    printable,
    run_flow,
)
from ostend.cli.encoder import ENCODER_NAMES, encoder_settings, input_path, keys_option, metric_option
from ostend.errors import OstendError, some_of

if TYPE_CHECKING:
    from ostend.encoders import EncoderSpec
    from ostend.flows.ingest import Report

MOST_LISTED = 50


@click.command()
@collection_argument
@click.argument("source", required=False)
@click.option(
    "--name", metavar="NAME", help="Starts the keys of this source's images.  [default: the folder's own]"
)
@click.option("--encoder", metavar="NAME", help=f"For a new collection: {ENCODER_NAMES}.  [default: dinov2]")
@encoder_settings
@click.option("--confirm-removals", is_flag=True, help="Remove images even if much of a source has vanished.")
@cluster_options
@json_option
def add(
    collection: Path,
    source: str | None,
    name: str | None,
    encoder: str | None,
    confirm_removals: bool,
    scheduler: str | None,
    workers: int | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Add a folder or s3://bucket/prefix of images, making the collection if need be.

    Run it again to take in what has changed. With no SOURCE it scans every source of the collection.
    """
    from ostend.storage.discarding import undone_on_failure

    with undone_on_failure(collection) as create:
        what = prepare_ingest(collection, create, source, name, encoder, settings)
        what["confirm_removals"] = confirm_removals
        report = run_flow("ingest_flow", collection, **what, scheduler=scheduler, workers=workers)
    if as_json:
        print_json(report)
    else:
        _print_report(report, len(open_collection(collection)))
    for warning in report.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    if report.offline:
        raise SystemExit(1)


def prepare_ingest(
    collection: Path,
    create: Callable[["EncoderSpec"], None],
    source: str | None,
    name: str | None,
    encoder: str | None,
    settings: dict[str, Any],
) -> dict[str, Any]:
    """Refuses what it can before a collection is made and Prefect starts. Returns the flow's parameters."""
    from ostend.encoders import DEFAULT_ENCODER, fetch_weights, spec_for
    from ostend.flows.ingest import check_source
    from ostend.images.sources import location_of
    from ostend.storage.library.sources import read_sources
    from ostend.storage.store import Store, read_state

    if source is None or Store.exists(collection):
        with closing(Store.open(collection)) as store, store.catalog.read() as connection:
            _check_same_encoder(read_state(connection).spec, encoder, settings)
            known = read_sources(connection)
        if source is None and (name or not known):
            raise OstendError("Give the folder to add: `ostend add COLLECTION SOURCE`.")
        name = check_source(known, source, name) if source is not None else None
    else:
        name = check_source([], source, name)
        spec = spec_for(encoder or DEFAULT_ENCODER, **settings)
        fetch_weights(spec)
        create(spec)
    return {"source": source and location_of(source), "source_name": name}


def _check_same_encoder(spec: "EncoderSpec", name: str | None, settings: dict[str, Any]) -> None:
    given = {setting: value for setting, value in settings.items() if value is not None}
    base, _, revision = (name or spec.name).partition("@")
    same = (
        base == spec.name
        and spec.revision.startswith(revision)
        and given.pop("metric", spec.metric) == spec.metric
        and given.pop("weights", spec.weights) == spec.weights
        and replace(spec.picture, **given) == spec.picture
    )
    if not same:
        raise OstendError(
            f"This collection has the encoder {spec.name!r} with settings of its own, and adding never "
            "changes them. Leave the encoder's options out, or run `ostend encoder change` first."
        )


def _print_report(report: "Report", images: int) -> None:
    for file in report.skipped[:MOST_LISTED]:
        click.echo(printable(f"Skipped {file.key}: {file.reason}"))
    if len(report.skipped) > MOST_LISTED:
        click.echo(
            f"... and {len(report.skipped) - MOST_LISTED:,} more. `ostend sources skipped` lists them all."
        )
    if report.other_files:
        counts = ", ".join(
            f"{count:,} {kind}" for kind, count in list(report.other_files.items())[:MOST_LISTED]
        )
        click.echo(f"Not images: {printable(counts)}.")
    if report.without_vector:
        click.echo(f"No vector has been given for the file {some_of(report.without_vector)}.")
    counted = {
        "files known already": report.recognised,
        "images back": report.returned,
        "images gone": report.removed,
        "files skipped": len(report.skipped),
    }
    details = "".join(f"; {what}: {count:,}" for what, count in counted.items() if count)
    click.echo(f"Added {report.added:,} images{details}. The collection has {images:,}.")


@click.command("add-vectors")
@collection_argument
@click.argument("file", type=input_path)
@keys_option
@click.option("--key-column", help="The column or array with the keys.")
@click.option("--vector-column", help="The column or array with the vectors.")
@metric_option
@click.option(
    "--replace", "overwrite", is_flag=True, help="Overwrite the vectors of keys that are there already."
)
@json_option
def add_vectors(
    collection: Path,
    file: Path,
    keys: Path | None,
    metric: str | None,
    overwrite: bool,
    as_json: bool,
    **columns: Any,
) -> None:
    """Add your own vectors from .npy, .npz, Zarr or Parquet, making the collection if need be.

    Give them the keys of image files (FOLDER/path.jpg), and `ostend add` joins the pictures to them.
    """
    from ostend.encoders import spec_for
    from ostend.readers.vectors import read_vectors
    from ostend.storage.discarding import undone_on_failure
    from ostend.storage.store import Store

    given = read_vectors(file, keys, **columns)  # before a collection is made for it
    with undone_on_failure(collection) as create:
        if not Store.exists(collection):
            create(spec_for("vectors", metric))
        with open_collection(collection) as opened:
            _check_same_encoder(opened.store.state().spec, None, {"metric": metric})
            added, images = opened.add_supply(given, overwrite), len(opened)
    if as_json:
        return print_json({"added": added, "images": images})
    click.echo(f"Added {added:,} images. The collection has {images:,}.")


@click.command()
@collection_argument
@click.argument("keys", nargs=-1, required=True)
def remove(collection: Path, keys: tuple[str, ...]) -> None:
    """Take images out of the results, until `restore`. Their files and marks are not touched."""
    click.echo(f"Removed {open_collection(collection).remove(keys):,} images.")


@click.command()
@collection_argument
@click.argument("keys", nargs=-1, required=True)
def restore(collection: Path, keys: tuple[str, ...]) -> None:
    """Bring removed images back, with their marks."""
    opened = open_collection(collection)
    before = len(opened)
    restored = opened.restore(keys)
    waiting = restored - (len(opened) - before)
    later = f" {waiting:,} of them return when `ostend add` next finds their files." if waiting > 0 else ""
    click.echo(f"Restored {restored:,} images.{later}")


COMMANDS = [add, add_vectors, remove, restore]
