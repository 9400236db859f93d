"""Adding folders: what is taken, what is passed over, and what a killed run leaves."""

import errno
import hashlib
import os
import signal
import subprocess
import sys
from datetime import datetime
from io import BytesIO

import dask
import numpy as np
import pytest
from PIL import Image

from ostend import Collection, OstendError
from ostend.flows.ingest import ingest
from ostend.flows.runner import Runner
from ostend.images.folders import Folder
from ostend.tasks import extract
from tests.photos import fill, photo, put, vector_of
from tests.shared_data import shared


@pytest.fixture
def collection(tmp_path):
    with Collection.create(tmp_path / "c.ostend", "classic") as made:
        yield made


def assert_rows_match_files(collection, parent):
    keys = collection.keys()
    expected = [vector_of((parent / key).read_bytes()) for key in keys]
    np.testing.assert_allclose(collection.vectors(), expected, rtol=1e-5)


def test_bad_files_are_listed_and_shift_no_row(collection, tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "FILE_LIMIT", 50_000)
    folder = fill(tmp_path / "pics", range(0, 80, 2))
    put(folder / "001.jpg", b"")
    put(folder / "033.jpg", photo(1, size=(400, 400))[:2000])
    put(folder / "035.png", b"<html>not found</html>")
    put(folder / "037.bmp", photo(1, "BMP", (400, 400)))

    report = collection.add(folder)

    assert report.added == len(collection) == 40
    reasons = {file.key: file.reason for file in report.skipped}
    causes = {"001.jpg": "empty", "033.jpg": "cut off", "035.png": "not an image", "037.bmp": "50,000"}
    assert list(reasons) == [f"pics/{name}" for name in causes]
    assert all(cause in reasons[f"pics/{name}"] for name, cause in causes.items())
    assert collection.keys() == sorted(collection.keys())
    assert_rows_match_files(collection, tmp_path)
    assert collection.add(folder).skipped == report.skipped == collection.skipped()

    put(folder / "001.jpg", photo(1))
    assert (collection.add(folder).added, len(collection.skipped())) == (1, 3)


def test_content_decides_what_is_an_image_and_the_rest_is_counted(collection, tmp_path):
    folder = tmp_path / "pics"
    put(folder / "scan.dat", photo(1, "PNG"))
    put(folder / "bare", photo(2))
    for name in "a.mp4", "b.MOV", "c.CR2", "notes.txt":
        put(folder / name, b"something else")
    for name in "._bare", ".hidden/a.jpg", "@eaDir/a.jpg", "__MACOSX/a.jpg", "Thumbs.db":
        put(folder / name, photo(3))
    os.mkfifo(folder / "pipe.jpg")

    report = collection.add(folder)

    assert collection.keys() == ["pics/bare", "pics/scan.dat"]
    assert (report.other_files, report.skipped) == ({"video": 2, "RAW": 1, ".txt": 1}, [])


def test_any_name_works(collection, tmp_path):
    names = [
        "写真/猫.jpg",
        'it\'s "ok"; 100%.jpg',
        "line\nbreak.jpg",
        "صورة.jpg",
        "back\\xe9.jpg",
        " -x .jpg",
    ]
    for seed, name in enumerate(names):
        put(tmp_path / "Fotos é" / name, photo(seed))
    collection.add(tmp_path / "Fotos é")
    for seed, name in enumerate(names):
        assert collection.original(f"Fotos é/{name}") == photo(seed)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems take only UTF-8")
def test_a_name_that_is_not_utf8_works(collection, tmp_path):
    folder = put(tmp_path / os.fsdecode(b"\xe9t\xe9") / os.fsdecode(b"caf\xe9.jpg"), photo(1)).parent
    assert (collection.add(folder).added, collection.add().removed) == (1, 0)
    assert collection.original(r"\xe9t\xe9/caf\xe9.jpg") == photo(1)


def test_links_are_followed_once_and_loops_never(collection, tmp_path):
    folder = fill(tmp_path / "pics/real", [1]).parent
    fill(tmp_path / "elsewhere", [2])
    fill(tmp_path / "private", [3])
    links = {
        "a": "real",
        "real/up": "..",
        "above": "..",
        "self": "self",
        "out": "../elsewhere",
        "gone.jpg": "no",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(folder)

    report = collection.add(folder)

    assert (collection.keys(), report.recognised) == (["pics/out/002.jpg", "pics/real/001.jpg"], 0)
    assert [link.key for link in report.unreadable_folders] == ["pics/gone.jpg"]


def test_a_collection_inside_its_source_is_never_scanned(tmp_path):
    collection = Collection.create(fill(tmp_path / "pics", range(3)) / "c.ostend", "classic")
    collection.add(tmp_path / "pics")
    report = collection.add()
    assert (len(collection), report.other_files, report.skipped) == (3, {}, [])
    with pytest.raises(OstendError, match="part of a collection"):
        collection.add(collection.path / "arrays")


def test_source_names(collection, tmp_path):
    first, second = fill(tmp_path / "a/pics", [1]), fill(tmp_path / "b/pics", [2])
    collection.add(first)
    with pytest.raises(OstendError, match="--name"):
        collection.add(second)
    with pytest.raises(OstendError, match="no '/'"):
        collection.add(second, name="x/y")
    collection.add(second, name="pics2")
    with pytest.raises(OstendError, match="already the source 'pics2'"):
        collection.add(second, name="other")
    assert collection.add(f"{second}/../pics/").added == collection.add(first).removed == 0
    assert collection.keys() == ["pics/001.jpg", "pics2/002.jpg"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [("nowhere", "No such file"), ("pics/001.jpg", "is a file"), ("ftp://a/b", "neither"), ("", "neither")],
)
def test_what_is_no_source_is_refused(collection, tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(fill(tmp_path / "pics", [1]).parent)
    with pytest.raises(OstendError, match=cause):
        collection.add(source)
    assert collection.sources() == []


def test_a_second_run_opens_only_what_is_new(collection, tmp_path, monkeypatch):
    folder = fill(tmp_path / "pics", range(5))
    put(folder / "bad.jpg", b"x")
    put(folder / "film.mp4", b"x")
    collection.add(folder)
    generation = collection.store.state().generation
    opened, read = set(), Folder.read
    monkeypatch.setattr(
        Folder, "read", lambda self, name, *length: opened.add(name) or read(self, name, *length)
    )

    assert (collection.add().added, opened, collection.store.state().generation) == (0, set(), generation)
    fill(folder, [9])
    assert (collection.add().added, opened) == (1, {"009.jpg"})


def test_a_file_that_cannot_be_opened_stays_and_is_tried_again(collection, tmp_path, monkeypatch):
    folder = fill(tmp_path / "pics", [1])
    collection.add(folder)
    fill(folder, [1, 2])

    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patched:
        patched.setattr(Folder, "read", refuse)
        assert [file.reason for file in collection.add().skipped] == ["cannot be read: Permission denied"] * 2
    assert collection.keys() == ["pics/001.jpg"]
    report = collection.add()
    assert (report.added, report.skipped, len(collection)) == (1, [], 2)


def test_pictures_and_facts_are_read_back(collection, tmp_path):
    data = photo(1, size=(600, 300), Orientation=6, DateTime="2021:03:04 05:06:07")
    file = put(tmp_path / "pics/a.jpg", data)
    collection.add(fill(file.parent, range(30)))

    facts = collection.file_facts("pics/a.jpg")
    assert (facts.hash, facts.size, facts.width, facts.height) == (
        hashlib.sha256(data).hexdigest(),
        len(data),
        300,
        600,
    )
    assert facts.taken == datetime(2021, 3, 4, 5, 6, 7)
    assert Image.open(BytesIO(collection.thumbnail("pics/a.jpg"))).size == (128, 256)
    assert Image.open(BytesIO(collection.large_view("pics/a.jpg"))).size == (300, 600)
    for seed in range(30):
        small, whole = (
            Image.open(BytesIO(d)) for d in (collection.thumbnail(f"pics/{seed:03}.jpg"), photo(seed))
        )
        assert np.abs(np.asarray(small, float) - np.asarray(whole)).mean() < 8
    assert len(list((collection.path / "arrays/thumbnails").iterdir())) == 1

    put(file, photo(99))
    with pytest.raises(OstendError, match="has changed"):
        collection.original("pics/a.jpg")
    assert collection.large_view("pics/a.jpg") == collection.thumbnail("pics/a.jpg")


def test_every_ordinary_format_is_added(collection):
    folder = shared("formats")
    report = collection.add(folder)
    assert report.skipped == []
    assert report.added + report.recognised == 271


def test_images_are_searchable_while_the_run_goes_on(collection, tmp_path):
    seen = []

    def watch(event):
        if event.stage == "Encoding" and event.done:
            with Collection.open(collection.path) as reader:
                seen.append((event.done, event.total, len(reader.search(key="pics/000.jpg", k=500)) + 1))

    collection.add(fill(tmp_path / "pics", range(100)), progress=watch)
    assert len(seen) > 1 and seen[-1][0] == 100
    assert all(done == found and total == 100 for done, total, found in seen)


KILLED_RUN = """
import os, signal, sys
from ostend import Collection

def watch(event):
    if event.stage == "Encoding" and event.done >= 60:
        os.killpg(0, signal.SIGKILL)

Collection.open(sys.argv[1]).add(sys.argv[2], workers=int(sys.argv[3]), progress=watch)
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_a_killed_run_resumes(collection, tmp_path, workers):
    folder = fill(tmp_path / "pics", range(200))
    command = [sys.executable, "-c", KILLED_RUN, collection.path, folder, str(workers)]
    assert subprocess.run(command, start_new_session=True).returncode == -signal.SIGKILL
    kept = len(collection)
    assert 60 <= kept < 200

    assert collection.add().added == 200 - kept
    assert collection.keys() == [f"pics/{seed:03}.jpg" for seed in range(200)]
    assert_rows_match_files(collection, tmp_path)


def test_worker_processes_do_the_extracting(collection, tmp_path, monkeypatch):
    folder = fill(tmp_path / "pics", range(70))
    put(folder / "bad.jpg", b"")
    with monkeypatch.context() as patched, Runner(workers=1) as runner:
        patched.setattr(Folder, "read", None)  # in this process only
        report = ingest(collection.store, runner, folder)
    assert (report.added, len(report.skipped)) == (70, 1)
    assert_rows_match_files(collection, tmp_path)


DEADLY_FILE = """
import os
from ostend.images.folders import Folder

def read_or_die(self, name, *length, read=Folder.read):
    return os._exit(1) if name == "002.jpg" else read(self, name, *length)

Folder.read = read_or_die
"""


def test_a_file_that_kills_its_worker_is_skipped(collection, tmp_path):
    with dask.config.set(
        {"distributed.worker.preload": [DEADLY_FILE], "distributed.scheduler.allowed-failures": 0}
    ):
        report = collection.add(fill(tmp_path / "pics", range(5)), workers=1)
    assert (report.added, [file.key for file in report.skipped]) == (4, ["pics/002.jpg"])
    assert_rows_match_files(collection, tmp_path)
