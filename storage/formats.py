"""The format version of a catalog, and its migration with Alembic."""

from sqlalchemy import Column, Connection, MetaData, String, Table, insert, inspect, select

from ostend.errors import OstendError
from ostend.storage.schema import FORMAT, every_table

# Alembic's own table, read directly so that opening a current collection does not import Alembic.
_revision = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def lay_out(connection: Connection) -> None:
    """The tables of today's format, in an empty database."""
    if taken := set(inspect(connection).get_table_names()) & {_revision.name, *every_table().tables}:
        raise OstendError(
            f"The database has a table {min(taken)!r} already. Each collection needs a database of its own."
        )
    every_table().create_all(connection, checkfirst=False)
    _revision.create(connection)
    connection.execute(insert(_revision).values(version_num=str(FORMAT)))


def clear_away(connection: Connection) -> None:
    every_table().drop_all(connection)
    _revision.drop(connection)


def is_laid_out(connection: Connection) -> bool:
    return inspect(connection).has_table("collection")


def is_outdated(connection: Connection, name: object) -> bool:
    found = int(connection.execute(select(_revision.c.version_num)).scalar_one())
    if found > FORMAT:
        raise OstendError(
            f"{name} has format {found}, and this version of Ostend reads up to {FORMAT}. Upgrade Ostend."
        )
    return found < FORMAT


def migrate(connection: Connection) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "ostend.storage:migrations")
    upgrade(config, "head")
