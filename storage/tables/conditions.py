"""The language of `where=`, from text or a dict to a tree. None of it ever becomes SQL text."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from ostend.errors import OstendError

LENGTH_LIMIT = 100_000  # characters
TEST_LIMIT = 200  # comparisons; a list after `in` counts as one
NESTING_LIMIT = 30
EXAMPLE = "site = 'north' and depth < 30"
Where = str | Mapping[str, Any]

_TOKEN = re.compile(
    r"""\s*(?:(?P<quoted>'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|[\u2018\u201c][^\u2019\u201d]*[\u2019\u201d])"""
    r"""|(?P<sign><=|>=|!=|<>|==|[=<>(),\[\]])"""
    r"""|(?P<word>\d{4}-\d\d-\d\d \d\d:[\d:.]+|[^\s=<>!(),\[\]'"`]+))"""
)
_OPERATORS = {
    "=": "in",
    "==": "in",
    "!=": "not in",
    "<>": "not in",
    "<": "<",
    "<=": "<=",
    ">": ">",
    ">=": ">=",
}


@dataclass(frozen=True)
class Comparison:
    column: str
    operator: str  # in, not in, <, <=, >, >=, contains, or known (it has a value)
    values: tuple[str, ...] = ()  # text still: the column's kind says how to read them


@dataclass(frozen=True)
class Junction:
    word: str  # and, or, not
    parts: tuple["Condition", ...]


Condition = Comparison | Junction


def parse_where(where: Where) -> Condition:
    if isinstance(where, Mapping):
        return Junction("and", tuple(_one_of(str(column), wanted) for column, wanted in where.items()))
    if not isinstance(where, str):
        raise OstendError(f'A filter is a dict, or text such as "{EXAMPLE}", not {type(where).__name__}.')
    if len(where) > LENGTH_LIMIT:
        raise OstendError(f"The filter is over {LENGTH_LIMIT:,} characters long. Pass long lists in a dict.")
    return _Parser(where.strip()).whole() if where.strip() else Junction("and", ())


def _one_of(column: str, wanted: Any) -> Condition:
    listed = (
        list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str | Mapping) else [wanted]
    )
    given = Comparison(column, "in", tuple(_spelled(column, value) for value in listed if value is not None))
    empty = Junction("not", (Comparison(column, "known"),))
    return Junction("or", (given, empty)) if any(value is None for value in listed) else given


def _spelled(column: str, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, str | Real | date):
        return str(value)
    raise OstendError(
        f'The filter on {column!r} holds {value!r}. For ranges, write text such as "{EXAMPLE}".'
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.tests, self.depth = text, 0, 0, 0

    def whole(self) -> Condition:
        condition = self._any()
        if self.at < len(self.text):
            raise self._expected("'and' or 'or' (text with spaces goes in quotes)")
        return condition

    def _any(self) -> Condition:
        return self._joined("or", lambda: self._joined("and", self._single))

    def _joined(self, word: str, part: Callable[[], Condition]) -> Condition:
        parts = [part()]
        while self._take(word):
            parts.append(part())
        return parts[0] if len(parts) == 1 else Junction(word, tuple(parts))

    def _single(self) -> Condition:
        self.depth += 1
        if self.depth > NESTING_LIMIT:
            raise OstendError(f"The filter is nested more than {NESTING_LIMIT} deep, which is the limit.")
        condition: Condition
        if self._take("not"):
            condition = Junction("not", (self._single(),))
        elif self._take("("):
            condition = self._any()
            self._need(")")
        else:
            condition = self._comparison()
        self.depth -= 1
        return condition

    def _comparison(self) -> Condition:
        self.tests += 1
        if self.tests > TEST_LIMIT:
            raise OstendError(
                f"The filter has more than {TEST_LIMIT} comparisons. Use `column in (a, b, ...)`."
            )
        column = self._value("a column's name")
        if sign := self._take(*_OPERATORS):
            return Comparison(column, _OPERATORS[sign], (self._value(),))
        if self._take("contains"):
            return Comparison(column, "contains", (self._value(),))
        if self._take("between"):
            low, _, high = self._value(), self._need("and"), self._value()
            return Junction("and", (Comparison(column, ">=", (low,)), Comparison(column, "<=", (high,))))
        if self._take("is"):
            negated, _ = self._take("not"), self._need("null", "empty")
            known = Comparison(column, "known")
            return known if negated else Junction("not", (known,))
        negated = self._take("not")
        if not self._take("in"):
            raise self._expected("one of = != < <= > >= in contains between is")
        self._need("(", "[")
        values = [self._value()]
        while self._take(","):
            values.append(self._value())
        self._need(")", "]")
        return Comparison(column, "not in" if negated else "in", tuple(values))

    def _take(self, *words: str) -> str | None:
        token = _TOKEN.match(self.text, self.at)
        word = token and (token["sign"] or token["word"] or "").lower()
        if not token or word not in words:
            return None
        self.at = token.end()
        return word

    def _need(self, *words: str) -> bool:
        if not self._take(*words):
            raise self._expected(repr(words[0]))
        return True

    def _value(self, what: str = "a value") -> str:
        token = _TOKEN.match(self.text, self.at)
        if not token or token["sign"]:
            raise self._expected(
                f"{what} (or a quote is left open)" if not token and self.text[self.at :] else what
            )
        self.at = token.end()
        quoted = token["quoted"]
        return quoted[1:-1].replace(quoted[0] * 2, quoted[0]) if quoted else token["word"]

    def _expected(self, what: str) -> OstendError:
        rest = self.text[self.at :].strip()
        place = f"at {rest[:30]!r}" if rest else "at its end"
        return OstendError(f"The filter cannot be read {place}: expected {what}. An example: {EXAMPLE}")
