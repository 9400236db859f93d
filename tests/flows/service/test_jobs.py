import time
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from ostend import Collection
from ostend.flows import runs as record
from ostend.flows.service.jobs import JOBS, calls_for_learning, needs_learning, needs_rescan, needs_scoring
from ostend.settings import Schedules
from ostend.storage.schema.base import runs
from tests.clusters import blobs, collection_of, teach
from tests.photos import fill


@pytest.fixture
def learned(tmp_path):
    vectors, labels = blobs(200)
    collection = collection_of(tmp_path / "c", vectors)
    teach(collection, labels, 10)
    collection.learn("ssem", 4)
    return collection


def test_an_empty_collection_needs_no_run(tmp_path):
    store = Collection.create(tmp_path / "c", "classic").store
    assert not any(needed(store) for needed in (needs_rescan, needs_learning, needs_scoring))


def test_a_rescan_is_needed_once_for_each_change(tmp_path):
    collection, photos = Collection.create(tmp_path / "c", "classic"), fill(tmp_path / "photos", range(12))
    collection.add(photos)
    changes = [
        lambda: fill(photos, [12]),
        lambda: (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff"),
        lambda: (photos / "000.jpg").unlink(),
        lambda: photos.rename(tmp_path / "unplugged"),
        lambda: (tmp_path / "unplugged").rename(photos),
        lambda: [file.unlink() for file in sorted(photos.iterdir())[:8]],  # waits for a confirmation
    ]
    for change in changes:
        assert not needs_rescan(collection.store)
        change()
        assert needs_rescan(collection.store)
        collection.add()
    assert not needs_rescan(collection.store)


def test_a_model_that_was_asked_for_stays_until_something_changes(learned):
    assert not needs_learning(learned.store)
    assert not needs_scoring(learned.store)
    learned.record("ana", "0", ["4"])
    assert needs_learning(learned.store)
    assert needs_scoring(learned.store)
    learned.score()
    assert not needs_scoring(learned.store)


def test_experiences_are_counted_and_not_their_marks(learned):
    def called():
        with learned.store.catalog.read() as connection:
            return calls_for_learning(connection, 0, 2)

    first = learned.record("ana", "0", ["4"])
    for key in "8", "12":
        learned.mark(first, [key], [])
    assert not called()
    learned.record("ana", "1", ["5"])
    assert called()
    learned.learn("ssem", 4)
    assert not called()
    learned.withdraw(experiences=[first])
    assert called()


@pytest.mark.parametrize(
    ("when", "hours_ago", "overdue"),
    [
        (timedelta(hours=6), 5, False),
        (timedelta(hours=6), 7, True),
        ("30 3 * * *", 26, True),
        (None, 999, False),
    ],
)
def test_a_time_missed_while_nothing_ran_is_made_up(learned, when, hours_ago, overdue):
    with learned.store.catalog.write() as connection:
        connection.execute(update(runs).values(started=time.time() - 3600 * hours_ago))
        assert JOBS["learn"].overdue(connection, replace(Schedules(), learn=when)) == overdue


def test_the_record_of_runs_is_bounded_for_each_flow(learned):
    with learned.store.catalog.write() as connection:
        for number in range(record.KEPT_OF_EACH_FLOW + 30):
            record.note_outcome(connection, "backup", f"failure {number}")
        counts = dict(connection.execute(select(runs.c.flow, func.count()).group_by(runs.c.flow)).all())
    assert counts == {"learn": 1, "backup": record.KEPT_OF_EACH_FLOW}
    assert learned.status().runs[0].error == f"failure {number}"
