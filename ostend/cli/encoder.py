"""`ostend encoder`, and the options that describe an encoder."""

import json
from pathlib import Path
from typing import Any

import click

from ostend.cli.common import (
    F,
    cluster_options,
    collection_argument,
    json_option,
    open_collection,
    print_json,
    printable,
    run_flow,
)

ENCODER_NAMES = "dinov2, siglip, classic, hf:<model> or vectors"
input_path = click.Path(exists=True, path_type=Path)
keys_option = click.option(
    "--keys", type=input_path, help="The vectors' keys, one a line, if their file holds none."
)
metric_option = click.option(
    "--metric",
    type=click.Choice(["cosine", "euclidean"]),
    help="How vectors are compared.  [default: cosine; for classic, euclidean]",
)
trial_encoder_option = click.option(
    "--encoder",
    default="classic",
    metavar="NAME",
    help="For a folder of images. classic needs no download; `ostend add` takes the better dinov2.",
)
weights_option = click.option(
    "--weights",
    type=click.Path(resolve_path=True),
    metavar="FOLDER",
    help="Take the encoder's weights from here instead of downloading them.",
)


def _band_numbers(_context: click.Context, _option: click.Parameter, value: str | None) -> list[int] | None:
    try:
        return None if value is None else [int(band) for band in value.split(",")]
    except ValueError:
        raise click.BadParameter("give one band or three, such as 3,2,1") from None


def encoder_settings(command: F) -> F:
    """Adds the keywords of `spec_for`, each None unless it is given."""
    options = [
        click.option(
            "--padding",
            is_flag=True,
            default=None,
            help="Pad pictures to a square instead of stretching them.",
        ),
        click.option(
            "--intensity-range",
            type=(float, float),
            metavar="LOW HIGH",
            help="The pixel values shown as black and white, as in 16-bit images.  [default: for each image]",
        ),
        click.option(
            "--bands",
            callback=_band_numbers,
            metavar="R,G,B",
            help="The bands shown as red, green and blue, or one as grey; counted from 0.",
        ),
        click.option("--frame", type=click.IntRange(0), help="The frame of a stack, counted from 0."),
        metric_option,
        weights_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def encoder() -> None:
    """Show or change a collection's encoder, or fetch one's weights."""


@encoder.command()
@collection_argument
@json_option
def show(collection: Path, as_json: bool) -> None:
    """Print the encoder and its settings."""
    state = open_collection(collection).store.state()
    described = json.loads(state.spec.to_json())
    described |= described.pop("picture") | {"width": state.width}
    if as_json:
        return print_json(described)
    for setting in (
        "name",
        "revision",
        "width",
        "metric",
        "padding",
        "intensity_range",
        "bands",
        "frame",
        "weights",
    ):
        if described[setting] is not None:
            click.echo(f"{setting.replace('_', ' ')}: {printable(described[setting])}")


@encoder.command(epilog=f"NAME is {ENCODER_NAMES}.")
@collection_argument
@click.argument("name")
@encoder_settings
@click.option("--vectors", type=input_path, help="The new vectors, for the encoder 'vectors'.")
@keys_option
@click.option(
    "--leave-out", is_flag=True, help="Switch even if some images get no vector. They leave the results."
)
@cluster_options
@json_option
def change(
    collection: Path,
    name: str,
    vectors: Path | None,
    keys: Path | None,
    leave_out: bool,
    scheduler: str | None,
    workers: int | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Encode every image anew, then switch at once. Every mark is kept.

    The old encoder serves until the switch. Run it again to resume, or with the present encoder to give up.
    """
    from ostend.encoders import spec_for
    from ostend.flows.reencode import check_change

    open_collection(collection).close()
    check_change(spec_for(name, **settings), vectors is not None)
    files = {role: str(file.absolute()) for role, file in (("vectors", vectors), ("keys", keys)) if file}
    cluster = {"scheduler": scheduler, "workers": workers}
    done = run_flow(
        "reencode_flow", collection, encoder=name, settings=settings, leave_out=leave_out, **files, **cluster
    )
    if as_json:
        return print_json(done)
    if not done.switched:
        return click.echo(f"The collection has the encoder {printable(name)} with these settings already.")
    for image in done.left_out:
        click.echo(printable(f"Left out {image.key}: {image.reason}"))
    click.echo(
        f"Switched {done.images:,} images to {printable(name)}. `ostend learn` puts the marks to use again."
    )


@encoder.command(epilog="NAME is dinov2, siglip or hf:<model>.")
@click.argument("name")
@weights_option
def fetch(name: str, weights: str | None) -> None:
    """Download and prepare an encoder now.

    It then works with no network, also on machines that share this one's HF_HOME (~/.cache/huggingface).
    """
    from ostend.encoders import fetch_weights, spec_for

    fetch_weights(spec_for(name, weights=weights))
    click.echo(f"{printable(name)} now works with no network.")


COMMANDS = [encoder]
