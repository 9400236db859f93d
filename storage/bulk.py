"""Statements over very many rows, where SQLAlchemy's work on each row would cost more than the database's."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, insert

from ostend.storage.catalog import batches


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Every row names the same columns, and holds only values that the driver takes as they are."""
    if not rows:
        return
    compiled = insert(table).inline().compile(dialect=connection.dialect, column_keys=list(rows[0]))
    order = compiled.positiontup
    connection.exec_driver_sql(str(compiled), [tuple(map(row.get, order)) for row in rows] if order else rows)


def replace_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """For a table whose primary key is `key`."""
    for some in batches(rows):
        connection.execute(delete(table).where(table.c.key.in_([row["key"] for row in some])))
        insert_rows(connection, table, some)
