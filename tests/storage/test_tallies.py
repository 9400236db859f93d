"""The marks as arrays, kept up to date, against a naive replay of the whole log."""

import random
import shutil

import numpy as np
import pytest

from ostend import Collection
from ostend.learning.marks import NO_IMAGE, Marked, Marks
from ostend.storage.feedback import experiences, log, tallies
from ostend.storage.feedback.tallies import read_tally


def random_entry(rng, past):
    def lists(*names):
        return {name: rng.choices(range(1, 9), k=rng.randrange(4)) for name in names}

    user, begun = rng.choice("abc"), [e for e in past if e.kind == log.EXPERIENCE]
    (kind,) = rng.choices(["new", "marks", "undo", "user", "some"], [6, 8, 5, 0.4, 1]) if begun else ["new"]
    if kind == "new":
        query = {"query": rng.randrange(1, 9)} if rng.random() < 0.8 else {"text": "words"}
        return log.Entry(log.EXPERIENCE, user, query | lists("positive", "negative"))
    if kind == "marks":
        own = rng.choice(begun)
        return log.Entry(log.MARKS, own.user, lists("positive", "negative", "cleared"), own.id)
    if kind == "undo":
        return log.Entry(log.UNDO, user, {}, rng.choice(past[-10:]).id)
    what = {"user": user} if kind == "user" else {"experiences": [rng.choice(past).id]}
    return log.Entry(log.WITHDRAW, "curator", what)


def replayed(past):
    """Each standing experience's first entry and marks."""
    found = {}
    for entry in filter(log.Retractions.of(past).spare, past):
        if entry.kind == log.EXPERIENCE:
            found[entry.id] = entry, {}
        if entry.kind in (log.EXPERIENCE, log.MARKS) and (entry.target or entry.id) in found:
            marks, body = found[entry.target or entry.id][1], entry.body
            marks |= dict.fromkeys(body["positive"], True) | dict.fromkeys(body["negative"], False)
            for image in {*body["positive"]} & {*body["negative"]} | {*body.get("cleared", ())}:
                marks.pop(image, None)
    return list(found.values())


def spelled(marks):
    heads = zip(marks.ids, marks.users, marks.queries, np.diff(marks.starts), strict=True)
    return list(heads), sorted(zip(marks.owners, marks.images, marks.right, strict=True))


def assert_agrees(connection, until, past):
    standing = replayed(past)
    marked = [(entry, marks) for entry, marks in standing if marks]
    expected = Marks.of(
        Marked(
            entry.user,
            entry.body.get("query", NO_IMAGE),
            *([image for image in marks if marks[image] is side] for side in (True, False)),
            entry.id,
        )
        for entry, marks in marked
    )
    tally, read = read_tally(connection, until), experiences.read_experiences(connection, until)
    assert spelled(tally.marks) == spelled(expected)
    assert tally.marks.user_names == expected.user_names
    assert tally.counts.tolist() == [len(marks) for _, marks in marked]
    assert tally.times.tolist() == [entry.time for entry, _ in marked]
    assert tally.marks.revisions.tolist() == [one.revision for one in read if one.marks]
    assert [(one.id, one.marks) for one in read] == [(entry.id, marks) for entry, marks in standing]
    if until is None:
        by_user = experiences.standing_ids(connection)
        assert sorted((id_, user) for user, ids in by_user.items() for id_ in ids) == [
            (entry.id, entry.user) for entry, _ in standing
        ]


@pytest.mark.parametrize("seed", range(4))
def test_it_follows_marks_undos_and_withdrawals(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(experiences, "READ_AT_ONCE", 7)
    monkeypatch.setattr(tallies, "WORTH_SAVING", 5)
    rng, past = random.Random(seed), []
    with Collection.create(tmp_path / "c", "vectors", "cosine") as c:
        for _ in range(40):
            with Collection.open(c.path) as anew, rng.choice([c, anew]).store.catalog.read() as connection:
                if rng.random() < 0.7:
                    assert_agrees(connection, None, past)
                if rng.random() < 0.3:
                    until = rng.randint(0, len(past))
                    assert_agrees(connection, until, past[:until])
            with c.store.catalog.write() as connection:
                for _ in range(rng.randint(1, 3)):
                    log.append(connection, [random_entry(rng, past)])
                    past = log.read(connection)


@pytest.fixture
def c(tmp_path, monkeypatch):
    monkeypatch.setattr(tallies, "WORTH_SAVING", 10)
    with Collection.create(tmp_path / "c", "vectors", "cosine") as collection:
        collection.add_vectors(list("abc"), np.eye(3))
        for _ in range(20):
            collection.record("ana", "a", ["b"])
        yield collection


def counts(collection):
    with collection.store.catalog.read() as connection:
        return read_tally(connection).counts.tolist()


def test_one_more_mark_reads_one_experience_here_and_in_a_new_process(c, monkeypatch):
    counts(c)
    c.mark(5, negative=["c"])
    read, sequels = [], log.with_sequels
    monkeypatch.setattr(log, "with_sequels", lambda c, ids, until: read.extend(ids) or sequels(c, ids, until))
    with Collection.open(c.path) as anew:
        assert counts(c) == counts(anew) == [1] * 4 + [2] + [1] * 15
    assert read == [5, 5]


def test_a_damaged_file_is_passed_over(c):
    counts(c)
    file = c.path / tallies.SAVED_FILE
    whole = file.read_bytes()
    assert file.stat().st_mode & 0o077 == 0
    at = whole.index(np.ones(20, np.int64).tobytes())
    for damaged in b"", whole[: len(whole) // 2], whole[:at] + b"\7" + whole[at + 1 :]:
        file.write_bytes(damaged)
        with Collection.open(c.path) as anew:
            assert counts(anew) == [1] * 20


def test_the_file_of_another_log_is_passed_over(c, tmp_path):
    counts(c)
    with Collection.create(tmp_path / "other", "vectors", "cosine") as other:
        other.add_vectors(list("abc"), np.eye(3))
        for _ in range(21):
            other.record("ana", "a", ["b", "c"])
        shutil.copy(c.path / tallies.SAVED_FILE, other.path)
        assert counts(other) == [2] * 21
