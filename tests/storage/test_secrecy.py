import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

from ostend import Collection
from tests.clusters import collection_of
from tests.stored import make


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def modes(folder):
    return {file.name: stat.S_IMODE(file.stat().st_mode) for file in folder.rglob("*.sqlite*")}


@pytest.mark.parametrize(("mask", "mode"), [(0o022, 0o600), (0o027, 0o600), (0o002, 0o660), (0, 0o660)])
def test_only_those_who_may_write_to_the_folder_read_the_catalog(tmp_path, umask, mask, mode):
    umask(mask)
    collection = collection_of(tmp_path / "c", np.eye(3))
    restored = Collection.from_backup(collection.backup().file, tmp_path / "restored")
    assert {"catalog.sqlite", "catalog.sqlite-wal"} < set(modes(collection.path))
    assert set(modes(tmp_path).values()) == {mode}
    assert len(restored) == 3


@pytest.mark.parametrize(("folder", "mode"), [(0o755, 0o600), (0o2775, 0o660), (0o2755, 0o640)])
def test_an_older_collection_is_closed_when_it_is_opened(tmp_path, folder, mode):
    shutil.unpack_archive(Path(make.__file__).with_name("format-1.zip"), tmp_path / "c")
    (tmp_path / "c").chmod(folder)
    (tmp_path / "c" / "catalog.sqlite").chmod(folder & 0o666)
    with Collection.open(tmp_path / "c"):
        assert len(modes(tmp_path)) == 4  # with the write-ahead log, its index and the copy before migration
        assert set(modes(tmp_path).values()) == {mode}


def test_a_lab_can_share_a_collection_later(tmp_path, umask):
    lab = next(iter(set(os.getgroups()) - {os.getegid()}), 4321 if os.geteuid() == 0 else os.getegid())
    collection_of(tmp_path / "c", np.eye(3)).close()
    for entry in tmp_path / "c", *(tmp_path / "c").rglob("*"):  # chgrp -R lab, chmod -R g+w
        os.chown(entry, -1, lab)
        entry.chmod(entry.stat().st_mode | stat.S_IWGRP)
    with Collection.open(tmp_path / "c") as collection:
        collection.backup()
        assert set(modes(tmp_path).values()) == {0o660}
        assert {file.stat().st_gid for file in tmp_path.rglob("*.sqlite*")} == {lab}
