"""What kind of values each column of a table holds."""

from dataclasses import dataclass

from ostend.readers import values
from ostend.readers.problems import BadFile, BadLine
from ostend.readers.tables import Table
from ostend.readers.text import Spelling

TEXT, NUMBER, DATE = "text", "number", "date"
FLAGS = "true", "false"


@dataclass(frozen=True)
class Typed:
    kind: str
    cells: list[str]  # "" where there is no value
    numbers: dict[str, float]  # of each different cell, unless it is text


def typed_columns(table: Table, names: list[str], spelling: Spelling) -> dict[str, Typed]:
    """A column holds numbers or dates if all its cells do. Only there does 'n/a' mean no value."""
    filled = {n: [c for c in dict.fromkeys(table.columns[n]) if not values.is_missing(c)] for n in names}
    points = [spelling.decimal] if spelling.decimal else ["."] if table.separator is None else [".", ","]
    orders = [spelling.dates] if spelling.dates else values.DATE_ORDERS
    as_numbers = {
        name: values.readings(cells, values.number, points) for name, cells in filled.items() if cells
    }
    as_dates = {
        n: values.readings(filled[n], values.moment, orders) for n, found in as_numbers.items() if not found
    }
    # Where commas part the cells, the file comes from a place that writes decimal points.
    point = _shown_by(as_numbers) or ("." if table.separator == "," else None)
    order = _shown_by(as_dates)
    typed, bad = {}, []
    for name in names:
        cells = table.columns[name]
        try:
            if as_numbers.get(name):
                kind, numbers = NUMBER, values.settle(as_numbers[name], point, values.WHICH_POINT)
            elif as_dates.get(name):
                moments = values.settle(as_dates[name], order, values.WHICH_ORDER)
                kind, numbers = DATE, {cell: values.wall_clock(when) for cell, when in moments.items()}
            else:
                typed[name] = Typed(TEXT, _texts(cells, filled[name]), {})
                continue
        except values.Ambiguous as error:
            bad.append(BadLine(table.lines[cells.index(error.cell)], f"in the column {name!r}, {error}"))
        else:
            typed[name] = Typed(kind, [cell if cell in numbers else "" for cell in cells], numbers)
    if bad:
        raise BadFile(table.path, bad)
    return typed


def _texts(cells: list[str], filled: list[str]) -> list[str]:
    if filled and all(cell.lower() in FLAGS for cell in filled):
        return [cell.lower() if cell.lower() in FLAGS else "" for cell in cells]
    return [values.normal(cell) for cell in cells]


def _shown_by(columns: dict[str, dict[str, dict]]) -> str | None:
    """The convention of the columns that fit only one, if they agree."""
    sure = {convention for found in columns.values() if len(found) == 1 for convention in found}
    return sure.pop() if len(sure) == 1 else None
