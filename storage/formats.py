"""The format version of a catalog, and its migration with Alembic."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, insert, select

from ostend.errors import OstendError
from ostend.storage.catalog import Catalog
from ostend.storage.schema import FORMAT

# Alembic's own table, read directly so that opening a current collection does not import Alembic.
_revision = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def stamp(connection: Connection) -> None:
    _revision.create(connection)
    connection.execute(insert(_revision).values(version_num=str(FORMAT)))


def bring_up_to_date(catalog: Catalog, folder: Path) -> None:
    with catalog.read() as connection:
        found = int(connection.execute(select(_revision.c.version_num)).scalar_one())
    if found > FORMAT:
        raise OstendError(
            f"{folder} has format {found}, and this version of Ostend reads up to {FORMAT}. Upgrade Ostend."
        )
    if found < FORMAT:
        with catalog.write() as connection:
            migrate(connection)


def migrate(connection: Connection) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "ostend.storage:migrations")
    upgrade(config, "head")
