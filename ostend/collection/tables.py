"""Metadata: users' own columns, joined to images by key."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from ostend.collection.base import Part, key_list
from ostend.errors import OstendError, some_of
from ostend.readers.metadata import Typed, typed_columns
from ostend.readers.problems import BadFile, BadLine, quoted
from ostend.readers.tables import KEY_COLUMNS, Table, read_table
from ostend.readers.text import FilePath, Spelling, existing_file
from ostend.storage.bulk import without_gc
from ostend.storage.library.images import presence
from ostend.storage.library.keys import image_ids
from ostend.storage.store import next_generation
from ostend.storage.tables import metadata
from ostend.storage.tables.matching import match_paths
from ostend.storage.tables.metadata import Value

KEY_SAMPLE = 200  # rows


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # text, number or date
    images: int  # that have a value


@dataclass(frozen=True)
class MetadataReport:
    images: int
    key_column: str
    columns: list[Column]  # each with the images that this table gave a value
    unmatched: list[BadLine]
    conflicts: list[BadLine]  # rows for copies of one file that differ, where the first key's stands


@dataclass(frozen=True)
class KeyedTable:
    table: Table
    key_column: str
    images: dict[int, int]  # by row
    unmatched: list[BadLine]


class Tables(Part):
    @without_gc()
    def import_metadata(
        self,
        path: FilePath,
        key_column: str | None = None,
        *,
        encoding: str = "utf-8-sig",
        decimal: str | None = None,
        dates: str | None = None,
    ) -> MetadataReport:
        """Columns from CSV or Parquet. They replace the earlier values of these images in these columns."""
        spelling = Spelling(encoding, decimal, dates)
        with self.store.catalog.read() as connection:
            keyed = keyed_table(connection, path, key_column, encoding)
        names = [name for name in keyed.table.columns if name != keyed.key_column]
        if not names:
            raise OstendError(f"{keyed.table.path} has no column besides {keyed.key_column!r}.")
        typed = typed_columns(keyed.table, names, spelling)
        rows, conflicts = _one_row_each(keyed, typed)
        columns = []
        with self.store.catalog.write() as connection:
            for name, column in typed.items():
                texts = dict(zip(rows, map(column.cells.__getitem__, rows.values()), strict=True))
                field = metadata.write_column(connection, name, column.kind, texts, column.numbers)
                columns.append(Column(field.name, field.kind, sum(map(bool, texts.values()))))
            next_generation(connection)
        return MetadataReport(len(rows), keyed.key_column, columns, keyed.unmatched, conflicts)

    def columns(self) -> list[Column]:
        """The imported ones. `folder`, `key` and `date` are there besides."""
        with self.store.catalog.read() as connection:
            fields = metadata.own_fields(connection)
            return [Column(f.name, f.kind, metadata.filled_count(connection, f)) for f in fields]

    def metadata(self, keys: str | Iterable[str]) -> list[dict[str, Value]]:
        """Each image's imported values, by column."""
        with self.store.catalog.read() as connection:
            ids = image_ids(connection, key_list(keys))
            found = {f.name: metadata.values_of(connection, f, ids) for f in metadata.own_fields(connection)}
        return [{name: values[image] for name, values in found.items() if image in values} for image in ids]

    def column_values(self, column: str, limit: int | None = 100) -> list[tuple[Value, int]]:
        """Its commonest values, each with its number of images."""
        with self.store.catalog.read() as connection:
            field = metadata.find_field(connection, column)
            values, codes = metadata.coded(connection, field, np.flatnonzero(presence(connection)))
        codes = codes[codes >= 0]
        counts, firsts = np.bincount(codes, minlength=len(values)), np.full(len(values), len(codes))
        np.minimum.at(firsts, codes, np.arange(len(codes)))
        commonest = np.lexsort((firsts, -counts))[: np.count_nonzero(counts)][:limit]
        return [(field.value(values[code]), int(counts[code])) for code in commonest.tolist()]

    def drop_column(self, column: str) -> None:
        with self.store.catalog.write() as connection:
            field = metadata.find_field(connection, column)
            if field.id is None:
                raise OstendError(f"The column {field.name!r} is built in, and cannot be dropped.")
            metadata.drop_field(connection, field)
            next_generation(connection)


def keyed_table(
    connection: Connection, path: FilePath, key_column: str | None, encoding: str, others: Sequence[str] = ()
) -> KeyedTable:
    """A table with the image of each row. `others` are more names by which to know its header."""
    table = read_table(existing_file(path), [key_column] if key_column else [*KEY_COLUMNS, *others], encoding)
    if not table.lines:
        raise OstendError(f"{table.path} has a header and no rows.")
    name = table.require([key_column]) if key_column else _key_column(connection, table)
    keys = table.columns[name]
    matches = match_paths(connection, keys)
    if not matches.images:
        raise OstendError(
            f"No row of {table.path} matches an image: in its column {name!r}, {matches.why_not(keys[0])}. "
            "A key is the source's name and the path in it. Name another column with --key-column."
        )
    found = list(map(matches.images.get, keys))
    images = {row: image for row, image in enumerate(found) if image}
    unmatched = [
        BadLine(table.lines[at], matches.why_not(keys[at])) for at, one in enumerate(found) if not one
    ]
    return KeyedTable(table, name, images, unmatched)


def _key_column(connection: Connection, table: Table) -> str:
    """One that is called so; or else the one whose cells name images."""
    if own := table.find(["key"]):
        return own
    usual = [name for name in (table.find([one]) for one in KEY_COLUMNS) if name]
    if len(usual) == 1:
        return usual[0]
    step = max(1, len(table.lines) // KEY_SAMPLE)
    samples = {name: table.columns[name][::step] for name in usual or table.columns}
    found = match_paths(connection, (cell for cells in samples.values() for cell in cells)).images
    images = {name: [found.get(cell) for cell in cells] for name, cells in samples.items()}
    fitting = [name for name, ids in images.items() if any(ids)]
    best = max(fitting, key=lambda name: sum(map(bool, images[name])), default=None)
    # A path and a file name can both fit, but a column such as `duplicate of` names other images.
    if best and all(
        a == b for name in fitting for a, b in zip(images[name], images[best], strict=True) if a and b
    ):
        header = match_paths(connection, [best]).images
        if header:
            raise OstendError(
                f"{table.path} begins with the key {best!r}. Put a row of column names above it."
            )
        return best
    which = (
        f"{some_of(fitting)} all name images"
        if fitting
        else f"none of {some_of(list(samples), 20)} names images"
    )
    raise OstendError(
        f"{table.path} has no column 'key', and {which}. Name the keys' column with --key-column."
    )


def _one_row_each(keyed: KeyedTable, typed: dict[str, Typed]) -> tuple[dict[int, int], list[BadLine]]:
    """Each image's row. One key with two different rows is a mistake; two copies of one file are not."""
    table, keys = keyed.table, keyed.table.columns[keyed.key_column]
    rows = dict(zip(keyed.images.values(), keyed.images, strict=True))
    if len(rows) == len(keyed.images):
        return rows, []
    rows = {}
    by_key: dict[str, int] = {}
    bad, conflicts = [], []

    def difference(row: int, other: int) -> BadLine | None:
        for name, column in typed.items() if row != other else ():
            here, there = column.cells[row], column.cells[other]
            if column.numbers.get(here, here) != column.numbers.get(there, there):
                same = f"{quoted(keys[row])} is the image of line {table.lines[other]}"
                return BadLine(
                    table.lines[row], f"{same}, where {name!r} is {quoted(there)} and not {quoted(here)}"
                )
        return None

    for row in sorted(keyed.images, key=keys.__getitem__):
        if found := difference(row, by_key.setdefault(keys[row], row)):
            bad.append(found)
        elif found := difference(row, rows.setdefault(keyed.images[row], row)):
            conflicts.append(found)
    if bad:
        raise BadFile(table.path, bad, "Keep one row for each key.")
    return rows, sorted(conflicts)
