"""The verb serve."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ostend.cli.common import cluster_options, collection_argument, open_collection, printable, run_flow
from ostend.cli.encoder import ENCODER_NAMES
from ostend.cli.library import prepare_ingest
from ostend.cli.web_options import web_options


@click.command()
@collection_argument
@click.option(
    "--add", "source", metavar="FOLDER", help="Take this in while serving, making the collection if need be."
)
@click.option("--name", help="With --add: starts the keys of its images.  [default: the folder's own]")
@click.option("--encoder", help=f"With --add, for a new collection: {ENCODER_NAMES}.  [default: dinov2]")
@click.option("--background/--no-background", default=True, help="Run the schedules, or only the web app.")
@cluster_options
@web_options
def serve(
    collection: Path,
    source: str | None,
    name: str | None,
    encoder: str | None,
    background: bool,
    scheduler: str | None,
    workers: int | None,
    **web: Any,
) -> None:
    """Serve the web app, and keep the collection up to date.

    In the background it rescans the sources, learns from new marks, scores, tidies up and backs up, as
    settings.toml in the collection says.
    """
    from ostend.flows.launch import exit_on_sigterm
    from ostend.flows.service.messages import Ask
    from ostend.flows.service.supervisor import AlreadyServed, Service
    from ostend.web.background import Background
    from ostend.web.server import run

    if source is None and (name or encoder):
        raise click.UsageError("--name and --encoder go with --add.")
    adding = prepare_ingest(collection, source, name, encoder, {}) if source else None
    with exit_on_sigterm(), open_collection(collection) as opened, ExitStack() as stack:
        beside = None
        if background:
            try:
                first = [Ask("rescan", adding)] if adding else []
                service = stack.enter_context(Service(opened.store, _say, scheduler, workers, first))
                beside = Background(
                    lambda: service.links, lambda: service.ask(Ask("learn")), lambda: service.busy
                )
            except AlreadyServed as other:
                _say(f"{other} This one serves only the web app.")
        if adding and beside is None:
            run_flow("ingest_flow", collection, **adding, scheduler=scheduler, workers=workers)
        run(opened, beside, **web)


def _say(line: str) -> None:
    click.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {printable(line)}", err=True)


COMMANDS = [serve]
