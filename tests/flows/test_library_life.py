"""Files move, change, vanish and return; marks stay with their pictures."""

import errno
import os
import random
import shutil

import numpy as np
import pytest

from ostend import Collection, OstendError
from ostend.encoders.classic import ClassicEncoder
from ostend.flows import ingest
from ostend.storage.library.inventory import library_status
from tests.photos import fill, photo, put, vector_of


@pytest.fixture
def pics(tmp_path):
    return fill(tmp_path / "pics", range(12))


@pytest.fixture
def collection(tmp_path, pics):
    with Collection.create(tmp_path / "c.ostend", "classic") as made:
        made.add(pics)
        made.record("ana", "pics/000.jpg", ["pics/001.jpg"], ["pics/002.jpg"])
        yield made


@pytest.fixture
def encoded(collection, monkeypatch):
    """Every picture that is encoded once the collection stands."""
    pictures, encode = [], ClassicEncoder.encode
    monkeypatch.setattr(
        ClassicEncoder, "encode", lambda self, some: pictures.extend(some) or encode(self, some)
    )
    return pictures


def marked(collection):
    (experience,) = collection.experiences()
    return [*experience.positive, *experience.negative]


def status(collection):
    with collection.store.catalog.read() as connection:
        return library_status(connection)


def found(collection):
    return {hit.key for hit in collection.search(vector=np.zeros(22), k=1000)}


def test_a_reorganised_source_keeps_its_marks_and_is_not_encoded(collection, pics, encoded):
    (pics / "new").mkdir()
    for file in list(pics.glob("*.jpg")):
        file.rename(pics / "new" / f"x{file.name}")
    report = collection.add()
    assert (report.added, report.recognised, report.removed, report.pending_removals) == (0, 12, 0, {})
    assert marked(collection) == ["pics/new/x001.jpg", "pics/new/x002.jpg"]
    assert found(collection) == {f"pics/new/x{seed:03}.jpg" for seed in range(12)}
    assert encoded == []


def test_copies_are_one_image_that_outlives_the_original(collection, pics, tmp_path, encoded):
    put(tmp_path / "backup/one.jpg", photo(1))
    assert (collection.add(tmp_path / "backup").added, len(collection)) == (0, 12)
    assert marked(collection)[0] == "pics/001.jpg"
    (pics / "001.jpg").unlink()
    assert (collection.add().removed, marked(collection)[0], encoded) == (0, "backup/one.jpg", [])


@pytest.mark.parametrize("slow_encoder", [False, True])
def test_copies_among_new_files_are_one_image(collection, pics, encoded, monkeypatch, slow_encoder):
    monkeypatch.setattr(ingest, "is_network", lambda _: slow_encoder)
    for copy in range(40):
        put(pics / f"copy{copy:02}.jpg", photo(50))
        put(pics / f"copy{copy:02}bad.jpg", b"same")
    report = collection.add()
    assert (report.added, report.recognised, len(report.skipped)) == (1, 39, 40)
    assert collection.keys()[-1] == "pics/copy00.jpg"
    assert len(encoded) == 1 or not slow_encoder


def test_files_of_one_size_and_time_that_swap_names_are_followed(tmp_path):
    folder = tmp_path / "tiles"
    for seed, name in enumerate("ab"):
        os.utime(put(folder / name, photo(seed, "BMP")), (0, 0))
    collection = Collection.create(tmp_path / "c", "classic")
    collection.add(folder)
    for old, new in "ac", "ba", "cb":
        (folder / old).rename(folder / new)
    collection.add()
    assert collection.keys() == ["tiles/b", "tiles/a"]


@pytest.mark.parametrize("name", ["001.jpg", "renamed.jpg"])
def test_a_retagged_file_keeps_its_marks(collection, pics, encoded, name):
    (pics / "001.jpg").unlink()
    put(pics / name, photo(1, Artist="Ana", DateTime="2020:01:02 03:04:05"))
    report = collection.add()
    assert (report.added, report.removed, marked(collection)[0]) == (0, 0, f"pics/{name}")
    assert collection.file_facts(f"pics/{name}").taken.year == 2020
    assert encoded == [] or name != "001.jpg"


def test_a_file_turned_by_its_tag_keeps_its_marks_and_is_seen_turned(collection, pics):
    for data in photo(1, Orientation=6), photo(1):
        before = collection.thumbnail("pics/001.jpg")
        put(pics / "001.jpg", data)
        assert (collection.add().added, status(collection).marks_without_file) == (0, 0)
        np.testing.assert_allclose(collection.vectors("pics/001.jpg")[0], vector_of(data), rtol=1e-5)
        assert collection.thumbnail("pics/001.jpg") != before


def test_new_pixels_are_a_new_image_and_the_old_marks_wait(collection, pics):
    put(pics / "001.jpg", photo(77))
    report = collection.add()
    assert (report.added, report.removed, status(collection).marks_without_file) == (1, 1, 1)
    np.testing.assert_allclose(collection.vectors("pics/001.jpg")[0], vector_of(photo(77)), rtol=1e-5)

    put(pics / "found.jpg", photo(1))
    assert (collection.add().returned, status(collection).marks_without_file) == (1, 0)
    assert marked(collection)[0] == "pics/found.jpg"


@pytest.mark.parametrize("spoil", [os.unlink, lambda file: file.write_bytes(b"rubbish")])
def test_a_lost_file_leaves_the_results_and_returns_with_its_marks(collection, pics, encoded, spoil):
    assert "pics/001.jpg" in found(collection)
    spoil(pics / "001.jpg")
    assert (collection.add().removed, len(collection), status(collection).marks_without_file) == (1, 11, 1)
    assert "pics/001.jpg" not in found(collection)
    fill(pics, [1])
    assert (collection.add().returned, status(collection).marks_without_file, encoded) == (1, 0, [])
    assert "pics/001.jpg" in found(collection)


def test_an_offline_source_removes_nothing_and_can_be_pointed_at_anew(
    collection, pics, tmp_path, encoded, caplog
):
    collection.add(fill(tmp_path / "more", [20]))
    moved = shutil.copytree(pics, tmp_path / "disk/photos")
    shutil.rmtree(pics)
    fill(tmp_path / "more", [21])

    report = collection.add()
    assert (report.added, [source.key for source in report.offline], len(collection)) == (1, ["pics"], 14)
    assert status(collection).offline == ["pics"] and "offline" in caplog.text
    with pytest.raises(OstendError, match="offline, and nothing was removed"):
        collection.add(pics)

    collection.move_source("pics", moved)
    report = collection.add()
    assert (report.added, report.removed, status(collection).offline, len(encoded)) == (0, 0, [], 2)
    assert collection.original("pics/001.jpg") == photo(1)


def test_a_source_that_goes_away_during_a_run_stops_it(collection, pics, tmp_path):
    fill(pics, range(20, 30))
    with pytest.raises(OstendError, match="cannot be read"):
        collection.add(
            progress=lambda event: (
                event.stage == "Recognising" and pics.exists() and pics.rename(tmp_path / "x")
            )
        )
    assert (len(collection), collection.skipped()) == (12, [])


def test_an_unreadable_subfolder_removes_nothing(collection, pics, monkeypatch):
    fill(pics / "locked/deep", [20])
    fill(pics / "locked too", [21])
    collection.add()
    shutil.rmtree(pics / "locked too")
    open_path = os.open

    def refusing(path, *rest, **options):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("/locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_path(path, *rest, **options)

    monkeypatch.setattr(os, "open", refusing)
    report = collection.add()
    assert (report.removed, "pics/locked/deep/020.jpg" in found(collection)) == (1, True)
    assert "'pics/locked' cannot be read" in report.warnings[0]
    assert collection.sources()[0].trouble == "pics/locked: Permission denied"


def test_a_link_to_an_unplugged_disk_removes_nothing(collection, pics, tmp_path):
    (pics / "disk").symlink_to(fill(tmp_path / "disk", [20]))
    collection.add()
    shutil.rmtree(tmp_path / "disk")
    assert (collection.add().removed, len(collection)) == (0, 13)


def test_a_great_loss_waits_for_a_confirmation(collection, pics):
    for seed in range(1, 7):
        (pics / f"{seed:03}.jpg").unlink()
    assert collection.add().pending_removals == {"pics": 6}
    fill(pics, [1, 2, *range(20, 60)])
    for _ in range(2):  # Neither scanning again nor a grown source is a confirmation.
        assert (collection.add().pending_removals, len(collection)) == ({"pics": 4}, 52)
    assert status(collection).pending_removals == 4
    report = collection.add(confirm_removals=True)
    assert (report.removed, report.pending_removals, len(collection)) == (4, {}, 48)
    (pics / "020.jpg").unlink()
    assert collection.add().removed == 1


def test_an_empty_mount_point_removes_nothing(collection, tmp_path):
    small = fill(tmp_path / "small", [20, 21])
    collection.add(small)
    small.rename(tmp_path / "unmounted")
    small.mkdir()
    assert collection.add().pending_removals == {"small": 2}
    (tmp_path / "unmounted").rename(small)
    report = collection.add()
    assert (report.pending_removals, report.recognised, len(collection)) == ({}, 0, 14)


def test_an_image_removed_on_purpose_stays_out(collection, pics):
    assert collection.remove(["pics/001.jpg", "pics/002.jpg"]) == 2
    (pics / "001.jpg").rename(pics / "moved.jpg")
    put(pics / "copy.jpg", photo(1))
    put(pics / "002.jpg", photo(2, Artist="Ana"))
    assert (collection.add().added, len(found(collection)), status(collection).removed) == (0, 10, 2)
    assert (collection.restore(["pics/moved.jpg", "pics/002.jpg"]), len(found(collection))) == (2, 12)


def test_a_forgotten_source_comes_back_with_its_marks(collection, pics, encoded):
    assert (collection.forget_source("pics"), len(collection), collection.sources()) == (12, 0, [])
    assert collection.add(pics, name="again").returned == 12
    assert (marked(collection)[0], encoded) == ("again/001.jpg", [])


@pytest.mark.parametrize("seed", range(2))
def test_the_collection_follows_any_series_of_changes(tmp_path, urls, seed):
    """Few names and few pictures, so that copies, swaps, retags and returns all collide."""
    chance, folder = random.Random(seed), tmp_path / "pics"
    folder.mkdir()
    collection = Collection.create(tmp_path / "c", "classic", **urls())
    collection.add(folder)
    first_seen = {}
    for _ in range(15):
        for _ in range(3):
            file = folder / chance.choice("abcdef")
            if chance.random() < 0.3:
                file.unlink(missing_ok=True)
            else:
                put(
                    file,
                    photo(
                        chance.randrange(6), **chance.choice([{}, {}, {"Artist": "Ana"}, {"Orientation": 6}])
                    ),
                )
        collection.add(confirm_removals=True)

        on_disk = {f"pics/{file.name}": file.read_bytes() for file in folder.iterdir()}
        shown = collection.keys()
        assert found(collection) == set(shown) <= set(on_disk)
        for key in shown:
            np.testing.assert_allclose(collection.vectors(key)[0], vector_of(on_disk[key]), rtol=1e-5)
        images = {key: collection._image_of(key) for key in on_disk}
        assert len(set(images.values())) == len(shown)
        for key, image in images.items():  # An image never takes on other pixels.
            pixels = on_disk[key][on_disk[key].index(b"\xff\xda") :]
            assert first_seen.setdefault(image, pixels) == pixels
