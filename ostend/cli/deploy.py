"""The verb deploy."""

from pathlib import Path
from typing import Any

import click

from ostend.cli.common import (
    cluster_options,
    collection_argument,
    json_option,
    open_collection,
    print_json,
    print_table,
)
from ostend.errors import OstendError


@click.command()
@collection_argument
@click.option(
    "--work-pool", metavar="NAME", help="Its workers carry out the runs.  [default: `ostend serve` does]"
)
@cluster_options
@json_option
def deploy(collection: Path, work_pool: str | None, as_json: bool, **cluster: Any) -> None:
    """Register the flows and their schedules with your own Prefect server."""
    store = open_collection(collection).store

    from prefect import get_client

    from ostend.flows.service import deployments
    from ostend.flows.service.session import prefect_session, team_server

    if not team_server():
        raise OstendError(
            "Set PREFECT_API_URL to your Prefect server. Without one, `ostend serve` needs no deploy."
        )
    with prefect_session(None), get_client(sync_client=True) as client:
        made = deployments.deploy(client, store, work_pool, **cluster)
    if as_json:
        return print_json(made)
    print_table(
        ("job", "deployment", "schedule"), [(one.job, one.name, one.schedule or "never") for one in made]
    )
    taker = f"The workers of the pool {work_pool!r} carry" if work_pool else "`ostend serve` carries"
    click.echo(f"{taker} out their runs.")


COMMANDS = [deploy]
