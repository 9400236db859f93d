import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ostend import Collection, OstendError
from ostend.storage.groups import named_groups
from ostend.storage.leases import standing_tokens
from ostend.storage.upkeep.cleanup import delete_unused_arrays
from ostend.tasks.pools import InProcess
from tests import crashes
from tests.clusters import blobs, collection_of, mark_pictures, teach, write_pictures
from tests.shared_data import skip_outside_ci


def outcome(collection):
    keys = collection.keys()
    marks = [(e.user, e.query, e.positive, e.negative) for e in collection.experiences()]
    return keys, collection.vectors().tolist(), marks, [hit.key for hit in collection.search(keys[0])]


def assert_tidy(collection):
    delete_unused_arrays(collection.store)
    with collection.store.catalog.read() as connection:
        assert not standing_tokens(connection)
        named = {group.ref.path for group in named_groups(connection)}
    assert {path for path, _ in collection.store.arrays.groups()} == named
    assert collection.check() == []


@pytest.mark.parametrize("job", [crashes.ingest, crashes.record, crashes.learn, crashes.compact])
def test_sigkill_at_every_point_loses_nothing_and_a_rerun_finishes(tmp_path, job):
    with Collection.create(tmp_path / "start", "classic") as start:
        for count in 6, 12, 18, 24:
            classes = write_pictures(tmp_path / "photos", count)
            start.add(tmp_path / "photos")
        mark_pictures(start, classes)
        before = outcome(start)
    write_pictures(tmp_path / "photos", 30)
    with Collection.open(shutil.copytree(tmp_path / "start", tmp_path / "c")) as unharmed:
        job(unharmed, tmp_path)
        after = outcome(unharmed)

    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["tests.crashes", "ostend.flows.learn", "ostend.flows.ingest", "zarr", "sklearn.cluster", "numba"]
    )
    for point in itertools.count():
        shutil.rmtree(tmp_path / "c")
        shutil.copytree(tmp_path / "start", tmp_path / "c")
        for note in tmp_path.glob("acknowledged *"):
            note.unlink()
        child = processes.Process(target=crashes.die_at, args=(point, job, tmp_path))
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        with Collection.open(tmp_path / "c") as collection:
            _, _, marks, page = outcome(collection)
            assert len(marks) >= len(before[2]) + len(list(tmp_path.glob("acknowledged *")))
            assert marks == after[2][: len(marks)]
            assert page in (before[3], after[3])
            job(collection, tmp_path)
            assert outcome(collection) == after
            assert_tidy(collection)
    assert point >= 6


def test_tasks_that_run_twice_with_clean_up_between_them_do_no_harm(tmp_path, monkeypatch):
    classes = write_pictures(tmp_path / "photos")

    def run(name):
        collection = Collection.create(tmp_path / name, "classic")
        collection.add(tmp_path / "photos")
        mark_pictures(collection, classes)
        collection.learn("ssem", 3, partition_rows=12)
        return collection

    def twice(pool, step, items, *shared):
        for item in items:
            first = step(item, *shared)
            if step.__module__.endswith("extract"):
                delete_unused_arrays(Collection.open(tmp_path / "twice").store)
            step(item, *shared)
            yield first

    expected = outcome(run("once"))
    monkeypatch.setattr(InProcess, "map", twice)
    collection = run("twice")
    assert outcome(collection) == expected
    assert_tidy(collection)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=6m", "tmpfs", disk]
    if sys.platform != "linux" or os.geteuid() or subprocess.run(mount, check=False).returncode:
        skip_outside_ci("needs root on Linux, to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_clear_errors_and_keeps_every_acknowledged_mark(small_disk):
    vectors, labels = blobs(200)
    collection = collection_of(small_disk / "c", vectors)
    teach(collection, labels, 10)
    page = collection.search("0")
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(7 << 20))
    acknowledged = [experience.id for experience in collection.experiences()]
    with pytest.raises(OstendError, match="full"):
        for _ in range(1000):
            acknowledged.append(collection.record("ana", "0", ["4", "8"]))
    for job in lambda: collection.learn("ssem", 4), lambda: collection.add_vectors(["new"], vectors[:1]):
        with pytest.raises(OstendError, match=r"full|No space"):
            job()
    assert collection.search("0") == page
    (small_disk / "filler").unlink()
    assert [experience.id for experience in Collection.open(small_disk / "c").experiences()] == acknowledged
    assert collection.learn("ssem", 4).live_version == 1
    assert_tidy(collection)


def test_a_reader_is_not_disturbed_by_learning_and_compaction(tmp_path):
    vectors, labels = blobs(120)
    writer = collection_of(tmp_path / "c", vectors[:80])
    teach(writer, labels[:80], 30)

    def work():
        for step, start in enumerate(range(80, 120, 5)):
            writer.add_vectors(map(str, range(start, start + 5)), vectors[start : start + 5])
            writer.learn("ssem", 4, seed=step)
            writer.maintain()

    reader = Collection.open(tmp_path / "c")
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        while not working.done():
            assert np.all(labels[[int(hit.key) for hit in reader.search("0", 10)]] == 0)
        working.result()
    assert reader.search("0").version == 8
