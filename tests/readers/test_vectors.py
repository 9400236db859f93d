"""Every way to save the same vectors gives the same collection."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

from ostend import Collection, OstendError

KEYS = ["a,b.jpg", "猫.jpg", "007"]
ROWS = np.arange(36, dtype=np.float32).reshape(3, 12)


@pytest.fixture
def collection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("v.npy", ROWS)
    with Collection.create("c.ostend", "vectors") as made:
        yield made


def parquet(name="v.parquet", **columns):
    pq.write_table(pa.table(columns), name, row_group_size=2)
    return name


def text(name, content):
    Path(name).write_bytes(content.encode())
    return name


def zarr_group(version):
    group = zarr.open_group("v.zarr", zarr_format=version)
    group.create_array("embeddings", data=ROWS, chunks=(2, 12))
    group.create_array("keys", shape=(3,), dtype=str)[:] = KEYS
    return ["v.zarr"]


def parquet_folder():
    Path("parts").mkdir()
    parquet("parts/0.parquet", key=KEYS[:1], v=list(ROWS[:1]))
    parquet("parts/1.parquet", key=KEYS[1:], v=list(ROWS[1:]))
    text("parts/_SUCCESS", "")
    return ["parts"]


FORMS = {
    "lines": lambda: ["v.npy", text("k.txt", "\n".join(KEYS))],
    "windows lines": lambda: ["v.npy", text("k.txt", "\ufeff" + "\r\n".join(KEYS) + "\r\n\r\n")],
    "table of keys": lambda: ["v.npy", text("k.csv", "n;File Name\n" + "".join(f"1;{k}\n" for k in KEYS))],
    "array of keys": lambda: np.save("k.npy", KEYS) or ["v.npy", "k.npy"],
    "npz": lambda: np.savez("v.npz", X=ROWS, names=KEYS, y=[1, 2, 3]) or ["v.npz"],
    "zarr array": lambda: zarr.save_array("v", ROWS) or ["v", text("k.txt", "\n".join(KEYS))],
    "zarr 2 group": lambda: zarr_group(2),
    "zarr 3 group": lambda: zarr_group(3),
    "lists": lambda: [parquet(Label=["x"] * 3, Path=KEYS, Embedding=ROWS.tolist(), tags=[[1]] * 3)],
    "fixed lists": lambda: [parquet(name_=KEYS, v=pa.FixedSizeListArray.from_arrays(ROWS.ravel(), 12))],
    "columns": lambda: [
        parquet(id=KEYS, year=[1, 2, 3], **{f"f{n}": ROWS[:, n] for n in sorted(range(12), key=str)})
    ],
    "parts": parquet_folder,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(collection, form):
    assert collection.import_vectors(*FORMS[form]()) == 3
    assert collection.keys() == KEYS
    np.testing.assert_array_equal(collection.vectors(), ROWS)


FAULTS = {
    "holds no keys": lambda: ["v.npy"],
    "2 keys and 3 vectors": lambda: ["v.npy", text("k.txt", "a\nb")],
    "not a plain array": lambda: np.save("k.npy", np.array(KEYS, object)) or ["v.npy", "k.npy"],
    "no file": lambda: ["nowhere.npy"],
    "none of these": lambda: [text("v.csv", "a,1")],
    "v.parquet cannot be read": lambda: [text("v.parquet", "PAR1")],
    "v.npy cannot be read": lambda: [text("v.npy", "")],
    "'007' has width 0": lambda: [parquet(key=KEYS, v=[[1.0], [2.0], None])],
    "'007' has width 2": lambda: [parquet(key=KEYS, v=[[1.0], [2.0], [3.0, 4.0]])],
    "'007' holds NaN": lambda: [parquet(key=KEYS, v=[[1.0], [2.0], [None]])],
    "row 2 of v.parquet": lambda: [parquet(key=["a", None], v=[[1.0], [2.0]])],
    "--vector-column": lambda: [parquet(key=["a"], clip=[[1.0]], dino=[[2.0]])],
    "--key-column": lambda: [parquet(one=["a"], other=["b"], v=[[2.0]])],
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named(collection, cause):
    with pytest.raises(OstendError, match=cause):
        collection.import_vectors(*FAULTS[cause]())
    assert len(collection) == 0


def test_columns_can_be_named(collection):
    collection.import_vectors(
        parquet(key=["a"], n=[7], clip=[[1.0]], dino=[[2.0]]), key_column="n", vector_column="dino"
    )
    assert collection.vectors("7").tolist() == [[2.0]]
