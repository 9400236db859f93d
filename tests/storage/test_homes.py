"""Copies of a collection's folder that share its arrays or its backup folder."""

import shutil
import time

import numpy as np
import pytest

from ostend import Collection, OstendError
from ostend.flows.backup import needs_backup
from ostend.settings import SETTINGS_FILE
from ostend.storage.homes import GRACE_S
from ostend.storage.leases import hold
from ostend.storage.library.segments import write_segment
from ostend.storage.upkeep.backups import SNAPSHOTS
from tests.clusters import blobs, collection_of

VECTORS, _ = blobs(60, 3, 4)


@pytest.fixture(params=["folder", "s3"])
def original(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("ostend.storage.models.versions.KEPT_VERSIONS", 1)
    url = str(tmp_path / "shared")
    if request.param == "s3":
        url = f"s3://{request.getfixturevalue('bucket').config['bucket']}/arrays"
    made = collection_of(tmp_path / "a", VECTORS, arrays_url=url)
    made.learn("ssem", 2)
    return made


@pytest.fixture
def a_week_passes(monkeypatch):
    def passes():
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + GRACE_S + 1)

    return passes


def work_on(collection, name, components):
    """Compacts every segment, retires the live model, and cleans up."""
    for number in range(4):
        collection.add_vectors([f"{name} {number}"], VECTORS[number : number + 1] + 1)
    collection.learn("ssem", components)
    assert collection.maintain().compacted
    collection.maintain()


def copy_of(collection):
    return shutil.copytree(collection.path, collection.path.with_name("b"))


def test_two_copies_in_use_both_stay_whole(original, a_week_passes):
    copy = Collection.open(copy_of(original))
    for round_ in range(2):
        work_on(original, f"a{round_}", 3 + round_)
        a_week_passes()
        assert original.maintain().deleted or not round_
        assert copy.check() == []
    work_on(copy, "b", 5)
    a_week_passes()
    copy.maintain()
    assert original.check() == copy.check() == []
    assert (len(original), len(copy)) == (68, 64)


def test_a_copy_that_lies_unopened_keeps_its_live_model_for_a_week(original):
    page, path = original.search("0"), copy_of(original)
    work_on(original, "a", 3)
    copy = Collection.open(path)
    assert copy.check() == []
    assert copy.search("0") == page


def test_and_what_cannot_be_learned_again_for_good(original, a_week_passes):
    original.tag("paper")
    concepts, path = original.view("paper").labels.concepts.tolist(), copy_of(original)
    original.untag("paper")
    work_on(original, "a", 3)
    a_week_passes()
    assert original.maintain().deleted
    copy = Collection.open(path)
    np.testing.assert_array_equal(copy.vectors(), VECTORS)
    assert copy.view("paper").labels.concepts.tolist() == concepts
    assert copy.repair().left == []


def test_a_copy_made_in_mid_run_leaves_that_runs_arrays_alone(original, a_week_passes):
    with hold(original.store.catalog) as lease:
        path = copy_of(original)
        segment = write_segment(original.store.arrays, lease.token, VECTORS)
    a_week_passes()
    Collection.open(path).maintain()
    assert segment.ref.path in dict(original.store.arrays.groups())


def test_a_renamed_folder_goes_on_cleaning_up_after_itself(original, a_week_passes):
    with hold(original.store.catalog) as lease:
        left_over = write_segment(original.store.arrays, lease.token, VECTORS).ref.path
    first_model = {path for path, _ in original.store.arrays.groups() if not path.startswith("segments/")}
    original.close()
    renamed = Collection.open(original.path.rename(original.path.with_name("renamed")))
    work_on(renamed, "a", 3)
    assert left_over not in dict(renamed.store.arrays.groups())
    a_week_passes()
    renamed.maintain()
    assert first_model.isdisjoint(dict(renamed.store.arrays.groups()))
    assert renamed.check() == []


@pytest.fixture
def backed_up(tmp_path):
    made = collection_of(tmp_path / "a", VECTORS)
    (made.path / SETTINGS_FILE).write_text(f'backup_folder = "{tmp_path / "safe"}"\nbackups_kept = 2')
    made.backup()
    return made


def test_copies_push_out_only_their_own_backups(backed_up, tmp_path):
    copy = Collection.open(copy_of(backed_up))
    backed_up.add_vectors(["only in a"], VECTORS[:1])
    backed_up.record("ana", "0", ["1"])
    anas = backed_up.backup().file
    copy.add_vectors(["only in b"], VECTORS[:1])
    copy.record("ben", "0", ["2"])
    assert needs_backup(copy.store)  # though it is as far along as the other
    bens = [copy.backup().file for _ in range(4)]
    assert [file.exists() for file in bens] == [False, False, True, True]
    assert not needs_backup(backed_up.store)
    for file, user in (anas, "ana"), (bens[-1], "ben"):
        restored = Collection.from_backup(file, tmp_path / user)
        assert [experience.user for experience in restored.experiences()] == [user]
        assert restored.check() == []
    with pytest.raises(OstendError, match=f"several copies.*{bens[-1].name}.*{anas.name}"):
        Collection.from_backup(tmp_path / "safe", tmp_path / "which")


@pytest.mark.parametrize(("to_another_disk", "snapshots"), [(False, 2), (True, 3)])
def test_a_moved_folder_goes_on_backing_up(backed_up, tmp_path, to_another_disk, snapshots):
    backed_up.close()
    (shutil.copytree if to_another_disk else shutil.move)(backed_up.path, tmp_path / "moved")
    shutil.rmtree(backed_up.path, ignore_errors=True)
    moved = Collection.open(tmp_path / "moved")
    for _ in range(3):
        moved.record("ana", "0", ["1"])
        written = moved.backup()
        assert written.copied == 0
    assert len(list(written.file.parent.glob(SNAPSHOTS))) == snapshots
    assert len(Collection.from_backup(tmp_path / "safe", tmp_path / "restored").experiences()) == 3
