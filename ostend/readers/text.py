"""Opening a text file, and the settings that say how it was written."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import OstendError

LINE_LIMIT = 256 * 2**20  # characters; the log holds a table of labels as one line
PARQUET_SUFFIXES = ".parquet", ".pq", ".parq"
FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always tell about itself."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OstendError(f"decimal is '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise OstendError(f"dates is 'dmy' or 'mdy', not {self.dates!r}.")


def existing_file(path: FilePath) -> Path:
    file = Path(path).expanduser()
    # Dask and Spark write a Parquet table as a folder.
    if not file.exists() or (file.is_dir() and file.suffix.lower() not in PARQUET_SUFFIXES):
        raise OstendError(f"There is no file at {file}.")
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise OstendError(f"{file} is a spreadsheet's own format. Save it as CSV (UTF-8).")
    return file


def lines_of(file: Path, encoding: str) -> Iterator[str]:
    """With their line ends, as `csv` wants them."""
    remedy = "Save it as UTF-8, or name its encoding with --encoding (encoding=), such as cp1252 or utf-16."
    try:
        with file.open(encoding=encoding, newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(LINE_LIMIT), ""), 1):
                if len(line) == LINE_LIMIT:
                    raise OstendError(f"{file} has a line of over {LINE_LIMIT:,} characters, the limit.")
                if "\0" in line:
                    raise OstendError(
                        f"{file} has a NUL byte in line {number}, so it is not plain text. {remedy}"
                    )
                yield line
    except UnicodeError as error:
        raise OstendError(f"{file} is not {encoding.removesuffix('-sig')} text. {remedy}") from error
    except LookupError as error:
        raise OstendError(f"There is no text encoding called {encoding!r}.") from error
