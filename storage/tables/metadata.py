"""Users' own columns, and the built-in ones that can stand wherever those do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import compress, count
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Subquery, delete, func, insert, null, select, update

from ostend.arrays import Ints
from ostend.errors import OstendError, some_of
from ostend.readers.metadata import DATE, NUMBER, TEXT
from ostend.readers.tables import plain_name
from ostend.storage.bulk import ROWS_AT_ONCE, among, floats, insert_columns, lists_by_range
from ostend.storage.catalog import batches
from ostend.storage.library.images import last_image
from ostend.storage.schema.library import PRESENT, images, keys
from ostend.storage.schema.metadata import cells, fields

FOLDER = "folder"  # a kind of its own: it matches a key by its beginning
BUILT_IN = {"folder": FOLDER, "key": TEXT, "date": DATE}
EPOCH = datetime(1970, 1, 1)
Value = str | int | float | datetime


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    id: int | None = None  # None for a built-in one

    def source(self) -> Subquery:
        """Rows of image, text and number. An image with several keys has several."""
        if self.id is not None:
            return (
                select(cells.c.image, cells.c.text, cells.c.number).where(cells.c.field == self.id).subquery()
            )
        if self.kind == DATE:
            columns = images.c.id.label("image"), null().label("text"), images.c.taken.label("number")
            return select(*columns).where(images.c.taken.is_not(None)).subquery()
        named = select(keys.c.image, keys.c.key.label("text"), null().label("number"))
        return named.where(keys.c.state == PRESENT, keys.c.image.is_not(None)).subquery()

    def single_source(self) -> Subquery:
        """The same with one row an image. Of several keys, the one that results show counts."""
        if self.id is None and self.kind != DATE:
            return select(images.c.id.label("image"), images.c.key.label("text")).subquery()
        return self.source()

    def stored(self, source: Subquery) -> ColumnElement:
        return source.c.number if self.kind in (NUMBER, DATE) else source.c.text

    def value(self, stored: Any) -> Value:
        if self.kind == NUMBER:
            return int(stored) if stored.is_integer() and abs(stored) < 2**53 else float(stored)
        if self.kind == DATE:
            return EPOCH + timedelta(seconds=stored)
        return str(stored.rpartition("/")[0] if self.kind == FOLDER else stored)


def own_fields(connection: Connection) -> list[Field]:
    return [
        Field(*row)
        for row in connection.execute(select(*fields.c["name", "kind", "id"]).order_by(fields.c.id))
    ]


def find_field(connection: Connection, name: str) -> Field:
    """An imported column goes before a built-in one of its name."""
    known = own_fields(connection) + [Field(*pair) for pair in BUILT_IN.items()]
    for field in known:
        if plain_name(field.name) == plain_name(name):
            return field
    names = some_of(list(dict.fromkeys(field.name for field in known)), 30)
    raise OstendError(f"There is no column {name[:100]!r}. The columns are {names}.")


def filled_count(connection: Connection, field: Field) -> int:
    """The present images that have a value in one of the users' own columns."""
    every = select(func.count()).where(cells.c.field == field.id)
    absent = every.where(cells.c.image.in_(select(images.c.id).where(~images.c.present)))
    return connection.execute(every).scalar_one() - connection.execute(absent).scalar_one()


def write_column(
    connection: Connection, name: str, kind: str, texts: Mapping[int, str], numbers: Mapping[str, float]
) -> Field:
    """Replaces these images' values. Where the others' are of another kind, the column becomes text."""
    old = next((f for f in own_fields(connection) if plain_name(f.name) == plain_name(name)), None)
    if old is None:
        id_ = connection.execute(
            insert(fields).values(name=name, kind=kind).returning(fields.c.id)
        ).scalar_one()
    else:
        id_, name = old.id, old.name
        for some in batches(list(texts), ROWS_AT_ONCE):
            connection.execute(
                delete(cells).where(cells.c.field == id_, among(connection, cells.c.image, some))
            )
        if not any(texts.values()):
            kind = old.kind
        elif old.kind != kind and connection.execute(select(old.source()).limit(1)).first():
            kind = TEXT
        connection.execute(update(fields).where(fields.c.id == id_).values(kind=kind))
    for some in batches(sorted(compress(texts, texts.values())), ROWS_AT_ONCE):
        own = list(map(texts.__getitem__, some))
        columns: Any = {"image": some, "text": own} | (
            {"number": list(map(numbers.get, own))} if numbers else {}
        )
        insert_columns(connection, cells, field=[id_] * len(some), **columns)
    return Field(name, kind, id_)


def drop_field(connection: Connection, field: Field) -> None:
    connection.execute(delete(cells).where(cells.c.field == field.id))
    connection.execute(delete(fields).where(fields.c.id == field.id))


def values_of(connection: Connection, field: Field, ids: Sequence[int]) -> dict[int, Value]:
    source = field.single_source()
    query = select(source.c.image, field.stored(source)).where(among(connection, source.c.image, ids))
    return {image: field.value(stored) for image, stored in connection.execute(query).all()}


def coded(connection: Connection, field: Field, ids: Ints) -> tuple[list[Any], Ints]:
    """Different values as `Field.value` takes them, and each image's place among them; -1 for none."""
    source, last = field.single_source(), last_image(connection)
    query = select(field.stored(source), source.c.image)
    if len(ids) < last // 4:
        query = query.where(among(connection, source.c.image, ids.tolist()))
    codes = np.full(last + 1, -1)
    if field.kind in (NUMBER, DATE):
        numbers, owners = floats(connection, query)
        distinct, codes[owners.astype(int)] = np.unique(numbers, return_inverse=True)
        return distinct.tolist(), codes[ids]
    places: dict[str, int] = defaultdict(count().__next__)
    for texts, own in lists_by_range(connection, query, source.c.image):
        texts = [key.rpartition("/")[0] + "/" for key in texts] if field.kind == FOLDER else texts
        codes[own] = list(map(places.__getitem__, texts))
    return list(places), codes[ids]
