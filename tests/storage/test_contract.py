"""What holds on SQLite and disk holds on PostgreSQL and S3."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster

from ostend import Collection, OstendError
from ostend.arrays import Bundle
from ostend.storage import accounts, catalog, leases
from ostend.storage.arrays import Damaged
from ostend.storage.groups import named_groups
from ostend.storage.shelves import Folder
from ostend.storage.upkeep.cleanup import delete_unused_arrays
from tests.clusters import blobs, collection_of, mark_pictures, rows_of, teach, write_pictures
from tests.servers import free_port

BUNDLE = Bundle(
    {"rows": np.float32([[1, 2], [3, 4]]), "none": np.empty((0, 3)), "a/flag": np.array(True)}, {"n": [1]}
)


def damage(collection, kind, owner=None, delete=False):
    with collection.store.catalog.read() as connection:
        group = next(g for g in named_groups(connection) if g.kind == kind and owner in (None, g.owner))
    arrays = collection.store.arrays
    if delete:
        arrays.delete(group.ref.path)
    else:
        chunks = {
            "/".join([name, "c", *"0" * a.ndim]): b"\1" * a.nbytes
            for name, a in arrays.read(group.ref).arrays.items()
        }
        arrays.shelf.put(group.ref.path, chunks or {"zarr.json": b"{}"})
    return group


@pytest.fixture
def photos(tmp_path, urls):
    classes = write_pictures(tmp_path / "photos")
    collection = Collection.create(tmp_path / "c", "classic", **urls())
    collection.add(tmp_path / "photos")
    mark_pictures(collection, classes)
    collection.learn("ssem", 3)
    return collection, classes


def everything(collection):
    keys = collection.keys()
    return (
        keys,
        collection.vectors().tolist(),
        [collection.thumbnail(key) for key in keys],
        collection.experiences(),
        [(hit.key, hit.concept) for hit in collection.search(keys[0])],
    )


def test_a_group_comes_back_as_written_and_is_plain_zarr(tmp_path, urls, request):
    arrays = Collection.create(tmp_path / "c", "vectors", **urls()).store.arrays
    ref = arrays.write("models", "lease", BUNDLE)
    assert arrays.write("models", "lease", BUNDLE).path != ref.path
    if isinstance(arrays.shelf, Folder):
        theirs = zarr.open_group(arrays.shelf.root / ref.path, mode="r")
    else:
        prefix = arrays.shelf.url.split("/", 3)[3]
        store = zarr.storage.ObjectStore(request.getfixturevalue("bucket"), read_only=True)
        theirs = zarr.open_group(store, path=f"{prefix}/{ref.path}", mode="r")
    assert arrays.read(ref).facts == BUNDLE.facts
    for name, array in BUNDLE.arrays.items():
        np.testing.assert_array_equal(arrays.read(ref).arrays[name], array, strict=True)
        np.testing.assert_array_equal(theirs[name][...], array)
    arrays.delete(ref.path)
    with pytest.raises(Damaged, match="missing"):
        arrays.read(ref, fresh=True)


def test_clean_up_spares_a_writer_until_its_lease_lapses(tmp_path, urls, monkeypatch):
    store = Collection.create(tmp_path / "c", "vectors", **urls()).store
    with leases.hold(store.catalog, "ingest") as lease:
        store.arrays.write("segments", lease.token, BUNDLE)
        assert delete_unused_arrays(store) == 0
        monkeypatch.setattr(leases, "_stands", lambda row: False)
        assert delete_unused_arrays(store) == 1
        with pytest.raises(OstendError, match="lease"), store.catalog.write() as connection:
            lease.confirm(connection)


def test_marks_from_many_threads_are_all_kept(tmp_path, urls):
    collection = collection_of(tmp_path / "c", blobs(50)[0], **urls())
    with ThreadPoolExecutor(8) as threads:
        ids = list(
            threads.map(
                lambda n: collection.record(f"user {n}", "0", [str(n)], token=str(n)), [*range(1, 41)] * 2
            )
        )
    assert ids[:40] == ids[40:]
    assert {e.user: e.positive for e in collection.experiences()} == {
        f"user {n}": [str(n)] for n in range(1, 41)
    }


def test_a_writer_that_hangs_gives_the_others_an_error(tmp_path, urls, monkeypatch):
    monkeypatch.setattr(catalog, "WAIT_FOR_WRITER_S", 1)
    collection = collection_of(tmp_path / "c", np.eye(3), **urls())
    with collection.store.catalog.write():
        for other in collection, Collection.open(collection.path):
            with pytest.raises(catalog.CatalogUnavailable):
                other.record("ana", "0", ["1"])
    assert collection.record("ana", "0", ["1"]) == 1


def test_accounts_work_and_survive_a_backup(tmp_path, urls):
    collection = collection_of(tmp_path / "c", np.eye(3), **urls())
    with collection.store.catalog.write() as connection:
        accounts.add_account(connection, "Ana", accounts.MARKER, "correct horse")
        lasting, expired = (accounts.issue_token(connection, "ana", "test", days) for days in (None, -1))
    restored = Collection.from_backup(collection.backup().file, tmp_path / "restored", **urls())
    with restored.store.catalog.write() as connection:
        ana = accounts.authenticate(connection, "ANA", "correct horse")
        assert ana == accounts.Account("Ana", accounts.MARKER)
        browser = accounts.issue_token(connection, "ana", "browser", 1, browser=True)
        assert [accounts.owner_of(connection, one) for one in (lasting, expired, browser)] == [ana, None, ana]
        accounts.set_password(connection, "ana", "another horse")
        assert accounts.authenticate(connection, "ana", "correct horse") is None
        (token,) = accounts.list_tokens(connection)
        accounts.revoke_token(connection, token.id)
        assert accounts.owner_of(connection, lasting) is None
        accounts.remove_account(connection, "ana")
        assert accounts.list_accounts(connection) == []


def test_two_ingests_at_once_add_each_image_once(tmp_path, urls):
    classes = write_pictures(tmp_path / "photos")
    Collection.create(tmp_path / "c", "classic", **urls())
    with ThreadPoolExecutor(2) as threads:
        reports = list(
            threads.map(lambda _: Collection.open(tmp_path / "c").add(tmp_path / "photos"), range(2))
        )
    assert sorted(report.added for report in reports) == [0, len(classes)]
    assert Collection.open(tmp_path / "c").keys() == sorted(classes)


def test_tables_filters_and_decisions(photos, tmp_path):
    collection, classes = photos
    keys = sorted(classes)
    (tmp_path / "table.csv").write_text(
        "key,depth,site\n" + "".join(f"{k},{n},S{n % 2}\n" for n, k in enumerate(keys))
    )
    collection.import_metadata(tmp_path / "table.csv")
    where = "depth < 12 and site = 'S1' and folder = 'photos/class 0'"
    assert sorted(hit.key for hit in collection.search(keys[0], where=where)) == keys[1:8:2]
    collection.name_concept(collection.search(keys[0])[0].concept, "Red")
    assert sorted(label.key for label in collection.concept_images("Red")) == keys[:8]
    assert collection.export(tmp_path / "labels.csv") == len(keys)
    (tmp_path / keys[1]).unlink()
    collection.add(tmp_path / "photos")
    assert collection.status().library.marks_without_file == len(collection.experiences())


def test_compaction_changes_no_result(tmp_path, urls):
    vectors, _ = blobs(60)
    collection = collection_of(tmp_path / "c", vectors[:10], **urls())
    for start in range(10, 60, 10):
        collection.add_vectors(map(str, range(start, start + 10)), vectors[start : start + 10])
    collection.remove(["3"])
    before = collection.search("0", k=60)
    assert collection.maintain().compacted == 60
    assert collection.maintain().deleted == 6
    assert len(list(collection.store.arrays.groups())) == 1
    reopened = Collection.open(tmp_path / "c")
    assert reopened.search("0", k=60) == before
    reopened.restore(["3"])
    np.testing.assert_array_equal(reopened.vectors(), vectors)


@pytest.mark.parametrize("delete", [False, True])
def test_damage_is_named_and_computed_again(photos, delete):
    collection, classes = photos
    before = everything(collection)
    harmed = {
        damage(collection, kind, delete=delete)
        for kind in ("vectors", "thumbnails", "model version", "candidates")
    }
    found = collection.check()
    assert {one.group for one in found} == harmed
    assert found[0].keys == sorted(classes)
    shutil.rmtree(collection.path.parent / "cache", ignore_errors=True)
    with pytest.raises(OstendError, match="ostend check"):
        Collection.open(collection.path).search(before[0][0])
    assert collection.repair().left == collection.check() == []
    assert everything(Collection.open(collection.path)) == before


def test_supplied_vectors_come_back_from_the_backup_alone(tmp_path, urls):
    vectors, _ = blobs(20)
    collection = collection_of(tmp_path / "c", vectors, **urls())
    collection.backup()
    collection.add_vectors(["late"], vectors[:1])
    damage(collection, "vectors", 1)
    damage(collection, "vectors", 2)
    assert [one.keys for one in collection.repair().left] == [["late"]]
    np.testing.assert_array_equal(collection.vectors(map(str, range(20))), vectors)
    collection.add_vectors(["late"], vectors[:1], replace=True)
    assert collection.check() == []


def test_a_backup_taken_in_use_restores_onto_either_storage(photos, tmp_path, remote):
    collection, classes = photos
    key, other = sorted(classes)[:2]
    collection.tag("paper")
    acknowledged = len(collection.experiences())
    with ThreadPoolExecutor(1) as thread:
        marking = thread.submit(lambda: [collection.record("ana", key, [other]) for _ in range(30)])
        early = collection.backup(tmp_path / "safe")
        marking.result()
    assert collection.backup(tmp_path / "safe").copied == 0
    first = Collection.from_backup(early.file, tmp_path / "early").experiences()
    assert len(first) >= acknowledged
    assert first == collection.experiences()[: len(first)]
    for name, target in ("local", {}), ("remote", remote()):
        restored = Collection.from_backup(tmp_path / "safe", tmp_path / name, **target)
        assert everything(restored) == everything(collection)
        assert restored.check() == []
        assert restored.learn("ssem", 2).new_version == 2
        assert restored.view("paper").version.id == 1
    with pytest.raises(OstendError, match="collection already"):
        Collection.from_backup(tmp_path / "safe", tmp_path / "local")


def test_the_full_loop_on_servers_and_separate_workers_gives_the_embedded_result(tmp_path, remote):
    classes = write_pictures(tmp_path / "photos", 36)

    def loop(name, urls, **cluster):
        collection = Collection.create(tmp_path / name, "classic", **urls)
        collection.add(tmp_path / "photos", **cluster)
        mark_pictures(collection, classes)
        collection.learn(partition_rows=20, **cluster)
        scores = {score.candidate: round(score.consistency or 0, 4) for score in collection.score(**cluster)}
        return scores, [[(hit.key, hit.concept) for hit in collection.search(key, 10)] for key in classes]

    with LocalCluster(
        n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
    ) as scheduler:
        address = scheduler.scheduler_address
        command = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1", "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            assert loop("remote", remote(), scheduler=address) == loop("embedded", {})
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_servers_that_are_gone_for_a_while_lose_nothing(tmp_path, remote, postgres, monkeypatch):
    vectors, labels = blobs(80)
    collection = collection_of(tmp_path / "c", vectors, **remote())
    teach(collection, labels, 10)
    before = collection.experiences(), rows_of(collection.search("0"))
    with postgres.gone(), pytest.raises(OstendError, match="cannot be used") as raised:
        collection.record("ana", "0", ["1"])
    assert postgres.password not in str(raised.value) + repr(collection.store)
    with monkeypatch.context() as patch, pytest.raises(OstendError, match="cannot be reached"):
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        collection.learn("ssem", 4)
    assert (collection.experiences(), rows_of(collection.search("0"))) == before
    assert collection.learn("ssem", 4).live_version == 1
    assert [run.state for run in collection.status().runs] == ["done", "failed"]


def test_collections_share_a_bucket_but_never_a_database(tmp_path, remote):
    first = remote()
    one, other = (
        collection_of(tmp_path / name, np.eye(3), **urls)
        for name, urls in (("one", first), ("other", remote()))
    )
    one.maintain()
    assert other.check() == []
    with pytest.raises(OstendError, match="database of its own"):
        Collection.create(tmp_path / "third", "vectors", **first)
    assert (tmp_path / "one" / "settings.toml").stat().st_mode & 0o077 == 0
