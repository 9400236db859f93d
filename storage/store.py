"""A collection's storage: its folder, catalog and arrays."""

import os
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, insert, select, update

from ostend.encoders import EncoderSpec
from ostend.errors import OstendError
from ostend.storage.arrays import Arrays, sync
from ostend.storage.catalog import Catalog
from ostend.storage.formats import bring_up_to_date, stamp
from ostend.storage.schema import every_table
from ostend.storage.schema.base import collection, encoders

CATALOG_FILE = "catalog.sqlite"
ARRAYS_FOLDER = "arrays"


@dataclass(frozen=True)
class State:
    """The collection's row and its encoder's, as one transaction saw them."""

    uid: str
    generation: int
    live_version: int | None
    held: bool
    encoder: int
    spec: EncoderSpec
    width: int | None


@dataclass(frozen=True)
class Store:
    folder: Path
    catalog: Catalog
    arrays: Arrays

    @staticmethod
    def exists(folder: str | os.PathLike[str]) -> bool:
        return (_absolute(folder) / CATALOG_FILE).exists()

    @classmethod
    def create(cls, path: str | os.PathLike[str], spec: EncoderSpec) -> "Store":
        folder = _absolute(path)
        if folder.is_file():
            raise OstendError(f"{folder} is a file. A collection is a folder: choose another path.")
        folder.mkdir(parents=True, exist_ok=True)
        # The catalog takes its name last, so a killed attempt leaves nothing that looks like a collection.
        draft = folder / ".new.sqlite"
        if cls.exists(folder) or any(not entry.name.startswith(".") for entry in folder.iterdir()):
            what = "is a collection already" if cls.exists(folder) else "holds other files"
            raise OstendError(f"{folder} {what}. A new collection needs a new or empty folder.")
        with FileLock(folder / ".create.lock"):
            if not cls.exists(folder):
                for leftover in folder.glob(f"{draft.name}*"):
                    leftover.unlink()
                _write_new_catalog(_sqlite(draft), spec)
                draft.rename(folder / CATALOG_FILE)
                sync(folder)
        return cls.open(folder)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        folder = _absolute(path)
        if not cls.exists(folder):
            raise OstendError(
                f"There is no collection at {folder}. `ostend add COLLECTION FOLDER` makes one."
            )
        catalog = _sqlite(folder / CATALOG_FILE)
        bring_up_to_date(catalog, folder)
        return cls(folder, catalog, Arrays(folder / ARRAYS_FOLDER))

    def state(self) -> State:
        with self.catalog.read() as connection:
            return read_state(connection)

    def close(self) -> None:
        self.catalog.engine.dispose()


def read_state(connection: Connection) -> State:
    joined = select(collection, encoders.c.spec, encoders.c.width).join(
        encoders, encoders.c.id == collection.c.encoder
    )
    row = connection.execute(joined).one()
    spec = EncoderSpec.from_json(row.spec)
    return State(row.uid, row.generation, row.live_version, row.held, row.encoder, spec, row.width)


def next_generation(connection: Connection) -> int:
    """Tells open readers to look again. Give it to `images.changed` of each image that the change touches."""
    raised = (
        update(collection).values(generation=collection.c.generation + 1).returning(collection.c.generation)
    )
    return int(connection.execute(raised).scalar_one())


def new_concept_ids(connection: Connection, count: int) -> range:
    """Stable ids are never used twice."""
    taken = update(collection).values(next_concept=collection.c.next_concept + count)
    end = connection.execute(taken.returning(collection.c.next_concept)).scalar_one()
    return range(end - count, end)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(path).expanduser().resolve()


def _sqlite(file: Path) -> Catalog:
    return Catalog(URL.create("sqlite", database=str(file)))


def _write_new_catalog(catalog: Catalog, spec: EncoderSpec) -> None:
    with catalog.write() as connection:
        every_table().create_all(connection, checkfirst=False)
        stamp(connection)
        encoder = connection.execute(
            insert(encoders).values(spec=spec.to_json()).returning(encoders.c.id)
        ).scalar_one()
        first = {
            "uid": uuid.uuid4().hex,
            "created": time.time(),
            "generation": 0,
            "held": False,
            "next_concept": 1,
        }
        connection.execute(insert(collection).values(encoder=encoder, **first))
    catalog.engine.dispose()
