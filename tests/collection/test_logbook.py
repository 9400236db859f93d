import hashlib
import json
import shutil

import numpy as np
import pytest

from ostend import Collection, OstendError
from ostend.storage.feedback import log
from tests.curated import group, grouped_collection, keys_in, write_lines, write_picture

A, B, C = map(group, "abc")


@pytest.fixture
def old(tmp_path):
    with grouped_collection(tmp_path / "old") as c:
        first = c.record("ana", A[0], A[1:3], B[0], shown=A[1:4])
        c.mark(first, cleared=A[2], positive=A[3])
        c.undo(c.mark(first, negative=A[1]))
        c.record("ana", vector=np.ones(6), positive=A[0])
        c.record("ben", A[0], B[:2])
        c.withdraw(user="ben")
        c.import_folder_labels(by="cara")
        c.merge_concepts(["a", "b"], "both", by="cara")
        c.split_concept("c", C[:5], "few", by="cara")
        c.undo(c.rule(A[1], "few").id)
        c.rule(A[0], "both", member=False, by="dan")
        c.export_log(tmp_path / "log.jsonl")
        yield c


def empty_like(old, path, without=(), **urls):
    """The same images under other ids."""
    keys = [key for key in reversed(old.keys()) if key not in without]
    new = Collection.create(path, encoder="vectors", metric="euclidean", **urls)
    new.add_vectors(keys, old.vectors(keys))
    return new


def content(c):
    said = [(e.user, e.time, e.query, sorted(e.positive), sorted(e.negative)) for e in c.experiences()]
    return said, [(one.name, one.origin, one.who, one.when) for one in c.labels(sorted(c.keys()))]


def test_a_log_moves_whole_and_counts_once(old, tmp_path):
    new = empty_like(old, tmp_path / "new")
    new.undo(new.create_concept(A[:2]).id)
    new.import_log(tmp_path / "log.jsonl")
    assert content(new) == content(old)
    old.name_concept("few", "five")
    old.undo(next(d.id for d in old.decisions() if d.kind == "merge"))
    old.export_log(tmp_path / "log.jsonl")
    assert new.import_log(tmp_path / "log.jsonl").added == 2
    assert content(new) == content(old)
    assert old.import_log(tmp_path / "log.jsonl").added == 0


def test_a_log_passes_through_postgresql(old, tmp_path, postgres):
    with empty_like(old, tmp_path / "between", catalog_url=postgres.new_database()) as between:
        between.import_log(tmp_path / "log.jsonl")
        assert content(between) == content(old)
        between.undo(between.rule(A[5], "few").id)
        marks = write_lines(tmp_path / "marks.csv", "user,query,key,mark", "eve,a/0.jpg,A/7,yes")
        between.import_feedback(marks)
        between.export_log(tmp_path / "back.jsonl")
        assert old.import_log(tmp_path / "back.jsonl").added == 3
        assert content(between) == content(old)
    assert old.import_feedback(marks).added == 0


def test_a_log_joins_what_is_there(old, tmp_path):
    new = empty_like(old, tmp_path / "new")
    new.add_vectors(["extra"], np.ones((1, 6)))
    own, concept = new.record("ben", A[0], A[1]), new.create_concept("extra", "Few").concept
    new.import_log(tmp_path / "log.jsonl")
    assert [e.id for e in new.experiences(user="ben")] == [own]
    assert keys_in(new, concept) == {"extra", *C[:5]}


def test_missing_images_are_listed_and_caught_up_later(old, tmp_path):
    late = [A[1], A[3], C[0]]
    new = empty_like(old, tmp_path / "new", without=late)
    with pytest.raises(OstendError, match=r"(?s)a/1.jpg.*a/3.jpg.*c/0.jpg.*--skip-unknown"):
        new.import_log(tmp_path / "log.jsonl")
    assert new.experiences() == []
    for key in late:
        new.import_log(tmp_path / "log.jsonl", skip_unknown=True)
        new.add_vectors([key], old.vectors([key]))
    new.import_log(tmp_path / "log.jsonl")
    assert content(new) == content(old)
    assert new.import_log(tmp_path / "log.jsonl").added == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-1], "cut off"),
        (lambda lines: lines[1:], "not a log"),
        (lambda lines: lines[:1] + lines[2:], "no earlier line"),
        (lambda lines: [*lines[:-1], lines[-1].replace('"excluded":[', '"excluded":["x",')], "excluded"),
    ],
)
def test_a_damaged_copy_is_refused(old, tmp_path, damage, message):
    new = empty_like(old, tmp_path / "new")
    lines = damage((tmp_path / "log.jsonl").read_text().splitlines())
    with pytest.raises(OstendError, match=message):
        new.import_log(write_lines(tmp_path / "damaged.jsonl", *lines))
    assert new.experiences() == []


def test_files_are_found_by_content_and_not_by_name(tmp_path):
    files = [write_picture(tmp_path / f"one/p/{number}.jpg", number) for number in range(3)]
    write_picture(tmp_path / "two/p/1.jpg", 0)
    write_picture(tmp_path / "two/p/tagged.jpg", 1, taken="2024:05:01 10:00:00")
    write_picture(tmp_path / "two/p/2.jpg", 9)
    old, new = (Collection.create(tmp_path / name / "c", encoder="classic") for name in ("one", "two"))
    old.add(tmp_path / "one/p")
    new.add(tmp_path / "two/p")
    old.record("ana", image=files[0], positive=["p/0.jpg", "p/1.jpg"], negative="p/2.jpg")
    old.export_log(tmp_path / "log.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert {line["sha256"] for line in lines[1:4]} == {
        hashlib.sha256(f.read_bytes()).hexdigest() for f in files
    }
    assert len(new.import_log(tmp_path / "log.jsonl", skip_unknown=True).skipped) == 1
    (found,) = new.experiences()
    assert (found.positive, found.negative) == (["p/1.jpg", "p/tagged.jpg"], [])
    with old.store.catalog.read() as there, new.store.catalog.read() as here:
        assert log.picture_of(here, 1) == log.picture_of(there, 1) is not None


def test_copies_of_a_folder_merge_their_logs(old, tmp_path):
    old.close()
    shutil.copytree(old.path, tmp_path / "copy")
    with Collection.open(old.path) as one, Collection.open(tmp_path / "copy") as other:
        third = empty_like(one, tmp_path / "third")
        one.record("eve", A[0], A[5])
        other.record("eve", B[0], B[5])
        other.record("eve", C[0], C[5])

        def added(source, target):
            source.export_log(tmp_path / "log.jsonl")
            return target.import_log(tmp_path / "log.jsonl").added

        added(one, third)
        assert [added(other, third), added(other, one), added(other, one)] == [2, 2, 0]
        one.record("eve", A[1], A[6])
        assert [added(one, other), added(one, third), added(third, one), added(third, other)] == [2, 1, 0, 0]
        for c in one, other, third:
            assert sorted(e.query for e in c.experiences("eve")) == [A[0], A[1], B[0], C[0]]
