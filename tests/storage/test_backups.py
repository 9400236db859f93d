"""A backup never pushes out the last sound copy of anything."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from ostend import Collection, OstendError
from ostend.flows.backup import needs_backup
from ostend.settings import SETTINGS_FILE
from ostend.storage.groups import named_groups
from ostend.storage.upkeep.backups import SNAPSHOTS
from tests.clusters import collection_of, write_pictures

VECTORS = np.eye(4, dtype=np.float32)


def destroy(collection, kind):
    with collection.store.catalog.read() as connection:
        for group in named_groups(connection):
            if group.kind == kind:
                collection.store.arrays.delete(group.ref.path)


@pytest.fixture
def collection(tmp_path):
    made = collection_of(tmp_path / "c", VECTORS)
    (made.path / SETTINGS_FILE).write_text("backups_kept = 2")
    return made


def test_failing_backups_spare_the_last_copy_of_supplied_vectors(collection, tmp_path):
    for number in range(3):
        collection.add_vectors([f"more {number}"], VECTORS[:1])
    whole = collection.backup().file
    assert collection.maintain().compacted == 7
    collection.maintain()
    destroy(collection, "vectors")
    for _ in range(3):
        collection.record("ana", "0", ["1"])
        with pytest.raises(OstendError, match="is damaged"):
            collection.backup()
    assert len(list(whole.parent.glob(SNAPSHOTS))) == 2
    np.testing.assert_array_equal(
        Collection.from_backup(whole, tmp_path / "old").vectors(list("0123")), VECTORS
    )
    newest = max(whole.parent.glob(SNAPSHOTS))
    with closing(sqlite3.connect(shutil.copy(newest, tmp_path))) as saved:
        assert saved.execute("SELECT count(*) FROM entries").fetchone() == (3,)


def test_a_damaged_catalog_is_not_backed_up(collection):
    collection.record("ana", "0", ["1"])
    sound = collection.backup().file
    collection.close()
    with closing(sqlite3.connect(collection.path / "catalog.sqlite")) as catalog:
        (page,) = catalog.execute("SELECT rootpage FROM sqlite_master WHERE name = 'keys'").fetchone()
        (size,) = catalog.execute("PRAGMA page_size").fetchone()
    with (collection.path / "catalog.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    for _ in range(3):
        with pytest.raises(OstendError, match=r"catalog\.sqlite.*restore-backup"):
            Collection.open(collection.path).backup()
    assert list(sound.parent.glob(SNAPSHOTS)) == [sound]


def test_what_a_killed_backup_left_does_not_enter_the_next(collection, tmp_path):
    first = collection.backup().file
    with closing(
        sqlite3.connect(shutil.copy(first, tmp_path / "killed.sqlite"), isolation_level=None)
    ) as killed:
        killed.execute("UPDATE collection SET next_concept = 99")
        shutil.copy(tmp_path / "killed.sqlite-wal", first.with_name("unfinished.sqlite-wal"))
    collection.add_vectors(["late"], VECTORS[:1])
    restored = Collection.from_backup(collection.backup().file, tmp_path / "restored")
    assert restored.store.state().generation == collection.store.state().generation


def test_backups_work_again_after_a_repair(tmp_path):
    key, deleted, *_ = write_pictures(tmp_path / "photos", 12)
    collection = Collection.create(tmp_path / "c", "classic")
    collection.add(tmp_path / "photos", workers=0)
    thumbnail = collection.thumbnail(deleted)
    (tmp_path / deleted).rename(tmp_path / "aside")
    collection.add(workers=0)
    destroy(collection, "thumbnails")
    destroy(collection, "vectors")
    assert collection.repair().left == []
    restored = Collection.from_backup(collection.backup().file, tmp_path / "restored")
    assert restored.thumbnail(key) == collection.thumbnail(key)
    (tmp_path / "aside").rename(tmp_path / deleted)
    collection.add(workers=0)
    assert collection.thumbnail(deleted) == thumbnail


def rot(folder):
    for chunk in folder.glob("arrays/segments/*/vectors/c/0/0"):
        chunk.write_bytes(bytes(chunk.stat().st_size))


def test_arrays_that_rot_in_the_backup_are_copied_again(collection, tmp_path):
    first = collection.backup().file
    assert collection.backup().copied == 0
    rot(first.parent)
    assert collection.backup().copied == 1
    np.testing.assert_array_equal(Collection.from_backup(first.parent, tmp_path / "new").vectors(), VECTORS)


def test_rot_on_both_sides_is_reported(collection):
    rot(collection.backup().file.parent)
    rot(collection.path)
    with pytest.raises(OstendError, match="is damaged"):
        collection.backup()


def test_a_large_backup_is_verified_in_turns_and_wholly_each_week(collection, monkeypatch):
    monkeypatch.setattr("ostend.storage.upkeep.backups.VERIFY_EARLY_BYTES", 0)
    for number in range(3):
        collection.add_vectors([f"more {number}"], VECTORS[:1])
    folder = collection.backup().file.parent
    *_, last = sorted(folder.glob("arrays/segments/*/zarr.json"), key=lambda file: file.stat().st_mtime_ns)
    os.utime(last, (0, last.stat().st_mtime + 0.001))
    last.with_name("vectors").joinpath("c/0/0").unlink()
    assert [collection.backup().copied for _ in range(4)] == [0, 0, 0, 1]

    assert not needs_backup(collection.store)
    rot(folder)
    for file in folder.rglob("*"):
        os.utime(file, (0, file.stat().st_mtime - 8 * 86400))
    assert needs_backup(collection.store)
    assert collection.backup().copied == 4


def test_a_catalog_that_cannot_be_opened_names_the_way_back(collection):
    collection.close()
    (collection.path / "catalog.sqlite").write_text("overwritten by mistake")
    with pytest.raises(OstendError, match="restore-backup"):
        Collection.open(collection.path)
