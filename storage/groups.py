"""Every Zarr group that the catalog names, and what it holds."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from ostend.storage.arrays import Ref
from ostend.storage.schema.library import contents, images, packs, segments, vectors
from ostend.storage.schema.models import rounds, versions

VECTORS, THUMBNAILS, CANDIDATES, MODEL = "vectors", "thumbnails", "candidates", "model version"
TO_REDRAW = -1  # in place of a lost thumbnail's checksum, none of which is negative


@dataclass(frozen=True)
class Group:
    kind: str
    owner: int  # the id of its segment, pack, round or version
    ref: Ref


def named_groups(connection: Connection) -> list[Group]:
    found = [
        Group(kind, row.id, Ref(row.path, row.checksum))
        for kind, table in ((VECTORS, segments), (THUMBNAILS, packs))
        for row in connection.execute(select(table))
    ]
    for kind, table in (CANDIDATES, rounds), (MODEL, versions):
        for owner, stored in connection.execute(
            select(table.c.id, table.c.stored).where(table.c.stored.is_not(None))
        ):
            found += [Group(kind, owner, Ref(*ref)) for ref in stored.values()]
    return found


def images_served(connection: Connection, group: Group) -> list[int]:
    """Those whose vector or thumbnail lies in it, removed or not."""
    if group.kind == VECTORS:
        return list(connection.scalars(select(vectors.c.image).where(vectors.c.segment == group.owner)))
    if group.kind == THUMBNAILS:
        shown = select(images.c.id).join(contents, contents.c.hash == images.c.content)
        awaited = images.c.present | (contents.c.look != TO_REDRAW)  # the others are drawn when they return
        return list(connection.scalars(shown.where(contents.c.pack == group.owner, awaited)))
    return []
