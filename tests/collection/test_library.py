"""Supplied vectors, and the files that they are joined to."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import zarr

from ostend import Collection, OstendError
from ostend.readers import vectors as reader
from tests.photos import fill, photo, put

KEYS = [f"pics/{seed:03}.jpg" for seed in range(10)]
ROWS = np.random.default_rng(0).random((10, 3), np.float32)


@pytest.fixture
def collection(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_ROWS", 4)
    with Collection.create(tmp_path / "c.ostend", "vectors") as made:
        yield made


@pytest.mark.parametrize(
    "form", [np.float64, np.ndarray.tolist, list, zarr.array, lambda x: da.from_array(x, 3)]
)
def test_vectors_come_back_as_given(collection, form):
    assert collection.add_vectors(KEYS, form(ROWS)) == len(collection) == 10
    assert collection.keys() == KEYS
    np.testing.assert_array_equal(collection.vectors(), ROWS)
    np.testing.assert_array_equal(collection.vectors([KEYS[7], KEYS[0], KEYS[7]]), ROWS[[7, 0, 7]])


def with_last(row):
    return [*ROWS[:-1].tolist(), row]


@pytest.mark.parametrize(
    ("keys", "rows", "cause"),
    [
        (KEYS, np.array(with_last([1, np.nan, 1])), "009.jpg' holds NaN"),
        (KEYS, with_last([1, 1e39, 1]), "009.jpg' holds NaN, infinity"),
        (KEYS, with_last([1, 2]), "009.jpg' has width 2"),
        (KEYS, ROWS[:, :2], "000.jpg' has width 2"),
        (KEYS, with_last(["a", "b", "c"]), "real numbers"),
        (KEYS, ROWS[:, 0], "real numbers"),
        ([*KEYS[:-1], KEYS[2]], ROWS, "002.jpg' is repeated"),
        ([*KEYS[:-1], "old"], ROWS, "'old' already has another vector"),
        ([*KEYS[:-1], ""], ROWS, "A key is"),
        ([*KEYS[:-1], "\ud800"], ROWS, "A key is"),
        (KEYS[:-1], ROWS, "9 keys and 10 vectors"),
        (KEYS, ROWS[:-1], "10 keys and 9 vectors"),
        (KEYS, None, "one row of numbers"),
    ],
)
def test_a_fault_is_named_and_nothing_is_added(collection, keys, rows, cause):
    collection.add_vectors("old", [[1, 2, 3]])
    with pytest.raises(OstendError, match=cause):
        collection.add_vectors(keys, rows)
    assert (collection.keys(), collection.vectors().tolist()) == (["old"], [[1, 2, 3]])


def test_a_key_comes_again(collection):
    collection.add_vectors(KEYS[:6], ROWS[:6])
    assert collection.add_vectors(KEYS, ROWS) == 4
    assert collection.search(vector=ROWS[3], k=1)[0].key == KEYS[3]
    assert collection.add_vectors(KEYS, ROWS[::-1], replace=True) == 0
    assert collection.search(vector=ROWS[3], k=1)[0].key == KEYS[6]


def test_removal_is_whole_and_can_be_undone(collection):
    collection.add_vectors(KEYS, ROWS)
    with pytest.raises(OstendError, match="'nope'"):
        collection.remove([KEYS[0], "nope"])
    assert (collection.remove(KEYS[1:3]), collection.remove(KEYS[1]), len(collection)) == (2, 0, 8)
    assert (collection.restore(KEYS[1]), collection.add_vectors(KEYS[2], ROWS[:1])) == (1, 1)
    assert collection.keys() == KEYS


def test_an_encoder_takes_no_other_vectors(tmp_path):
    with pytest.raises(OstendError, match="never mix"):
        Collection.create(tmp_path / "c", "classic").add_vectors(["a"], np.ones((1, 22)))


def test_memory_is_bounded_by_the_block(collection, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_ROWS", 100)
    array = zarr.create_array(
        tmp_path / "big.zarr", shape=(2000, 8192), chunks=(100, 8192), dtype="f4", fill_value=1
    )
    tracemalloc.start()
    collection.add_vectors(map(str, range(2000)), array)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 3


@pytest.mark.parametrize("files_first", [False, True])
def test_files_are_joined_by_key_in_either_order(collection, tmp_path, files_first):
    folder = fill(tmp_path / "pics", [0, 1, 2, 50])
    put(folder / "003.jpg", photo(2))  # the same bytes, but a vector of its own
    steps = [lambda: collection.add_vectors(KEYS, ROWS), lambda: collection.add(folder)]
    for step in steps[:: -1 if files_first else 1]:
        step()
    assert collection.add().without_vector == ["pics/050.jpg"]
    assert collection.keys() == KEYS
    assert [collection.thumbnail(key) is not None for key in KEYS] == [True] * 4 + [False] * 6
    assert collection.original(KEYS[1]) == photo(1)
    np.testing.assert_array_equal(collection.vectors(), ROWS)


def test_a_supplied_vector_follows_its_file(collection, tmp_path):
    collection.add_vectors(KEYS, ROWS)
    collection.add(folder := fill(tmp_path / "pics", range(10)))
    (folder / "000.jpg").rename(folder / "moved.jpg")
    (folder / "001.jpg").unlink()
    put(folder / "002.jpg", photo(99))
    put(folder / "003.jpg", b"rubbish")
    collection.add()
    assert collection.keys() == ["pics/moved.jpg", *KEYS[2:]]
    assert collection.original(KEYS[2]) == photo(99)
    collection.add(fill(folder, [1]))
    np.testing.assert_array_equal(collection.vectors(), ROWS)


def test_the_same_vectors_again_make_no_twin_of_a_moved_file(collection, tmp_path):
    collection.add_vectors(KEYS, ROWS)
    collection.add(folder := fill(tmp_path / "pics", range(10)))
    (folder / "000.jpg").rename(folder / "moved.jpg")
    collection.add()
    assert collection.add_vectors(KEYS, ROWS) == 0
    assert collection.keys() == ["pics/moved.jpg", *KEYS[1:]]


def test_keys_without_an_order_are_refused(collection):
    with pytest.raises(OstendError, match="no order"):
        collection.add_vectors(set(KEYS), ROWS)
