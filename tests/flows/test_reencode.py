"""Changing a collection's encoder."""

import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from ostend import Collection, OstendError
from ostend.storage.library.inventory import library_status
from tests.photos import fill, photo, put, vector_of

COUNT = 70


class Interrupted(Exception):
    pass


def interrupt(event):
    if event.done:
        raise Interrupted


@pytest.fixture
def pics(tmp_path):
    return fill(tmp_path / "pics", range(COUNT))


@pytest.fixture
def collection(tmp_path, pics):
    with Collection.create(tmp_path / "c.ostend", "classic") as made:
        made.add(pics)
        made.record("ana", "pics/000.jpg", ["pics/001.jpg"], ["pics/002.jpg"])
        yield made


def assert_encoded_with(collection, **settings):
    keys = collection.keys()
    expected = [vector_of(collection.original(key), **settings) for key in keys]
    np.testing.assert_allclose(collection.vectors(), expected, rtol=1e-5)


def is_grey(jpeg):
    return np.ptp(np.asarray(Image.open(BytesIO(jpeg)).convert("RGB")), axis=2).max() < 3


def test_the_old_encoder_serves_until_a_resumed_change_switches(collection):
    before, experiences = collection.search(key="pics/000.jpg"), collection.experiences()
    with pytest.raises(Interrupted):
        collection.change_encoder("classic", bands=1, progress=interrupt)
    assert collection.search(key="pics/000.jpg") == before
    assert not is_grey(collection.thumbnail("pics/000.jpg"))
    with collection.store.catalog.read() as connection:
        left = library_status(connection).left_to_encode
    assert 0 < left < COUNT

    events = []
    change = collection.change_encoder("classic", bands=1, progress=events.append)

    assert (change.switched, change.images, {event.total for event in events}) == (True, COUNT, {None, left})
    assert_encoded_with(collection, bands=1)
    assert is_grey(collection.thumbnail("pics/000.jpg"))
    assert collection.experiences() == experiences
    assert collection.search(vector=vector_of(photo(5), bands=1), k=1)[0].key == "pics/005.jpg"
    assert not collection.change_encoder("classic", bands=1).switched


def test_an_unfinished_change_never_mixes_into_another(collection):
    with pytest.raises(Interrupted):
        collection.change_encoder("classic", bands=1, progress=interrupt)
    collection.change_encoder("classic", padding=True)
    assert_encoded_with(collection, padding=True)
    assert not is_grey(collection.thumbnail("pics/000.jpg"))


def test_what_a_scan_brings_during_the_change_is_caught_up(collection, pics):
    def scan_meanwhile(event):
        if event.stage == "Encoding" and event.done == COUNT:
            put(fill(pics, [100]) / "001.jpg", photo(1, Orientation=6))
            Collection.open(collection.path).add()

    assert collection.change_encoder("classic", padding=True, progress=scan_meanwhile).images == COUNT + 1
    assert_encoded_with(collection, padding=True)


def test_unreadable_images_stop_the_switch_unless_left_out(collection, pics):
    (pics / "001.jpg").unlink()
    put(pics / "002.jpg", photo(200))
    with pytest.raises(
        OstendError, match=r"2 of 70.*001.jpg: cannot be read.*002.jpg: its pixels.*--leave-out"
    ):
        collection.change_encoder("classic", bands=1)
    assert not collection.store.state().spec.picture.bands

    change = collection.change_encoder("classic", bands=1, leave_out=True)
    assert (len(change.left_out), len(collection)) == (2, COUNT - 2)

    fill(pics, [1, 2])
    assert collection.add().returned == 2
    assert_encoded_with(collection, bands=1)
    assert is_grey(collection.thumbnail("pics/001.jpg"))


def test_an_offline_source_never_empties_the_collection(collection, pics):
    shutil.rmtree(pics)
    with pytest.raises(OstendError, match="its source is offline"):
        collection.change_encoder("classic", bands=1, leave_out=True)
    assert len(collection) == COUNT


def test_an_image_restored_after_the_change_returns_at_the_next_scan(collection):
    collection.remove("pics/001.jpg")
    collection.change_encoder("classic", padding=True)
    collection.restore("pics/001.jpg")
    with pytest.raises(OstendError, match="no vector"):
        collection.vectors("pics/001.jpg")
    assert collection.add().returned == 1
    assert_encoded_with(collection, padding=True)


def test_to_own_vectors_and_back(collection, pics, tmp_path):
    own = np.random.default_rng(0).random((COUNT, 5), np.float32)
    np.savez(tmp_path / "own.npz", keys=collection.keys(), vectors=own)
    with pytest.raises(OstendError, match="--vectors"):
        collection.change_encoder("vectors")
    np.savez(tmp_path / "few.npz", keys=collection.keys()[1:], vectors=own[1:])
    with pytest.raises(OstendError, match=r"000\.jpg: it was given no vector"):
        collection.change_encoder("vectors", vectors=tmp_path / "few.npz")
    assert collection.status().library.coming_encoder is None
    collection.change_encoder("vectors", vectors=tmp_path / "own.npz")
    np.testing.assert_array_equal(collection.vectors(), own)
    assert collection.add(fill(pics, [100])).without_vector == ["pics/100.jpg"]

    collection.change_encoder("classic")
    assert (collection.add().added, len(collection.experiences())) == (1, 1)
    assert_encoded_with(collection)
