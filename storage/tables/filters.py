"""The images that a `where=` matches. Each comparison is one query, and NumPy joins their results."""

import math
import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import reduce
from itertools import compress
from typing import Any
from unicodedata import normalize

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, Subquery, or_, select

from ostend.arrays import Bools, Ints
from ostend.errors import OstendError
from ostend.readers import values
from ostend.readers.metadata import DATE, FLAGS, NUMBER, TEXT
from ostend.storage.bulk import among, integers, lists, lists_by_range
from ostend.storage.catalog import batches
from ostend.storage.library.images import presence
from ostend.storage.tables.conditions import Comparison, Condition, Where, parse_where
from ostend.storage.tables.metadata import FOLDER, Field, find_field

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RANGES_A_QUERY = 200  # SQLite nests expressions at most 1,000 deep


def matching_images(connection: Connection, where: Where) -> Ints:
    """The ids of the present images that match, sorted."""
    condition = parse_where(where)
    present = presence(connection)
    return np.flatnonzero(present & _evaluate(connection, condition, len(present)))


def _evaluate(connection: Connection, condition: Condition, size: int) -> Bools:
    if isinstance(condition, Comparison):
        return _compare(connection, condition, size)
    parts = (_evaluate(connection, part, size) for part in condition.parts)
    if condition.word == "not":
        return ~next(parts)
    every = condition.word == "and"
    return reduce(operator.and_ if every else operator.or_, parts, np.full(size, every))


def _compare(connection: Connection, test: Comparison, size: int) -> Bools:
    field = find_field(connection, test.column)
    source = field.source()
    if any(values.UNSTORABLE.search(value) for value in test.values):
        raise OstendError("The filter holds a NUL or a broken character.")
    if test.operator == "known":
        return _mask(connection, select(source.c.image), size)
    matched = np.zeros(size, bool)
    if test.operator == "contains":
        if field.kind in (NUMBER, DATE):
            raise OstendError(f"`contains` is for text, and {field.name!r} holds {field.kind}s.")
        # Here and not in SQL, where letter case beyond ASCII differs from one database to the next.
        part = values.normal(test.values[0]).casefold()
        for ids, texts in lists_by_range(connection, select(source.c.image, source.c.text), source.c.image):
            own = [key.rpartition("/")[0] for key in texts] if field.kind == FOLDER else texts
            folded = values.normal("\0".join(own)).casefold().split("\0")  # no text holds a NUL
            matched[list(compress(ids, [part in text for text in folded]))] = True
        return matched
    for clause in _clauses(connection, field, source, test):
        matched |= _mask(connection, select(source.c.image).where(clause), size)
    return (
        ~matched & _mask(connection, select(source.c.image), size) if test.operator == "not in" else matched
    )


def _clauses(
    connection: Connection, field: Field, source: Subquery, test: Comparison
) -> Iterator[ColumnElement]:
    """An image matches if it meets any of them."""
    text, number, order = source.c.text, source.c.number, _ORDER.get(test.operator)
    if field.kind == DATE:
        periods = [_period(field, value) for value in test.values]
        if order:
            start, end = periods[0]
            yield {"<": number < start, "<=": number < end, ">": number >= end, ">=": number >= start}[
                test.operator
            ]
        else:
            yield from _within(number, periods)
    elif field.kind == NUMBER:
        numbers = [_number(field, value) for value in test.values]
        yield from [order(number, numbers[0])] if order else map(number.in_, batches(numbers))
    elif order:
        raise OstendError(f"{test.operator} is for numbers and dates, and {_why_text(connection, field)}.")
    elif field.kind == TEXT:
        flags = {value.lower() for value in test.values}.intersection(FLAGS)
        yield among(connection, text, _spellings(test.values) | flags)
    else:
        by_bytes = text.collate("BINARY" if connection.dialect.name == "sqlite" else "C")
        folders = [value.rstrip("/") for value in _spellings(test.values)]
        yield from _within(by_bytes, [(f"{folder}/", f"{folder}0") for folder in folders])  # 0 follows /


def _spellings(given: tuple[str, ...]) -> set[str]:
    """Metadata is stored in normal form, but keys are as the file system spelled them."""
    return {form for value in given for form in (value, values.normal(value), normalize("NFD", value))}


def _within(column: ColumnElement, ranges: list[tuple[Any, Any]]) -> Iterator[ColumnElement]:
    for some in batches(ranges, _RANGES_A_QUERY):
        yield or_(*((column >= start) & (column < end) for start, end in some))


def _number(field: Field, value: str) -> float:
    with suppress(ValueError):
        if not math.isnan(float(value)):
            return float(value)
    raise OstendError(f"{field.name!r} holds numbers, and {value[:100]!r} is not one.")


def _period(field: Field, value: str) -> tuple[float, float]:
    """A year, month or day stands for all of it, so `date <= 2024-05-01` takes in that evening."""
    try:
        if found := re.fullmatch(r"(\d{4})(?:-(\d\d?))?", value):
            year, month = int(found[1]), int(found[2] or 12)
            start, end = (
                datetime(year, int(found[2] or 1), 1),
                datetime(year + month // 12, month % 12 + 1, 1),
            )
        elif when := values.moment(value):
            start, end = (
                when,
                when + (timedelta(seconds=1) if re.search(r"[ T]\d+:", value) else timedelta(days=1)),
            )
        else:
            raise ValueError(value)
    except (ValueError, OverflowError):
        spelling = "2024, 2024-05, 2024-05-01 or 2024-05-01T14:30"
        raise OstendError(
            f"{field.name!r} holds dates, and {value[:100]!r} is not one. Write {spelling}."
        ) from None
    return values.wall_clock(start), values.wall_clock(end)


def _why_text(connection: Connection, field: Field) -> str:
    """Often one stray cell has made a column of numbers text."""
    for text in dict.fromkeys(lists(connection, select(field.source().c.text).limit(1_000_000))[0]):
        if values.number(text) is None and values.moment(text, "dmy") is None and not values.is_missing(text):
            return f"{field.name!r} holds text, such as {text[:100]!r}"
    return f"{field.name!r} holds text"


def _mask(connection: Connection, ids: Select, size: int) -> Bools:
    mask = np.zeros(size, bool)
    mask[integers(connection, ids)[0]] = True
    return mask
