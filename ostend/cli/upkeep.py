"""The verbs create, check, maintain, backup and restore-backup."""

from collections.abc import Callable, Sequence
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
    progress_display,
    run_flow,
)
from ostend.cli.encoder import ENCODER_NAMES, encoder_settings
from ostend.errors import some_of

if TYPE_CHECKING:
    from ostend.storage.upkeep.checking import Damage


def _url_options(command: Callable[..., Any]) -> Callable[..., Any]:
    catalog = click.option(
        "--catalog-url",
        envvar="OSTEND_CATALOG_URL",
        show_envvar=True,
        metavar="URL",
        help="postgresql://user@host/database. Others can read a command line: keep passwords off it.",
    )
    return catalog(
        click.option("--arrays-url", metavar="URL", help="s3://bucket/prefix, or an absolute path.")(command)
    )


@click.command()
@collection_argument
@click.option("--encoder", default="dinov2", metavar="NAME", help=f"{ENCODER_NAMES}.")
@encoder_settings
@_url_options
def create(collection: Path, **arguments: Any) -> None:
    """Make an empty collection, as for PostgreSQL or S3. Otherwise `add` makes one."""
    from ostend.collection import Collection

    click.echo(f"Made {Collection.create(collection, **arguments).path}.")


@click.command()
@collection_argument
@click.option("--repair", is_flag=True, help="Take what is damaged from the backup, or compute it again.")
@cluster_options
@json_option
def check(collection: Path, repair: bool, as_json: bool, **cluster: Any) -> None:
    """Verify every checksum. The exit status is 1 while anything is damaged."""
    with progress_display() as show:
        found = left = open_collection(collection).check(show)
    lost = []
    if found and repair:
        repaired = run_flow("repair_flow", collection, **cluster)
        left, lost = repaired.left, repaired.lost_versions
    if as_json:
        print_json({"found": found, "left": left, "lost_versions": lost})
    else:
        _print_damage("Repaired", [one for one in found if one.group not in {other.group for other in left}])
        _print_damage("Damaged", left)
        if lost:
            click.echo(f"No backup held model version {some_of(lost)}, which is now retired.")
        if left and repair:
            click.echo("Bring those files back and repair again, or supply those vectors with --replace.")
        elif left:
            click.echo("No mark is affected. Run `ostend check --repair`.")
        else:
            click.echo("Everything is sound.")
    if left:
        raise SystemExit(1)


def _print_damage(label: str, damage: Sequence["Damage"]) -> None:
    for one in damage:
        held = (
            f"{one.group.kind} of {some_of(one.keys, 3)}"
            if one.keys
            else f"{one.group.kind} {one.group.owner}"
        )
        click.echo(printable(f"{label}: {held}: {one.problem}"))


@click.command()
@collection_argument
@cluster_options
@json_option
def maintain(collection: Path, as_json: bool, **cluster: Any) -> None:
    """Compact small segments, and delete arrays that nothing needs."""
    from ostend.flows.maintain import Maintained, needs_maintenance

    needed = needs_maintenance(open_collection(collection).store)
    done = run_flow("maintain_flow", collection, **cluster) if needed else Maintained()
    if as_json:
        return print_json(done)
    click.echo(f"Compacted {done.compacted:,} vectors and deleted {done.deleted:,} unused groups of arrays.")


@click.command()
@collection_argument
@click.argument("destination", required=False, type=click.Path(file_okay=False, path_type=Path))
@json_option
def backup(collection: Path, destination: Path | None, as_json: bool) -> None:
    """Back up the collection, also while it is in use.

    DESTINATION defaults to `backup_folder` in its settings. Only what is new is copied.
    """
    written = open_collection(collection).backup(destination)
    if as_json:
        return print_json(written)
    click.echo(f"Backed up to {written.file}.")


@click.command("restore-backup")
@collection_argument
@click.argument("backup", type=click.Path(exists=True, path_type=Path))
@_url_options
def restore_backup(collection: Path, backup: Path, catalog_url: str | None, arrays_url: str | None) -> None:
    """Make the new COLLECTION from a BACKUP: a backup's file, or the newest in a folder."""
    from ostend.storage.upkeep.backups import restore

    lacking = restore(backup, collection, catalog_url, arrays_url)
    restored = open_collection(collection).status()
    click.echo(
        f"Restored {restored.images:,} images and {restored.experiences:,} experiences to {restored.path}."
    )
    if lacking:
        raise click.ClickException(f"The backup lacks {some_of(lacking)}. Run `ostend check --repair`.")


COMMANDS = [create, check, maintain, backup, restore_backup]
