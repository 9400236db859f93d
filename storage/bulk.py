"""Statements over very many rows, where SQLAlchemy's work on each row would cost more than the database's."""

import gc
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    any_,
    cast,
    delete,
    func,
    literal,
    select,
)

from ostend.arrays import Floats, Ints
from ostend.storage.catalog import batches

VALUES_A_STATEMENT = 2_000
ROWS_AT_ONCE = 50_000


@contextmanager
def without_gc() -> Iterator[None]:
    """For making millions of objects that form no cycle, which the collector would walk again and again."""
    if was_enabled := gc.isenabled():  # else another thread may enable it between the two calls
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def among(connection: Connection, column: ColumnElement, values: Collection[Any]) -> ColumnElement[bool]:
    """`column.in_(values)` for any number of texts or whole numbers, which travel as one parameter."""
    if connection.dialect.name == "sqlite":
        listed = func.json_each(json.dumps(list(values), ensure_ascii=False)).table_valued("value")
        return column.in_(select(listed.c.value))
    return column == any_(literal(list(values), ARRAY(column.type)))


def lists(connection: Connection, query: Select) -> list[list[Any]]:
    """Each column of a query, in its order. For texts and whole numbers: SQLite would round a float."""
    join = func.json_group_array if connection.dialect.name == "sqlite" else func.json_agg
    texts = connection.execute(select(*(cast(join(column), Text) for column in query.subquery().c))).one()
    return [json.loads(text or "[]") for text in texts]


def lists_by_range(
    connection: Connection, query: Select, id_: ColumnElement[int]
) -> Iterator[list[list[Any]]]:
    """`lists` for one stretch of ids after another, ascending, so that little is held at a time."""
    last = connection.scalar(query.with_only_columns(id_).order_by(id_.desc()).limit(1)) or 0
    for at in range(0, last + 1, ROWS_AT_ONCE):
        yield lists(connection, query.where(id_ >= at, id_ < at + ROWS_AT_ONCE).order_by(id_))


def integers(connection: Connection, query: Select) -> Ints:
    """(columns, n) of a query that gives whole numbers and no null, in no promised order of rows.

    The database joins each column into one text, so no Python object is made for a row.
    """
    texts = connection.execute(select(*(_joined(connection, column) for column in query.subquery().c))).one()
    return np.array([_parted(text or "") for text in texts])


def floats(connection: Connection, query: Select) -> Floats:
    """(columns, n) of a query that gives numbers and no null, in its order, straight from the driver."""
    with connection.execute(query) as result:
        rows: Any = result.cursor
        return np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, len(result.keys())).T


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
    if rows:
        connection.execute(delete(table).where(among(connection, table.c.key, [row["key"] for row in rows])))
        insert_rows(connection, table, rows)
