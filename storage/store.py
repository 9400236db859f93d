"""A collection's storage: its folder, catalog and arrays."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, insert, select, update

from ostend.encoders import EncoderSpec
from ostend.errors import OstendError
from ostend.settings import SETTINGS_FILE, Settings, read_settings, write_settings
from ostend.storage.arrays import Arrays
from ostend.storage.catalog import Catalog
from ostend.storage.formats import is_laid_out, is_outdated, lay_out, migrate
from ostend.storage.homes import settle
from ostend.storage.schema import FORMAT
from ostend.storage.schema.base import collection, encoders
from ostend.storage.secrecy import allowed_in, close_to_others, share_like
from ostend.storage.shelves import Folder, shelf_at, sync
from ostend.storage.upkeep.copies import save_catalog

CATALOG_FILE = "catalog.sqlite"
ARRAYS_FOLDER = "arrays"
CREATION_LOCK = ".create.lock"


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
    shares_arrays: bool = False  # with any copies of its folder, each of which has a catalog of its own

    @staticmethod
    def exists(path: str | os.PathLike[str]) -> bool:
        catalog = _existing_catalog(_absolute(path))
        if catalog:
            catalog.close()
        return catalog is not None

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        spec: EncoderSpec,
        catalog_url: str | None = None,
        arrays_url: str | None = None,
    ) -> "Store":
        with cls.founding(path, catalog_url, arrays_url) as (connection, uid, _):
            described = insert(encoders).values(spec=spec.to_json()).returning(encoders.c.id)
            first = {"created": time.time(), "generation": 0, "held": False, "next_concept": 1}
            connection.execute(
                insert(collection).values(uid=uid, encoder=connection.scalar(described), **first)
            )
        return cls.open(path)

    @classmethod
    @contextmanager
    def founding(
        cls, path: str | os.PathLike[str], catalog_url: str | None, arrays_url: str | None
    ) -> Iterator[tuple[Connection, str, Arrays]]:
        """A new collection's empty tables, uid and arrays. It exists only once the block has ended.

        A settings file that lies in the folder already is kept, unless URLs are given.
        """
        folder = _absolute(path)
        if folder.is_file():
            raise OstendError(f"{folder} is a file. A collection is a folder: choose another path.")
        given = Settings(catalog_url, arrays_url) if catalog_url or arrays_url else None
        settings, uid = given or read_settings(folder), uuid.uuid4().hex
        arrays, draft = _arrays(folder, settings, uid), folder / ".new.sqlite"
        catalog = (
            Catalog.postgresql(settings.catalog_url)
            if settings.catalog_url
            else Catalog.sqlite(draft, shared=False)
        )
        next(arrays.groups(), None)  # a bucket that cannot be reached is refused now
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OstendError(f"{folder} cannot be made: {error.strerror}. Choose another path.") from error
        with FileLock(folder / CREATION_LOCK):
            if cls.exists(folder):
                raise OstendError(f"{folder} is a collection already. Open it, or choose another path.")
            if any(
                entry.name != SETTINGS_FILE and not entry.name.startswith(".") for entry in folder.iterdir()
            ):
                raise OstendError(
                    f"{folder} holds other files. A new collection needs a new or empty folder."
                )
            for leftover in folder.glob(f"{draft.name}*"):
                leftover.unlink()
            if not settings.catalog_url:
                draft.touch(allowed_in(folder))
            with closing(catalog), catalog.write() as connection:
                lay_out(connection)
                yield connection, uid, arrays
                if given or not (folder / SETTINGS_FILE).exists():
                    write_settings(folder, catalog_url, arrays_url)
            if not settings.catalog_url:
                draft.rename(folder / CATALOG_FILE)
            sync(folder)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        folder = _absolute(path)
        catalog = _existing_catalog(folder)
        if catalog is None:
            raise OstendError(
                f"There is no collection at {folder}. `ostend add COLLECTION FOLDER` makes one."
            )
        with catalog.read() as connection:
            outdated = is_outdated(connection, folder)
        if outdated:
            _upgrade(catalog, folder)
        with catalog.read() as connection:
            uid = connection.execute(select(collection.c.uid)).scalar_one()
        settings = read_settings(folder)
        arrays, shared = (
            _arrays(folder, settings, uid),
            bool(settings.arrays_url and not settings.catalog_url),
        )
        if not settings.catalog_url:
            close_to_others(folder / CATALOG_FILE)  # again, for the write-ahead log that is there by now
            settle(catalog, folder / CATALOG_FILE, arrays if shared else None)
        catalog.engine.update_execution_options(folder=folder)  # where `tallies` keeps its file
        return cls(folder, catalog, arrays, shared)

    def state(self) -> State:
        with self.catalog.read() as connection:
            return read_state(connection)

    def close(self) -> None:
        self.catalog.close()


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


def _existing_catalog(folder: Path) -> Catalog | None:
    url, file = read_settings(folder).catalog_url, folder / CATALOG_FILE
    if not url:
        if not file.exists():
            return None
        close_to_others(file)
        return Catalog.sqlite(file)
    if file.exists():
        raise OstendError(
            f"{folder} has both a {CATALOG_FILE} and a catalog_url. Take the URL out again; "
            "`ostend backup` and `ostend restore-backup --catalog-url` move a collection."
        )
    catalog = Catalog.postgresql(url)
    with catalog.read() as connection:
        if is_laid_out(connection):
            return catalog
    catalog.close()
    return None


def _arrays(folder: Path, settings: Settings, uid: str) -> Arrays:
    if not settings.arrays_url:
        return Arrays(Folder(folder / ARRAYS_FOLDER))
    # Under its uid, since clean-up takes whatever the catalog does not name for rubbish.
    return Arrays(shelf_at(f"{settings.arrays_url.rstrip('/')}/{uid}"))


def _upgrade(catalog: Catalog, folder: Path) -> None:
    with catalog.write() as writer:
        if is_outdated(writer, folder):  # unless another process was first
            saved = folder / f"before-format-{FORMAT}.sqlite"
            with catalog.read() as reader:
                save_catalog(reader, saved)
            share_like(folder / CATALOG_FILE, saved)
            migrate(writer)
