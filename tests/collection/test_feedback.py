from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from ostend import Collection, OstendError
from ostend.storage.feedback import log
from ostend.storage.feedback.experiences import read_experiences
from tests.curated import group, write_picture

A, B = group("a"), group("b")


def stored(c):
    with c.store.catalog.read() as connection:
        return read_experiences(connection)


def test_an_experience_is_there_for_the_next_reader(c):
    id_ = c.record(user="ana", query=A[0], positive=A[1:3], negative=B[0], shown=A[3:0:-1], version=4)
    (found,) = Collection.open(c.path).experiences()
    assert (found.id, found.user, found.query, found.version) == (id_, "ana", A[0], 4)
    assert (found.positive, found.negative, found.shown) == (A[1:3], [B[0]], A[3:0:-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"user": " "}, "user must be a name"),
        ({"user": "x" * 201}, "limit is 200"),
        ({"query": None}, "one query"),
        ({"text": "cat"}, "one query"),
        ({"positive": ["nope", A[1], "nor"]}, "'nope', 'nor'"),
        ({"positive": [A[1]], "negative": [A[1]]}, "both right and wrong"),
        ({"negative": [A[0]]}, "query counts as right"),
        ({"positive": [3]}, "Keys are text"),
        ({"query": None, "vector": [1.0]}, "shape"),
    ],
)
def test_a_bad_call_records_nothing(c, arguments, message):
    with pytest.raises(OstendError, match=message):
        c.record(**{"user": "ana", "query": A[0]} | arguments)
    assert c.experiences() == []


def test_marks_arrive_one_at_a_time_and_the_later_wins(c):
    id_ = c.record("ana", A[0], shown=A[1:3])
    c.mark(id_, positive=A[1:4], questions=[B[0]])
    c.mark(id_, negative=A[2], cleared=A[3], shown=A[3:5])
    found = c.experience(id_)
    assert (found.positive, found.negative, found.shown, found.questions) == ([A[1]], [A[2]], A[1:5], [B[0]])
    with pytest.raises(OstendError, match="someone else's"):
        c.mark(id_, positive=A[5], user="ben")


def test_undoing_marks_is_news_to_the_learner_and_can_be_undone(c):
    id_ = c.record("ana", A[0], [A[1]])
    undo = c.undo(c.mark(id_, negative=A[1]))
    assert c.experience(id_).positive == [A[1]]
    assert stored(c)[0].revision == undo
    c.undo(undo)
    assert c.experience(id_).negative == [A[1]]


def test_a_retried_write_counts_once_even_from_many_threads(c):
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: c.record("ana", A[0], A[1], token="t"), range(8)))
    assert len(ids) == len(c.experiences()) == 1
    assert c.record("ben", A[0], A[1], token="t") not in ids
    first = min(ids)
    assert c.undo(first, token="u") == c.undo(first, token="u")
    with pytest.raises(OstendError, match="undone or withdrawn already"):
        c.undo(first)


def test_withdrawing_a_user_spares_others_and_their_later_work(c):
    ana, ben = c.record("ana", A[0], A[1]), c.record("ben", A[0], B[1])
    c.undo(ana, by="ben")
    withdrawal = c.withdraw(user="ben")
    later = c.record("ben", B[0], B[1])
    assert [e.id for e in c.experiences()] == [ana, later]
    with pytest.raises(OstendError, match="withdrawn"):
        c.mark(ben, positive=B[2])
    c.undo(withdrawal)
    assert [e.id for e in c.experiences()] == [ben, later]


def test_withdrawing_experiences_is_all_or_nothing(c):
    ids = [c.record("ana", key, A[0]) for key in A[1:4]]
    with pytest.raises(OstendError, match="no experience 99"):
        c.withdraw(experiences=[ids[0], 99])
    with pytest.raises(OstendError, match="Its users are: 'ana'"):
        c.withdraw(user="anna")
    c.withdraw(experiences=np.array(ids[:2]))
    assert [e.id for e in c.experiences()] == ids[2:]


def test_an_outside_query_keeps_its_vector_and_picture(tmp_path):
    write_picture(tmp_path / "p/1.png", 1)
    outside = write_picture(tmp_path / "outside.png", 2, taken="2024:05:01 10:00:00")
    with Collection.create(tmp_path / "c", encoder="classic") as c:
        c.add(tmp_path / "p")
        id_ = c.record("ana", image=outside, positive="p/1.png")
        np.testing.assert_array_equal(np.float32(stored(c)[0].vector), c.query_vector(image=outside))
        with c.store.catalog.read() as connection:
            kept = Image.open(BytesIO(log.picture_of(connection, id_)))
    assert np.abs(np.asarray(kept, float) - np.asarray(Image.open(outside))).mean() < 8
    assert not kept.getexif()


def test_pages_of_experiences_pass_over_withdrawn_ones(c):
    ids = [c.record("ana" if n % 2 else "ben", A[n], A[n + 1]) for n in range(8)]
    c.withdraw(experiences=ids[1:3])
    assert [e.id for e in c.experiences(offset=1, limit=3)] == ids[3:6]
    assert [e.query for e in c.experiences("ana", 1)] == [A[5], A[7]]
    assert c.experiences(offset=6) == c.experiences("nobody") == []
    with pytest.raises(OstendError, match="negative"):
        c.experiences(offset=-1)
