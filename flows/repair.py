"""The repair pipeline: take what is damaged from a backup, or compute it again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import delete, update

from ostend.flows.ingest import ingest
from ostend.flows.learn import Request, learn
from ostend.flows.runner import Runner
from ostend.storage.arrays import Damaged
from ostend.storage.catalog import batches
from ostend.storage.groups import CANDIDATES, MODEL, THUMBNAILS, TO_REDRAW, VECTORS, Group, images_served
from ostend.storage.models.rounds import current_rounds
from ostend.storage.models.versions import release
from ostend.storage.schema.library import contents, images, vectors
from ostend.storage.schema.models import rounds, versions
from ostend.storage.store import Store, read_state
from ostend.storage.upkeep.backups import arrays_in, backup_folder, copy_groups
from ostend.storage.upkeep.checking import Damage, find_damage


@dataclass(frozen=True)
class Repair:
    found: list[Damage]
    left: list[Damage]
    lost_versions: list[int]  # model versions that could only be retired


def repair(store: Store, runner: Runner) -> Repair:
    """It never touches the log, supplied vectors, metadata or accounts."""
    found = runner.stage("Check", find_damage, store, runner.progress)
    if not found:
        return Repair([], [], [])
    with runner.run(store, "repair"):
        groups, saved = [one.group for one in found], arrays_in(backup_folder(store))
        left = runner.stage("Copy from the backup", copy_groups, groups, saved, store.arrays)
        of_images = [group for group in left if group.kind in (VECTORS, THUMBNAILS)]
        if of_images and store.state().spec.reads_images:
            _mark_for_encoding(store, of_images)
            ingest(store, runner)
        lost = _replace_models(store, runner, left)
    return Repair(found, runner.stage("Check again", find_damage, store, runner.progress), lost)


def _mark_for_encoding(store: Store, groups: Sequence[Group]) -> None:
    with store.catalog.write() as connection:
        for group in groups:
            for some in batches(images_served(connection, group)):
                connection.execute(update(images).where(images.c.id.in_(some)).values(stale=True))
            if group.kind == THUMBNAILS:
                connection.execute(
                    update(contents).where(contents.c.pack == group.owner).values(look=TO_REDRAW)
                )
            else:  # an image that is out of the results is encoded when it returns
                absent = images.select().with_only_columns(images.c.id).where(~images.c.present)
                connection.execute(
                    delete(vectors).where(vectors.c.segment == group.owner, vectors.c.image.in_(absent))
                )


def _replace_models(store: Store, runner: Runner, groups: Sequence[Group]) -> list[int]:
    lost = sorted({group.owner for group in groups if group.kind == MODEL})
    with store.catalog.read() as connection:
        state = read_state(connection)
        last = current_rounds(connection, state.encoder)[-1:]
    if state.live_version in lost:
        # Before it is retired, so that what is left of its index can pass the concept ids on.
        with suppress(Damaged):  # of supplied vectors, which the last check names
            learn(store, runner, Request(**last[0].request) if last else Request(), cold=True)
    with store.catalog.write() as connection:
        connection.execute(update(versions).where(versions.c.id.in_(lost)).values(stored=None))
        candidates = [group.owner for group in groups if group.kind == CANDIDATES]
        connection.execute(update(rounds).where(rounds.c.id.in_(candidates)).values(stored=None))
        if read_state(connection).live_version in lost:
            release(connection)
    return lost
