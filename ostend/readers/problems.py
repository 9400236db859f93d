"""What is wrong in a file, line by line."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import OstendError


@dataclass(frozen=True, order=True)
class BadLine:
    line: int  # from 1; in Parquet, the row
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


class BadFile(OstendError):
    """Lists every bad line, so that one round of corrections is enough."""

    def __init__(self, path: Path, lines: Iterable[BadLine], remedy: str = "") -> None:
        self.path, self.lines, self.remedy = path, sorted(lines), remedy
        super().__init__(path, self.lines, remedy)

    def __str__(self) -> str:
        listed = "".join(f"\n  {line}" for line in self.lines)
        return f"Nothing was imported from {self.path}:{listed}\n{self.remedy}".rstrip()


def quoted(value: object) -> str:
    """For a message: a cell can be as long as a file."""
    text = repr(value)
    return text if len(text) <= 300 else f"{text[:300]}..."
