"""CSV and Parquet files as columns of text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ostend.errors import OstendError, some_of
from ostend.readers.problems import BadFile, BadLine
from ostend.readers.text import PARQUET_SUFFIXES, lines_of

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines
TABLE_SUFFIXES = ".csv", ".tsv", ".tab", ".psv", *PARQUET_SUFFIXES
COLUMN_LIMIT = 2_000
KEY_COLUMNS = "key", "imagekey", "file", "filename", "filepath", "path", "imagepath", "image", "imagefile"

# A spreadsheet would run these as formulas; a leading apostrophe keeps them text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def guarded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def plain_name(name: str) -> str:
    """'File Name', 'file_name' and 'filename' are one column."""
    return re.sub(r"[\s_\-#\ufeff]", "", name).casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]  # cells are stripped, and "" where empty
    lines: Sequence[int]  # where each row begins
    separator: str | None  # None for Parquet

    def find(self, names: Iterable[str]) -> str | None:
        """The column that goes by the earliest of these names."""
        own = {plain_name(name): name for name in self.columns}
        return next((own[plain_name(name)] for name in names if plain_name(name) in own), None)

    def require(self, names: Sequence[str], remedy: str = "") -> str:
        found = self.find(names)
        if found is None:
            has = some_of(list(self.columns), 20)
            raise OstendError(
                f"{self.path} has no column {names[0]!r}. Its columns are {has}. {remedy}".strip()
            )
        return found


def read_table(file: Path, expected: Collection[str], encoding: str) -> Table:
    """The header is the first row that names an `expected` column, or else the first full one."""
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return _read_parquet(file)
    lines = lines_of(file, encoding)
    head = list(islice(lines, HEADER_WITHIN))
    wanted = {plain_name(name) for name in expected}
    _, separator, skip = max((_layout(head, s, wanted) for s in SEPARATORS), key=lambda layout: layout[0])
    rows = _rows(file, chain(head[skip:], lines), separator, skip)
    _, header = next(rows, (0, []))
    if not header:
        raise OstendError(f"{file} is empty. A table needs a header row.")
    width, numbers, bad = len(header), [], []
    body: list[str] = []  # row after row
    for number, row in rows:
        if len(row) > width and any(row[width:]):
            reason = f"{len(row)} cells under a header of {width}; quote cells that hold {separator!r}"
            bad.append(BadLine(number, reason))
        elif row != header:
            numbers.append(number)
            body += row if len(row) == width else (row + [""] * width)[:width]
    if bad:
        raise BadFile(file, bad)
    cells = [body[at::width] for at in range(width)]
    return Table(file, _named(file, header, cells), numbers, separator)


def _layout(head: list[str], separator: str, wanted: set[str]) -> tuple[tuple[bool, bool, int], str, int]:
    """How well this separator fits, and the number of lines above the header."""
    rows = []
    for skip, line in enumerate(head):
        with suppress(csv.Error):  # an overlong cell is reported with its line when the rows are read
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if filled := {at: plain_name(cell) for at, cell in enumerate(cells, 1) if cell.strip()}:
                rows.append((skip, max(filled), list(filled.values())))
    if not rows:
        return (False, False, 0), separator, 0
    widths = Counter(width for _, width, _ in rows)
    usual = max(widths, key=lambda width: (widths[width], width))

    def fit(row: tuple[int, int, list[str]]) -> tuple[bool, bool]:
        _, width, names = row
        # Not every column has a name: pandas leaves its index without one.
        return len(names) > 1 and not wanted.isdisjoint(names), width >= usual and 2 * len(names) >= usual

    header = max(rows, key=fit)
    return (fit(header)[0], usual > 1, header[1]), separator, header[0]


def _rows(file: Path, lines: Iterable[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    # Strict, since a quote left open would otherwise swallow the rows below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    begins = above + 1
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if joined := "".join(cells):
                yield begins, list(map(unguarded, cells)) if "'" in joined else cells
            begins = above + reader.line_num + 1
    except csv.Error as error:
        raise BadFile(file, [BadLine(begins, f"broken quotes or an overlong cell ({error})")]) from error


def _read_parquet(file: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def as_text(column: pa.ChunkedArray) -> list[str]:
        if pa.types.is_nested(column.type):
            values = column.to_pylist()
            return ["" if v is None else json.dumps(v, default=str, ensure_ascii=False) for v in values]
        return [(cell or "").replace("\0", "").strip() for cell in column.cast(pa.large_string()).to_pylist()]

    try:
        table = pq.read_table(file)
    except (pa.ArrowException, OSError) as error:
        raise OstendError(f"{file} cannot be read as Parquet: {error}") from error
    cells = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            cells.append(as_text(column))
        except pa.ArrowException as error:
            raise OstendError(f"The column {name!r} of {file} holds {column.type}. Leave it out.") from error
    return Table(file, _named(file, table.column_names, cells), range(1, table.num_rows + 1), None)


def _named(file: Path, header: list[str], cells: list[list[str]]) -> dict[str, list[str]]:
    named = [
        (" ".join(name.split()) or f"column {at}", column)
        for at, (name, column) in enumerate(zip(header, cells, strict=True), 1)
        if name or any(column)
    ]
    if len(named) > COLUMN_LIMIT:
        raise OstendError(f"{file} has {len(named):,} columns, and the limit is {COLUMN_LIMIT:,}.")
    counts = Counter(plain_name(name) for name, _ in named)
    if twice := [name for name, _ in named if counts[plain_name(name)] > 1]:
        raise OstendError(f"{file} has columns of the same name: {some_of(twice)}. Rename all but one.")
    return dict(named)
