"""Arguments, output and flow runs that several verbs share."""

import dataclasses
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ostend.progress import Listener, Progress
from ostend.settings import LOCAL, SLURM

if TYPE_CHECKING:
    from ostend.collection import Collection

F = TypeVar("F", bound=Callable[..., Any])
# Controls, line breaks, overrides of the writing direction, and bytes that were no text.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

collection_argument = click.argument("collection", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def _scheduler(_context: click.Context, _option: click.Parameter, where: str | None) -> str | None:
    if where is None or where.lower() in (LOCAL, SLURM):
        return where and where.lower()
    return str(Path(where).resolve()) if Path(where).is_file() else where


def cluster_options(command: F) -> F:
    """Adds `scheduler` and `workers`, which every flow takes."""
    scheduler = click.option(
        "--scheduler",
        metavar="WHERE",
        callback=_scheduler,
        help="Where to compute: local, slurm, or a Dask scheduler's address or file.  "
        "[default: as in settings.toml, else local]",
    )
    workers = click.option(
        "--workers",
        type=click.IntRange(0),
        help="Worker processes to start; 0 works in this one.  "
        "[default: as in settings.toml, else one a core]",
    )
    return scheduler(workers(command))


def open_collection(path: Path) -> "Collection":
    from ostend.collection import Collection

    return Collection.open(path)


def print_json(value: Any) -> None:
    def plain(part: Any) -> Any:
        return dataclasses.asdict(part) if dataclasses.is_dataclass(part) else str(part)  # type: ignore[arg-type]

    click.echo(json.dumps(value, default=plain, ensure_ascii=False, indent=2))


def printable(value: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer the terminal."""
    return _STEERING.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *(["-" if value is None else printable(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_display() -> Iterator[Listener]:
    """On standard error: a bar with the time left, or a line now and then in a job's log file."""
    from rich import progress as bars
    from rich.console import Console

    columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        logged = bar.get_time()

        def show(event: Progress) -> None:
            nonlocal logged
            if not bar.tasks or bar.tasks[0].description != event.stage:
                for finished in bar.task_ids:
                    bar.remove_task(finished)
                bar.add_task(event.stage, total=event.total)
            task = bar.tasks[0]
            bar.update(task.id, completed=event.done, total=event.total)
            if bar.disable and event.total and task.time_remaining and bar.get_time() - logged > 10:
                logged = bar.get_time()
                click.echo(
                    f"{event.stage}: {event.done:,} of {event.total:,}, {task.time_remaining:,.0f} s left",
                    err=True,
                )

        yield show


def run_flow(name: str, collection: Path, /, **parameters: Any) -> Any:
    """Runs the flow `ostend.flows.<name>` as a tracked Prefect run, showing its progress."""
    from ostend.flows.launch import launch

    with progress_display() as show:
        return launch(name, show, collection=str(collection.expanduser().resolve()), **parameters)
