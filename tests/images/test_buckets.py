"""Sources on S3, against a real server."""

import socket

import pytest

from ostend import Collection, OstendError
from tests.photos import fill, photo


@pytest.fixture
def collection(tmp_path):
    with Collection.create(tmp_path / "c.ostend", "classic") as made:
        yield made


@pytest.fixture
def store(bucket):
    for seed in range(6):
        bucket.put(f"lab/pics/{seed:03}.jpg", photo(seed))
    return bucket


def url(store, prefix="lab/pics"):
    return f"s3://{store.config['bucket']}/{prefix}"


def test_a_prefix_is_added_and_followed(collection, store):
    odd = "sub/猫 100% a+b#?[1]%20.jpg"
    others = {
        odd: photo(10),
        "film.mp4": b"x" * 99,
        "tiny": b"x",
        "empty.jpg": b"",
        "._a.jpg": b"x",
        ".git/a.jpg": b"x",
    }
    for name, data in others.items():
        store.put(f"lab/pics/{name}", data)
    store.put("lab/pics2/beside.jpg", photo(11))

    report = collection.add(url(store) + "/")
    assert (report.added, report.other_files) == (7, {"video": 1, "no extension": 1})
    assert [(file.key, file.reason) for file in report.skipped] == [("pics/empty.jpg", "empty file")]
    assert collection.original(f"pics/{odd}") == photo(10)

    store.rename("lab/pics/001.jpg", "lab/pics/renamed.jpg")
    store.delete("lab/pics/002.jpg")
    store.put("lab/pics/003.jpg", photo(12))
    report = collection.add()
    assert (report.added, report.recognised, report.removed) == (1, 1, 2)
    assert collection.keys()[1] == "pics/renamed.jpg"


def test_a_whole_bucket_goes_by_its_name(collection, store):
    collection.add(url(store, ""))
    assert collection.keys()[0] == f"{store.config['bucket']}/lab/pics/000.jpg"


def test_a_folder_moves_to_a_bucket(collection, store, tmp_path):
    collection.add(fill(tmp_path / "pics", range(6)))
    collection.move_source("pics", url(store))
    report = collection.add()
    assert (report.added, report.recognised, report.removed) == (0, 6, 0)


def test_a_bucket_out_of_reach_removes_nothing(collection, store, monkeypatch):
    collection.add(url(store))
    with socket.socket() as deaf:  # bound, and not listening
        deaf.bind(("127.0.0.1", 0))
        faults = {
            "AWS_SECRET_ACCESS_KEY": "wrong",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}",
        }
        for name, value in faults.items():
            with monkeypatch.context() as patched:
                patched.setenv(name, value)
                assert ([source.key for source in collection.add().offline], len(collection)) == (["pics"], 6)
                assert collection.large_view("pics/001.jpg") == collection.thumbnail("pics/001.jpg")
    assert collection.add().offline == []


def test_a_missing_bucket_is_refused(collection, store):
    with pytest.raises(OstendError, match="NoSuchBucket"):
        collection.add("s3://no-such-bucket/pics")
    assert collection.sources() == []


def test_arrays_inside_their_source_are_never_scanned(store, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    collection = Collection.create(tmp_path / "c", "classic", arrays_url=url(store, "lab/pics/arrays"))
    collection.add(url(store))
    assert (collection.add().other_files, len(collection)) == ({}, 6)
    assert collection.thumbnail("pics/001.jpg").startswith(b"\xff\xd8")
