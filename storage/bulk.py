"""Statements over very many rows, where SQLAlchemy's work on each row would cost more than the database's."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, Table, Text, cast, delete, func, select

from ostend.arrays import Ints
from ostend.storage.catalog import batches

VALUES_A_STATEMENT = 2_000


def integers(connection: Connection, query: Select) -> Ints:
    """(columns, n) of a query that gives whole numbers and no null, in no promised order of rows.

    The database joins each column into one text, so no Python object is made for a row.
    """
    texts = connection.execute(select(*(_joined(connection, column) for column in query.subquery().c))).one()
    return np.array([_parted(text or "") for text in texts])


def integers_by(connection: Connection, query: Select) -> dict[Any, Ints]:
    """For each value in the query's first column, the whole numbers beside it in the second."""
    value, number = query.subquery().c
    grouped = connection.execute(select(value, _joined(connection, number)).group_by(value))
    return {value: _parted(text) for value, text in grouped}


def _joined(connection: Connection, column: ColumnElement) -> ColumnElement[str]:
    return func.aggregate_strings(column if connection.dialect.name == "sqlite" else cast(column, Text), ",")


def _parted(text: str) -> Ints:
    return np.fromstring(text, np.int64, sep=",")


def insert_columns(connection: Connection, table: Table, **columns: Sequence[Any]) -> None:
    """The columns are equally long, and hold only values that the driver takes as they are."""
    quoting = connection.dialect.identifier_preparer
    into = f"{quoting.format_table(table)} ({', '.join(map(quoting.quote, columns))})"
    row = f"({', '.join(['?' if connection.dialect.name == 'sqlite' else '%s'] * len(columns))})"
    size = VALUES_A_STATEMENT // len(columns)
    for part in zip(*(batches(column, size) for column in columns.values()), strict=True):
        values = tuple(chain.from_iterable(zip(*part, strict=True)))
        connection.exec_driver_sql(f"INSERT INTO {into} VALUES {', '.join([row] * len(part[0]))}", values)


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Every row names the same columns."""
    if rows:
        insert_columns(connection, table, **{name: [row[name] for row in rows] for name in rows[0]})


def replace_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """For a table whose primary key is `key`."""
    for some in batches(rows):
        connection.execute(delete(table).where(table.c.key.in_([row["key"] for row in some])))
        insert_rows(connection, table, some)
