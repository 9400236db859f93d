from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ostend import OstendError
from ostend.readers.problems import BadFile
from tests.curated import group, write_lines

A, B = group("a"), group("b")


def line(number, **fields):
    return {"user": "ana", "query": A[number], "positive": A[20:22], "negative": [B[0]]} | fields


def said(c):
    return sorted((e.user, e.query, sorted(e.positive), sorted(e.negative)) for e in c.experiences())


def test_a_file_that_grew_and_was_reordered_counts_each_line_once(c, tmp_path):
    assert c.import_feedback(write_lines(tmp_path / "1.jsonl", line(0), line(1), line(1))).added == 3
    shuffled = line(1, positive=A[21:19:-1])
    report = c.import_feedback(
        write_lines(tmp_path / "2.jsonl", line(2), shuffled, line(1), line(0), line(1))
    )
    assert (report.added, report.repeated) == (2, 3)
    assert [query for _, query, *_ in said(c)] == [A[0], A[1], A[1], A[1], A[2]]


def test_an_id_gathers_marks_and_clashes_with_no_other_file(c, tmp_path):
    c.import_feedback(write_lines(tmp_path / "1.jsonl", line(0, id=1), line(0, id=1)))
    second = write_lines(tmp_path / "2.jsonl", line(0, id="1", positive=[A[22]]), line(5, id=1))
    report = c.import_feedback(second)
    assert (report.added, report.extended, c.import_feedback(second).repeated) == (1, 1, 2)
    assert said(c) == [("ana", A[0], A[20:23], [B[0]]), ("ana", A[5], A[20:22], [B[0]])]


def test_every_bad_line_is_listed_and_nothing_is_imported(c, tmp_path):
    lines = [
        line(0),
        "{broken",
        "",
        line(1, positive=["nope"]),
        line(2, user=None),
        line(3, negative=[A[20]]),
        line(4, time="soon"),
        '"text"',
        {"user": "ana", "query": A[0], "positive": [], "negativ": [B[0]]},
        '{"user": "ana", "query": "a/0.jpg", "positive": ["a/1.jpg"], "positive": []}',
        line(5, positive=[[A[1]]]),
        '{"user": ' + "[" * 100_000,
    ]
    file = write_lines(tmp_path / "log.jsonl", *lines)
    with pytest.raises(BadFile, match="line 4: no image has the key 'nope'") as error:
        c.import_feedback(file)
    assert [bad.line for bad in error.value.lines] == [2, *range(4, 13)]
    with pytest.raises(BadFile):
        c.import_feedback(file, skip_unknown=True)
    assert c.experiences() == []


def test_skipped_marks_follow_once_their_images_have_come(c, tmp_path):
    file = write_lines(
        tmp_path / "log.jsonl", line(0, positive=[A[1], "x"], negative=["y"]), line(0, query="y")
    )
    assert [bad.line for bad in c.import_feedback(file, skip_unknown=True).skipped] == [1, 1, 2]
    assert said(c) == [("ana", A[0], [A[1]], [])]
    c.add_vectors(["x"], np.ones((1, 6)))
    c.import_feedback(file, skip_unknown=True)
    c.add_vectors(["y"], np.ones((1, 6)))
    c.import_feedback(file)
    assert said(c) == [("ana", A[0], [A[1], "x"], ["y"]), ("ana", "y", A[20:22], [B[0]])]
    c.mark(c.experiences()[0].id, cleared="x")
    assert c.import_feedback(file).extended == 0
    assert said(c)[0] == ("ana", A[0], [A[1]], ["y"])


def test_importing_again_does_not_bring_back_the_withdrawn(c, tmp_path):
    file = write_lines(tmp_path / "log.jsonl", line(0))
    c.import_feedback(file)
    c.withdraw(user="ana")
    c.import_feedback(file)
    assert c.experiences() == []


@pytest.mark.parametrize("what", [{"user": "ana"}, {"experiences": [1]}])
def test_new_rows_for_a_withdrawn_experience_count_and_the_old_stay_out(c, tmp_path, what):
    rows = ["user,query,key,mark", *(f"ana,{A[0]},{key},yes" for key in A[1:5])]
    c.import_feedback(write_lines(tmp_path / "marks.csv", *rows[:3]))
    withdrawal = c.withdraw(**what)
    grown = write_lines(tmp_path / "marks.csv", *rows)
    assert (c.import_feedback(grown).added, c.import_feedback(grown).repeated) == (1, 4)
    assert said(c) == [("ana", A[0], A[3:5], [])]
    c.undo(withdrawal)
    assert c.import_feedback(grown).repeated == 4
    assert said(c) == [("ana", A[0], A[1:3], []), ("ana", A[0], A[3:5], [])]


def test_a_withdrawn_line_that_has_grown_gives_only_its_new_marks(c, tmp_path):
    c.import_feedback(write_lines(tmp_path / "log.jsonl", line(0, id=1)))
    c.withdraw(user="ana")
    report = c.import_feedback(write_lines(tmp_path / "log.jsonl", line(0, id=1, time=5)))
    assert (report.withdrawn, said(c)) == (3, [])
    c.import_feedback(write_lines(tmp_path / "log.jsonl", line(0, id=1, positive=A[20:23])))
    assert said(c) == [("ana", A[0], [A[22]], [])]


@pytest.mark.parametrize(
    "time", ["2024-05-13T10:00:00Z", "2024-05-13 12:00+02:00", "13/05/2024 10:00", 1715594400, 1715594400000]
)
def test_times(c, tmp_path, time):
    c.import_feedback(write_lines(tmp_path / "log.jsonl", line(0, time=time)))
    assert c.experiences()[0].time == datetime(2024, 5, 13, 10, tzinfo=UTC)


@pytest.mark.parametrize("time", [20240513, "20240513", "20240513000000", "20240513T000000Z"])
def test_a_date_without_separators_is_not_taken_for_seconds(c, tmp_path, time):
    c.import_feedback(write_lines(tmp_path / "log.jsonl", line(0, time=time)))
    assert c.experiences()[0].time == datetime(2024, 5, 13, tzinfo=UTC)


@pytest.mark.parametrize("imports", ["01", "10", "0 10", "1 01", "1 10"])
def test_the_mark_of_the_later_time_stands_in_any_order_of_lines(c, tmp_path, imports):
    early = line(0, id=1, time="2024-05-01", positive=A[1:3], negative=[])
    late = line(0, id=1, time="2024-05-02", positive=[], negative=[A[1]])
    for order in imports.split():
        c.import_feedback(write_lines(tmp_path / "log.jsonl", *([early, late][int(at)] for at in order)))
    assert said(c) == [("ana", A[0], [A[2]], [A[1]])]


def test_a_date_that_reads_two_ways_is_not_guessed(c, tmp_path):
    file = write_lines(tmp_path / "log.jsonl", line(0, time="01/02/2024"))
    with pytest.raises(OstendError, match=r"line 1: '01/02/2024'.*--dates"):
        c.import_feedback(file)
    c.import_feedback(file, dates="dmy")
    assert c.experiences()[0].time.month == 2


@pytest.mark.parametrize(
    "text",
    [
        "user,query,key,mark\nana,a/0.jpg,a/1.jpg,right\nana,a/0.jpg,b/0.jpg,wrong\nana,a/0.jpg,a/2.jpg,right\n",
        "Marks;;;\n\nID;User;Query;File;Relevant\n1;ana;a/0.jpg;a\\2.jpg;YES\n2;ana;a/0.jpg;b/0.jpg;0\n"
        "3;ana;a/0.jpg;a/1.jpg;TRUE\n4;ana;a/0.jpg;a/9.jpg;\n",
        "user,query,positive,negative\nana,a/0.jpg,a/1.jpg; a/2.jpg,b/0.jpg\n",
        """user,query,positive,negative\nana,a/0.jpg,"['a/1.jpg', 'a/2.jpg']","[""b/0.jpg""]"\n""",
    ],
)
def test_marks_from_csv(c, tmp_path, text):
    (tmp_path / "marks.csv").write_text(text)
    for _ in range(2):
        c.import_feedback(tmp_path / "marks.csv")
        assert said(c) == [("ana", A[0], A[1:3], [B[0]])]


def test_a_change_of_mind_in_a_table_needs_a_time(c, tmp_path):
    rows = "user,query,key,mark,time", "ana,a/0.jpg,a/1.jpg,no,{}", "ana,a/0.jpg,a/1.jpg,yes,{}"
    file = tmp_path / "marks.csv"
    file.write_text("\n".join(rows).format("", ""))
    with pytest.raises(OstendError, match=r"line 3: .* opposite mark on line 2"):
        c.import_feedback(file)
    file.write_text("\n".join(rows).format("2024-05-02", "2024-05-01"))
    c.import_feedback(file)
    assert said(c) == [("ana", A[0], [], [A[1]])]


def test_a_spreadsheets_day_number_is_not_taken_for_1970(c, tmp_path):
    file = write_lines(tmp_path / "marks.csv", "user,query,key,mark,time", "ana,a/0.jpg,a/1.jpg,1,45425.4")
    with pytest.raises(OstendError, match="format it as a date"):
        c.import_feedback(file)


def test_marks_from_parquet(c, tmp_path):
    pq.write_table(pa.Table.from_pylist([line(0)]), tmp_path / "marks.parquet")
    c.import_feedback(tmp_path / "marks.parquet")
    assert said(c) == [("ana", A[0], A[20:22], [B[0]])]
