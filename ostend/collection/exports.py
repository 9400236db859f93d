"""Labels and the whole log, out to files; and a log back in."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from ostend.collection.labelling import LabelColumns, Labelled
from ostend.errors import OstendError
from ostend.readers.problems import BadFile
from ostend.readers.tables import guarded
from ostend.readers.text import FilePath, existing_file
from ostend.storage.bulk import without_gc
from ostend.storage.feedback.log_copies import LogReport, append_copy, write_copy
from ostend.storage.shelves import sync
from ostend.storage.store import next_generation

COLUMNS = "key", "concept", "name", "probability", "origin", "who", "when", "outlier", "model"
BATCH_ROWS = 50_000


class Exports(Labelled):
    def export(self, path: FilePath, version: int | str | None = None) -> int:
        """Writes a row for each image to a .csv, .tsv or .parquet file, and returns their number.

        `version`, a number or a tag, gives the images and decisions of its time.
        """
        with _replacing(path, (".csv", ".tsv", ".parquet")) as draft:
            labelling = self._labelling(version)
            rows = np.arange(len(labelling.ids))
            with self.store.catalog.read() as connection:
                batches = (
                    labelling.labels(connection, rows[at : at + BATCH_ROWS]) for at in rows[::BATCH_ROWS]
                )
                (_write_parquet if draft.suffix == ".parquet" else _write_text)(draft, batches)
        return len(rows)

    @without_gc()
    def export_log(self, path: FilePath) -> int:
        """Writes every entry, withdrawn ones too, with each image's content hash. Returns their number."""
        with (
            _replacing(path, (".jsonl",)) as draft,
            draft.open("wb") as file,
            self.store.catalog.read() as connection,
        ):
            return write_copy(connection, file)

    @without_gc()
    def import_log(self, path: FilePath, *, skip_unknown: bool = False) -> LogReport:
        """Adds what `export_log` wrote, finding images by their content. Each entry counts once, ever."""
        from ostend.readers.log_copy import read_copy

        file = existing_file(path)
        copy = read_copy(file)
        with self.store.catalog.write() as connection:
            report = append_copy(connection, copy)
            if report.skipped and not skip_unknown:
                remedy = "Add the missing images, or take the rest with --skip-unknown (skip_unknown=True)."
                raise BadFile(file, report.skipped, remedy)
            next_generation(connection)
        return report


@contextmanager
def _replacing(path: FilePath, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """A file that takes the place of `path` only once it is whole."""
    target = Path(path).expanduser().resolve()
    if target.suffix.lower() not in suffixes or target.is_dir():
        raise OstendError(f"{target} cannot be written: name a file that ends in {' or '.join(suffixes)}.")
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix.lower()}")
    try:
        yield draft
        sync(draft)
        draft.replace(target)
    except OSError as error:
        raise OstendError(f"{target} cannot be written: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def _write_text(path: Path, batches: Iterable[LabelColumns]) -> None:
    separator = "\t" if path.suffix == ".tsv" else ","
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(separator.join(COLUMNS) + "\r\n")
        for labels in batches:
            cells = (_cells(getattr(labels, column)) for column in COLUMNS)
            file.write("\r\n".join(map(separator.join, zip(*cells, strict=True))) + "\r\n")


def _cells(column: Any) -> Iterator[str]:
    """Each different value is spelled once. `csv` spells each cell, which takes most of an export's time."""
    values = column.astype("M8[s]").tolist() if isinstance(column, np.ndarray) else column
    return map({value: _cell(value) for value in set(values)}.__getitem__, values)


def _cell(value: object) -> str:
    """Text is always quoted, since a spreadsheet in another locale also parts cells at semicolons."""
    if isinstance(value, str):
        return '"' + guarded(value).replace('"', '""') + '"'
    if isinstance(value, datetime):
        return f'"{value.isoformat()}+00:00"'
    return '""' if value is None else repr(value)


def _write_parquet(path: Path, batches: Iterable[LabelColumns]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"concept": pa.int64(), "probability": pa.float64(), "outlier": pa.bool_(), "model": pa.int64()}
    types["when"] = pa.timestamp("us", "UTC")
    schema = pa.schema([(column, types.get(column, pa.string())) for column in COLUMNS])
    with pq.ParquetWriter(path, schema) as writer:
        for labels in batches:
            writer.write_table(pa.table({column: getattr(labels, column) for column in COLUMNS}, schema))
