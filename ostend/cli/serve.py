"""The verb serve."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ostend.cli.common import cluster_options, collection_argument, open_collection, printable, run_flow
from ostend.cli.encoder import ENCODER_NAMES
from ostend.cli.library import prepare_ingest
from ostend.cli.web_options import web_options

if TYPE_CHECKING:
    from ostend.storage.store import Store


@click.command()
@collection_argument
@click.option(
    "--add", "source", metavar="FOLDER", help="Take this in while serving, making the collection if need be."
)
@click.option(
    "--name", metavar="NAME", help="With --add: starts the keys of its images.  [default: the folder's own]"
)
@click.option(
    "--encoder", metavar="NAME", help=f"With --add, for a new collection: {ENCODER_NAMES}.  [default: dinov2]"
)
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
    settings.toml in the collection says. When it stops, it backs up the marks made since the last backup.

    For an encoder's further settings, such as --padding, make the collection with `ostend create` first.
    """
    from ostend.flows.launch import exit_on_sigterm
    from ostend.flows.service.messages import Ask
    from ostend.flows.service.supervisor import AlreadyServed, Service
    from ostend.storage.discarding import undone_on_failure
    from ostend.web.background import Background
    from ostend.web.server import run

    if source is None and (name or encoder):
        raise click.UsageError("--name and --encoder go with --add.")
    with exit_on_sigterm(), undone_on_failure(collection) as create, ExitStack() as stack:
        adding = prepare_ingest(collection, create, source, name, encoder, {}) if source else None
        opened, beside = stack.enter_context(open_collection(collection)), None
        schedules = stack.enter_context(ExitStack())
        if background:
            try:
                first = [Ask("rescan", adding)] if adding else []
                service = schedules.enter_context(Service(opened.store, _say, scheduler, workers, first))
                beside = Background(
                    lambda: service.links, lambda: service.ask(Ask("learn")), lambda: service.busy
                )
            except AlreadyServed as other:
                _say(f"{other} This one serves only the web app.")
        if adding and beside is None:
            run_flow("ingest_flow", collection, **adding, scheduler=scheduler, workers=workers)
        run(opened, beside, **web)
        schedules.close()
        _back_up_new_marks(opened.store)


def _back_up_new_marks(store: "Store") -> None:
    from ostend.flows.backup import backup, has_unsaved_entries
    from ostend.flows.runner import Runner
    from ostend.settings import read_settings

    if read_settings(store.folder).schedules.backup and has_unsaved_entries(store):
        _say("Backing up the newest marks. Ctrl-C skips that.")
        with Runner() as runner:
            _say(f"Backed up to {backup(store, runner, verify=False).file}.")


def _say(line: str) -> None:
    click.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {printable(line)}", err=True)


COMMANDS = [serve]
