"""Files of marks: JSON lines, or a table with one row an experience or one row a mark."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ostend.errors import OstendError
from ostend.readers import values
from ostend.readers.json_lines import read_objects
from ostend.readers.problems import BadFile, BadLine, quoted
from ostend.readers.tables import KEY_COLUMNS, TABLE_SUFFIXES, plain_name, read_table
from ostend.readers.text import Spelling, existing_file

NAME_LIMIT = 200
FIELDS = {
    "user": ("user", "username", "userid", "who", "annotator"),
    "query": ("query", "querykey", "queryimage"),
    "positive": ("positive", "positives"),
    "negative": ("negative", "negatives"),
    "shown": ("shown",),
    "id": ("id", "experience", "experienceid", "search", "searchid"),
    "time": ("time", "timestamp", "when", "date"),
}
MARK_COLUMNS = "mark", "relevant", "relevance", "judgement", "judgment", "verdict", "label"
RIGHT = {"right", "positive", "relevant", "correct", "yes", "y", "true", "1", "1.0", "+1", "+"}
WRONG = {"wrong", "negative", "irrelevant", "incorrect", "no", "n", "false", "0", "0.0", "-1", "-"}
_FIELD_OF = {alias: name for name, aliases in FIELDS.items() for alias in aliases}
_PACKED_DATE = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)T?(\d{6}Z?)?", re.ASCII)
LAST_SECOND = 32_503_680_000  # the year 3000


@dataclass(frozen=True, slots=True)
class Line:
    """One experience, or more marks for the one with the same `id`, user and query."""

    number: int
    user: str
    query: str
    positive: list[str]
    negative: list[str]
    shown: list[str] = field(default_factory=list)
    id: str | None = None
    time: float | None = None


@dataclass(frozen=True)
class FeedbackFile:
    lines: list[Line]
    bad: list[BadLine]
    is_table: bool


def read_feedback(file: Path, spelling: Spelling) -> FeedbackFile:
    bad: list[BadLine] = []
    is_table = file.suffix.lower() in TABLE_SUFFIXES
    raw = _rows(file, spelling.encoding, bad) if is_table else _objects(file, spelling.encoding, bad)
    records = list(raw)
    if bad and not records and not is_table:
        raise BadFile(file, bad, "If it is a table, give it a name that ends in .csv or .tsv.")
    times = _times(records, spelling.dates, bad)
    lines, one_mark = [], any(record.get("one_mark") for _, record in records)
    records.reverse()
    while records:  # each goes as its line comes, since both would double the memory
        number, record = records.pop()
        try:
            lines.append(_line(number, record, times))
        except ValueError as error:
            bad.append(BadLine(number, str(error)))
    if one_mark:
        lines = _in_order_of_time(lines, bad)
    return FeedbackFile(lines, bad, is_table)


def read_verdicts(path: Path, encoding: str) -> tuple[list[str], list[str]]:
    """The right and the wrong keys of an audit's sample. Leaving out the hard ones would bias it."""
    table = read_table(existing_file(path), KEY_COLUMNS, encoding)
    keys, marks = (table.columns[table.require(names)] for names in (KEY_COLUMNS, MARK_COLUMNS))
    rows = list(zip(table.lines, keys, map(str.casefold, marks), strict=True))
    if bad := [BadLine(line, _neither(mark)) for line, _, mark in rows if mark not in RIGHT | WRONG]:
        raise BadFile(path, bad)
    return [key for _, key, mark in rows if mark in RIGHT], [key for _, key, mark in rows if mark in WRONG]


def _neither(mark: str) -> str:
    return f"the mark {quoted(mark)} is neither right nor wrong (yes or no, 1 or 0)"


def checked_name(name: object, what: str) -> str:
    """A user's or a concept's name, without the spaces around it."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"{what} must be a name, not {quoted(name)}")
    if len(name) > NAME_LIMIT:
        raise ValueError(f"{what} has {len(name):,} characters, and the limit is {NAME_LIMIT}")
    return values.normal(storable(name.strip()))


def check_sides(query: str | None, positive: list[str], negative: list[str]) -> None:
    if both := set(negative).intersection(positive):
        raise ValueError(f"{quoted(min(both))} is marked both right and wrong")
    if query in negative:
        raise ValueError(f"the query {quoted(query)} is marked wrong, but a query counts as right")


def storable(text: str) -> str:
    if values.UNSTORABLE.search(text):
        raise ValueError(f"{quoted(text)} holds a NUL or a broken character")
    return text


def _objects(file: Path, encoding: str, bad: list[BadLine]) -> Iterator[tuple[int, dict[str, Any]]]:
    meanings: dict[str, tuple[str | None, list[str]]] = {}
    for number, given in read_objects(file, encoding, bad):
        if "ostend_log" in given:
            raise OstendError(f"{file} is a whole log. `ostend log import` (import_log) reads it.")
        record = {}
        for name, value in given.items():
            if name not in meanings:
                alike = get_close_matches(plain_name(name)[:20], ("positive", "negative"), cutoff=0.85)
                meanings[name] = _FIELD_OF.get(plain_name(name)), alike
            meaning, alike = meanings[name]
            if meaning and (meaning not in record or name == meaning):
                record[meaning] = value
            elif alike:  # Other fields are the user's own, but this one would lose marks.
                bad.append(BadLine(number, f"the field {quoted(name)} is unknown; is it {alike[0]!r}?"))
        yield number, record


def _rows(file: Path, encoding: str, bad: list[BadLine]) -> Iterator[tuple[int, dict[str, Any]]]:
    table = read_table(file, FIELDS["user"] + FIELDS["query"], encoding)
    table.require(FIELDS["user"])
    table.require(FIELDS["query"])
    columns = {name: table.columns[own] for name, aliases in FIELDS.items() if (own := table.find(aliases))}
    records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    if columns.keys() & {"positive", "negative"}:
        for number, record in zip(table.lines, records, strict=True):
            lists = {
                side: _cell_list(record[side]) for side in ("positive", "negative", "shown") if side in record
            }
            yield number, record | lists
        return
    remedy = (
        "A table of marks has the columns user, query, key and mark; or user, query, positive and negative."
    )
    keys = table.columns[table.require((*KEY_COLUMNS, "result"), remedy)]
    marks = table.columns[table.require(MARK_COLUMNS, remedy)]
    # Here a column `id` numbers the rows, and says nothing of which belong together.
    search = table.find(FIELDS["id"][1:])
    searches = table.columns[search] if search else [""] * len(keys)
    for number, record, key, mark, identity in zip(table.lines, records, keys, marks, searches, strict=True):
        word = mark.casefold()
        if word and word not in RIGHT | WRONG:
            bad.append(BadLine(number, _neither(mark)))
            continue
        side = "positive" if word in RIGHT else "negative" if word else "shown"
        yield (
            number,
            record | {"positive": [], "shown": [], side: [key], "id": f"rows {identity}", "one_mark": True},
        )


def _cell_list(cell: str) -> list[Any]:
    if cell.startswith("[") and cell.endswith("]"):
        try:
            return list(json.loads(cell))
        except (ValueError, RecursionError):
            if re.fullmatch(r"\[('[^'\\]*',?\s*)*\]", cell):  # as pandas writes a list
                return re.findall("'([^']*)'", cell)
    return [key.strip() for key in re.split(r"[;|\r\n]", cell) if key.strip()]


def _times(
    records: list[tuple[int, dict[str, Any]]], order: str | None, bad: list[BadLine]
) -> dict[str, Any]:
    orders = [order] if order else values.DATE_ORDERS
    cells = {r["time"]: number for number, r in reversed(records) if isinstance(r.get("time"), str)}
    dates = [cell for cell in reversed(cells) if any(values.moment(cell, each) for each in orders)]
    found = values.readings(dates, values.moment, orders)
    if not found:
        return {cell: values.moment(cell, orders[0]) for cell in dates}
    try:
        return values.settle(found, order, values.WHICH_ORDER)
    except values.Ambiguous as error:
        bad.append(BadLine(cells[error.cell], str(error)))
        return found[orders[0]]


def _line(number: int, record: dict[str, Any], times: dict[str, Any]) -> Line:
    for name in "user", "query":
        if record.get(name) in (None, ""):
            raise ValueError(f"the {name} is missing")
    if not record.keys() & {"positive", "negative"}:
        raise ValueError("it has neither positive nor negative")
    user, query = checked_name(_text(record["user"], "user"), "the user"), _text(record["query"], "query")
    positive, negative, shown = (_keys(record.get(side), side) for side in ("positive", "negative", "shown"))
    check_sides(query, positive, negative)
    identity = None if record.get("id") in (None, "") else _text(record["id"], "id")
    return Line(number, user, query, positive, negative, shown, identity, _time(record.get("time"), times))


def _text(value: object, what: str) -> str:
    if isinstance(value, float) and value.is_integer():  # as pandas writes whole numbers
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"{what} holds {quoted(value)}, which is not text")
    return storable(str(value))


def _keys(value: object, what: str) -> list[str]:
    if value in (None, "", []):
        return []
    listed: list[Any] = value if isinstance(value, list) else [value]
    if set(map(type, listed)) - {str} or values.UNSTORABLE.search("".join(listed)):
        listed = [_text(key, what) for key in listed]
    return list(dict.fromkeys(listed))


def _time(value: object, times: dict[str, Any]) -> float | None:
    if value is None or (isinstance(value, str) and values.is_missing(value)):
        return None
    if isinstance(value, str) and times.get(value) and 1900 <= times[value].year < 3000:
        return values.instant(times[value])
    if packed := _PACKED_DATE.fullmatch(str(value)):  # as seconds it would lie in 1970
        return values.instant(datetime.fromisoformat("T".join(filter(None, packed.groups()))))
    seconds = values.number(value) if isinstance(value, str) else value
    if isinstance(value, str) and isinstance(seconds, float) and 30_000 < seconds < 80_000:
        raise ValueError(f"the time {value!r} looks like a spreadsheet's day number; format it as a date")
    if isinstance(seconds, int | float) and not isinstance(seconds, bool):
        for unit in 1, 1000:  # JavaScript counts milliseconds
            if 0 <= seconds < LAST_SECOND * unit:
                return seconds / unit
    raise ValueError(f"the time {quoted(value)} is neither a date nor seconds since 1970")


def _in_order_of_time(lines: list[Line], bad: list[BadLine]) -> list[Line]:
    """Rows of single marks. A change of mind needs a time, or sorting the table would reverse it."""
    said: dict[tuple[Any, ...], Line] = {}
    for line in lines:
        for key in line.positive + line.negative:
            earlier = said.setdefault((line.id, line.user, line.query, key, line.time), line)
            if earlier.positive != line.positive:
                bad.append(
                    BadLine(line.number, f"{quoted(key)} has the opposite mark on line {earlier.number}")
                )
    return sorted(lines, key=lambda line: line.time or 0)
