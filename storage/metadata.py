"""Users' own columns, and the built-in ones that can stand wherever those do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Subquery, delete, func, insert, null, select, update

from ostend.errors import OstendError, some_of
from ostend.readers.metadata import DATE, NUMBER, TEXT
from ostend.readers.tables import plain_name
from ostend.storage.bulk import insert_rows
from ostend.storage.catalog import batches
from ostend.storage.schema.library import PRESENT, contents, images, keys
from ostend.storage.schema.metadata import cells, fields

FOLDER = "folder"  # a kind of its own: it matches a key by its beginning
BUILT_IN = {"folder": FOLDER, "key": TEXT, "date": DATE}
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
            columns = images.c.id.label("image"), null().label("text"), contents.c.taken.label("number")
            joined = select(*columns).join(contents, contents.c.hash == images.c.content)
            return joined.where(contents.c.taken.is_not(None)).subquery()
        named = select(keys.c.image, keys.c.key.label("text"), null().label("number"))
        return named.where(keys.c.state == PRESENT, keys.c.image.is_not(None)).subquery()

    def value(self, text: str, number: float) -> Value:
        if self.kind == NUMBER:
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
        if self.kind == DATE:
            return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=number)).replace(tzinfo=None)
        return text.rpartition("/")[0] if self.kind == FOLDER else text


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


def filled_counts(connection: Connection) -> dict[int, int]:
    counted = select(cells.c.field, func.count()).join(images).where(images.c.present).group_by(cells.c.field)
    return dict(connection.execute(counted).all())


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
        for some in batches(list(texts)):
            connection.execute(delete(cells).where(cells.c.field == id_, cells.c.image.in_(some)))
        if not any(texts.values()):
            kind = old.kind
        elif old.kind != kind and connection.execute(select(old.source()).limit(1)).first():
            kind = TEXT
        connection.execute(update(fields).where(fields.c.id == id_).values(kind=kind))
    for some in batches(sorted(image for image, text in texts.items() if text), 100_000):
        rows = [{"field": id_, "image": i, "text": texts[i], "number": numbers.get(texts[i])} for i in some]
        insert_rows(connection, cells, rows)
    return Field(name, kind, id_)


def drop_field(connection: Connection, field: Field) -> None:
    connection.execute(delete(cells).where(cells.c.field == field.id))
    connection.execute(delete(fields).where(fields.c.id == field.id))


def values_of(connection: Connection, field: Field, ids: Sequence[int] | None = None) -> dict[int, Value]:
    """Each image's one value. Of several keys, the one that results show counts."""
    source: Any = field.source()
    if field.id is None and field.kind != DATE:
        source = select(
            images.c.id.label("image"), images.c.key.label("text"), null().label("number")
        ).subquery()
    every = select(source)
    queries = [every] if ids is None else [every.where(source.c.image.in_(some)) for some in batches(ids)]
    return {
        image: field.value(text, number) for q in queries for image, text, number in connection.execute(q)
    }
