"""`ostend report`: the dashboard as one HTML file."""

from pathlib import Path

import click

from ostend.cli.common import collection_argument, open_collection


@click.command()
@collection_argument
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="ostend-report.html")
def report(collection: Path, file: Path) -> None:
    """Write the dashboard to one HTML file, which needs no server.

    FILE is ostend-report.html unless you name another.
    """
    from ostend.web.report import render_report

    if file.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("its name must end in .html.", param_hint="FILE")
    with open_collection(collection) as opened:
        file.write_text(render_report(opened), encoding="utf-8")
    click.echo(f"Wrote {file}.")


COMMANDS = [report]
