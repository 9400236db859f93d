"""Users' own vectors, from .npy, .npz, Zarr and Parquet, a block at a time."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ostend.errors import OstendError, some_of
from ostend.readers.tables import KEY_COLUMNS, TABLE_SUFFIXES, plain_name, read_table
from ostend.readers.text import PARQUET_SUFFIXES, FilePath, Spelling, existing_file, lines_of

BLOCK_ROWS = 1 << 14
BLOCK_VALUES = 1 << 24  # 64 MB of float32, however wide the vectors are
KEY_NAMES = *KEY_COLUMNS, "id"
VECTOR_NAMES = "vector", "embedding", "feature", "x"


@dataclass(frozen=True)
class Supply:
    keys: list[str]
    blocks: Iterable[Any]  # arrays or lists of rows: one row a key, in order


def blocks_of(array: Any) -> Iterator[Any]:
    """Slices of a list, or of a NumPy, Zarr or Dask array, so that no more than one is ever in memory."""
    listed = isinstance(array, list | tuple)
    if not listed and not hasattr(array, "chunks"):
        array = np.asarray(array)
    if not listed and not array.shape:
        raise OstendError("Vectors come as an array with one row of numbers for each key.")
    if listed:
        rows, width = len(array), np.size(array[0]) if array else 1
    elif np.isnan(array.shape).any():
        raise OstendError("This Dask array does not know its size. Call its compute_chunk_sizes() first.")
    else:
        rows, width = array.shape[0], int(np.prod(array.shape[1:]))
    step = _rows_a_block(width)
    return (
        array[at : at + step] if listed else np.asarray(array[at : at + step]) for at in range(0, rows, step)
    )


def read_vectors(
    file: FilePath,
    keys: FilePath | None = None,
    key_column: str | None = None,
    vector_column: str | None = None,
) -> Supply:
    """The columns are those of a Parquet table, or the arrays of an .npz file or a Zarr group."""
    path = Path(file).expanduser()
    if not path.exists():
        raise OstendError(f"There is no file at {path}.")
    suffix = path.suffix.lower()
    is_zarr = any((path / sign).exists() for sign in ("zarr.json", ".zarray", ".zgroup"))
    if not is_zarr and suffix not in (".npy", ".npz", *PARQUET_SUFFIXES) and not path.is_dir():
        raise OstendError(f"Vectors are read from .npy, .npz, Zarr or Parquet, and {path} is none of these.")
    with _reading(path):
        if is_zarr or suffix in (".npy", ".npz"):
            own_keys, blocks = _from_arrays(
                path, is_zarr, None if keys else key_column, vector_column, not keys
            )
        else:
            own_keys, blocks = _from_parquet(path, None if keys else key_column, vector_column, not keys)
    return Supply(_read_keys(existing_file(keys), key_column) if keys else own_keys, _guarded(path, blocks))


def _from_arrays(
    path: Path, is_zarr: bool, key_name: str | None, vector_name: str | None, with_keys: bool
) -> tuple[list[str], Iterator[Any]]:
    if is_zarr:
        import zarr

        opened: Any = zarr.open(path, mode="r")
        members = dict(opened.arrays()) if isinstance(opened, zarr.Group) else None
    else:
        opened = np.load(path, mmap_mode="r")
        members = dict(opened) if isinstance(opened, Mapping) else None
    if members is None:
        if with_keys:
            raise OstendError(
                f"{path} holds no keys. Give a file with one key a line, with --keys (keys= in Python)."
            )
        return [], blocks_of(opened)
    matrices = [name for name, array in members.items() if array.ndim == 2 and array.dtype.kind in "biuf"]
    vectors = members[_choose(path, "vector", vector_name, VECTOR_NAMES, list(members), matrices)]
    if not with_keys:
        return [], blocks_of(vectors)
    texts = [name for name, array in members.items() if array.ndim == 1 and array.dtype.kind in "USTO"]
    named = members[_choose(path, "key", key_name, KEY_NAMES, list(members), texts)]
    return _as_keys(path, np.asarray(named[:]).tolist()), blocks_of(vectors)


def _from_parquet(
    path: Path, key_name: str | None, vector_name: str | None, with_keys: bool
) -> tuple[list[str], Iterator[Any]]:
    import pyarrow as pa
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    table = ds.dataset(path, format="parquet")
    if not table.files:
        raise OstendError(f"{path} holds neither Zarr nor Parquet.")

    def columns(*kinds: Any) -> list[str]:
        return [column.name for column in table.schema if any(kind(column.type) for kind in kinds)]

    def batches(names: list[str], rows: int) -> Iterator[Any]:
        for part in table.files:
            with pq.ParquetFile(part, pre_buffer=False, buffer_size=1 << 20) as opened:
                yield from opened.iter_batches(rows, columns=names)

    keys, key = [], None
    if with_keys:
        texts = columns(pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
        key = _choose(path, "key", key_name, KEY_NAMES, table.schema.names, texts)
        keys = _as_keys(
            path, [value for batch in batches([key], BLOCK_ROWS) for value in batch[0].to_pylist()]
        )
    lists = columns(pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    if lists or vector_name:
        name = _choose(path, "vector", vector_name, VECTOR_NAMES, lists, lists)
        first = next(batches([name], 1), None)
        width = len(first[0][0].as_py() or ()) if first else 1
        return keys, (_list_rows(batch[0]) for batch in batches([name], _rows_a_block(width)))
    spread = _numbered([name for name in columns(pa.types.is_floating, pa.types.is_integer) if name != key])
    if not spread:
        raise OstendError(
            f"{path} has neither a column of lists nor numbered columns such as f0, f1, f2. "
            f"Its columns are {some_of(table.schema.names, 20)}."
        )
    wide = batches(spread, _rows_a_block(len(spread)))
    return keys, (
        np.column_stack([column.to_numpy(zero_copy_only=False) for column in b.columns]) for b in wide
    )


def _list_rows(column: Any) -> Any:
    """A null becomes NaN, and rows of several lengths stay apart, so that each is refused by its key."""
    import pyarrow.compute as pc

    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    values = column.flatten().to_numpy(zero_copy_only=False)
    if len(set(lengths)) == 1:
        return values.reshape(len(lengths), lengths[0])
    return np.split(values, np.cumsum(lengths)[:-1])


def _numbered(names: Sequence[str]) -> list[str]:
    """The most columns that differ only in a closing number, in the order of those numbers."""
    families: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        if (stem := name.rstrip("0123456789")) != name:
            families.setdefault(stem, []).append((int(name[len(stem) :]), name))
    largest = max(families.values(), key=len) if families else []
    return [name for _, name in sorted(largest)]


def _choose(
    path: Path,
    role: str,
    asked: str | None,
    usual: Sequence[str],
    names: Sequence[str],
    fitting: Sequence[str],
) -> str:
    """The column that was asked for, or that has a usual name, or the only one of a fitting type."""
    own = {plain_name(name): name for name in names}
    wanted = [plain_name(asked)] if asked else [name + ending for name in usual for ending in ("", "s")]
    if found := [own[name] for name in wanted if name in own]:
        return found[0]
    if len(fitting) == 1 and not asked:
        return fitting[0]
    raise OstendError(
        f"{path} has no {role} column {asked or usual[0]!r}; it has {some_of(names, 20) or 'none'}. "
        f"Name one with --{role}-column ({role}_column= in Python)."
    )


def _read_keys(file: Path, column: str | None) -> list[str]:
    suffix = file.suffix.lower()
    if suffix == ".npy":
        with _reading(file):
            return _as_keys(file, np.load(file).ravel().tolist())
    if column or suffix in TABLE_SUFFIXES:
        names = [column] if column else KEY_NAMES
        table = read_table(file, names, Spelling().encoding)
        return table.columns[table.require(names, "Name the one with the keys with --key-column.")]
    return [key for line in lines_of(file, Spelling().encoding) if (key := line.strip())]


def _as_keys(path: Path, values: Sequence[object]) -> list[str]:
    for row, value in enumerate(values, 1):
        if not isinstance(value, str | bytes | int):
            raise OstendError(f"Keys are text or whole numbers, and row {row:,} of {path} has {value!r}.")
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _rows_a_block(width: int) -> int:
    return max(1, min(BLOCK_ROWS, BLOCK_VALUES // max(width, 1)))


def _guarded(path: Path, blocks: Iterator[Any]) -> Iterator[Any]:
    with _reading(path):
        yield from blocks


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        # NumPy's advice, to allow pickles, would run whatever the file says.
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it is not a plain array of numbers or of text (dtype=str)" if pickled else error
        raise OstendError(f"{path} cannot be read: {cause}") from error
