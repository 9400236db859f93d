"""Numbers and dates, as people and spreadsheets spell them.

A whole column is read under one convention. Where two conventions fit and disagree, nothing is guessed.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from ostend.errors import OstendError

MISSING = {"", "-", "--", "?", "\u2013", "\u2014", "na", "n/a", "n.a.", "nan", "nat", "null", "none"}
MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # a spreadsheet's errors
UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # no database takes a NUL or half a character

_SPACES = " \u00a0\u202f\u2009'\u2019"
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}
_TO_PYTHON = {point: str.maketrans(point, ".", group + _SPACES) for point, group in (".,", ",.")}
_CLOCK = r"(?:,?[ T]+\d{1,2}:\d\d.{0,24})?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.:](\d\d?)[-/.:](\d\d?)({_CLOCK})")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}|\d\d)({_CLOCK})")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_IN_WORDS = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?\w{{0,2}}\.?[ -]{_MONTH}|{_MONTH} \d\d?\w{{0,2}}),?[ -](?:\d{{4}}|\d\d){_CLOCK}",
    re.I,
)


class Ambiguous(OstendError):
    def __init__(self, cell: str, reason: str) -> None:
        super().__init__(cell, reason)
        self.cell, self.reason = cell, reason

    def __str__(self) -> str:
        return f"{self.cell!r} {self.reason}"


def normal(text: str) -> str:
    """One spelling for text that looks the same: macOS writes accents apart, and web pages hard spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def number(cell: str, point: str = ".") -> float | None:
    """None also for codes, which a float would spoil: '007', or more digits than it holds."""
    cell = cell.replace("\u2212", "-")
    if not _NUMBER[point].fullmatch(cell):
        return None
    value = float(cell.translate(_TO_PYTHON[point]))
    return value if math.isfinite(value) and not (cell.isdigit() and value >= 2**53) else None


def moment(cell: str, order: str | None = None) -> datetime | None:
    """`order` is needed only where the year comes last and the month is a number."""
    try:
        if found := _YEAR_FIRST.fullmatch(cell):
            year, month, day, clock = found.groups()
        elif order and (found := _YEAR_LAST.fullmatch(cell)):
            first, second, year, clock = found.groups()
            day, month = (first, second) if order == "dmy" else (second, first)
            if len(year) == 2:
                year = str(datetime.strptime(year, "%y").year)
        else:
            return _parse(cell) if _IN_WORDS.fullmatch(cell) else None
        spelled = f"{datetime(int(year), int(month), int(day)).date()}{clock}"
        try:
            return datetime.fromisoformat(spelled)
        except ValueError:
            return _parse(spelled)
    except (ValueError, OverflowError):
        return None


def _parse(cell: str) -> datetime:
    from dateutil.parser import parse

    return parse(cell)


def wall_clock(when: datetime) -> float:
    """Seconds since 1970 by the clock on the spot, as a camera gives them: a day is the local day."""
    return when.replace(tzinfo=UTC).timestamp()


def instant(when: datetime) -> float:
    """Seconds since the epoch. A time without a zone is taken as UTC."""
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def readings(
    cells: Collection[str], read: Callable[[str, str], object], conventions: Collection[str]
) -> dict[str, dict]:
    """For each convention under which every cell can be read, the value of each cell."""
    found = {}
    for convention in conventions:
        values = {}
        for cell in cells:
            values[cell] = read(cell, convention)
            if values[cell] is None:
                break
        else:
            found[convention] = values
    return found


def settle(found: dict[str, dict], known: str | None, reason: str) -> dict:
    """The one reading of a column. `known` is the convention that the rest of the file shows."""
    if known in found:
        return found[known]
    first, *others = found.values()
    for other in others:
        for cell in first:
            if first[cell] != other[cell]:
                raise Ambiguous(cell, reason)
    return first


DATE_ORDERS = "dmy", "mdy"
WHICH_ORDER = "can be read day first or month first; say which with --dates dmy or --dates mdy (dates=)"
WHICH_POINT = "can be read with a decimal point or a decimal comma; say which with --decimal (decimal=)"
