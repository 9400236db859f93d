"""Copies a catalog, row for row, between databases of either kind."""

from pathlib import Path

from sqlalchemy import JSON, Connection, MetaData, insert, select, text

from ostend.storage.catalog import Catalog
from ostend.storage.schema import every_table
from ostend.storage.shelves import sync


def save_catalog(source: Connection, file: Path) -> None:
    """As one SQLite file, whole or not at all, of whatever format the source has."""
    draft = file.with_name(f".{file.name}")
    # SQLite would lay a killed run's write-ahead log over the new file.
    for leftover in [*file.parent.glob(f"{draft.name}*"), *file.parent.glob(f"{file.name}-*")]:
        leftover.unlink()
    draft.touch(mode=0o600)  # it holds the accounts
    copy = Catalog.sqlite(draft, shared=False)
    try:
        if source.dialect.name == "sqlite":
            with copy.engine.connect() as target:
                source.execute(text("SELECT 1 FROM collection")).all()  # begins the snapshot
                source.connection.driver_connection.backup(target.connection.driver_connection)  # type: ignore[union-attr]
        else:
            with copy.write() as target:
                tables = _as_found(source)
                tables.create_all(target)
                _copy_rows(tables, source, target)
    finally:
        copy.close()
    sync(draft)
    draft.replace(file)
    sync(file.parent)


def load_catalog(source: Connection, target: Connection) -> None:
    """Both have today's format, and the target's tables are empty."""
    _copy_rows(every_table(), source, target)
    if target.dialect.name == "postgresql":
        for table in every_table().tables.values():
            if (column := table.autoincrement_column) is not None:
                name = target.dialect.identifier_preparer.format_table(table)
                sequence = f"pg_get_serial_sequence('{name}', '{column.name}')"
                target.execute(text(f"SELECT setval({sequence}, max({column.name})) FROM {name}"))


def _as_found(source: Connection) -> MetaData:
    """The source's own tables, with types that SQLite has."""
    tables, known = MetaData(), {*every_table().tables, "alembic_version"}
    tables.reflect(source, only=lambda name, _: name in known)
    for table in tables.tables.values():
        for column in table.c:
            generic = column.type.as_generic()
            if getattr(generic, "collation", None):
                generic = type(generic)()
            column.type = JSON(none_as_null=True) if isinstance(generic, JSON) else generic
            column.server_default = None
    return tables


def _copy_rows(tables: MetaData, source: Connection, target: Connection) -> None:
    for table in tables.sorted_tables:
        for rows in (
            source.execute(select(table), execution_options={"yield_per": 5000}).mappings().partitions()
        ):
            target.execute(insert(table), [dict(row) for row in rows])
