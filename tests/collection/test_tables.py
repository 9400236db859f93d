import shutil
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ostend import Collection, OstendError
from tests.curated import group, keys_in, write_lines, write_picture

A, B = group("a"), group("b")
CLEAN = [
    {"site": "north", "depth": 1234.5, "day": datetime(2024, 5, 13), "code": "007"},
    {"site": "NA", "day": datetime(2024, 2, 1), "code": "12"},
]


@pytest.fixture
def table(tmp_path):
    return lambda *lines: write_lines(tmp_path / "table.csv", *lines)


@pytest.mark.parametrize(
    "text",
    [
        ",site,depth,day,code\na/0.jpg,north,1234.5,2024/05/13,007\na/1.jpg,NA,,2024/2/1,12\n",
        "key,site,depth,day,code\na/0.jpg,north,1234.5,2024-05-13,007\na/1.jpg,NA,,2024-02-01,12\n",
        "\ufeffsep=;\r\nFile Name;site;depth;day;code\r\na\\0.jpg;north;1.234,5;13.05.2024;007\r\n;;;;\r\n"
        "a\\1.jpg;NA;n/a;01.02.2024;12",
        "Cruise 12, leg 2\n\nphoto\tsite\tdepth\tday\tcode\t\n/data/a/0.jpg\t north \t1,234.5\t"
        "5/13/24\t007\t\n/data/a/1.jpg\tNA\t-\t2/1/24\t12\n",
        'site, depth, key, day, code\nnorth, 1.2345e3, ./a/0.jpg, "May 13, 2024", 007\n'
        "NA,NaN,a/1.jpg,1-Feb-24,12",
    ],
)
def test_tables_as_people_save_them(c, tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert c.import_metadata(tmp_path / "t.csv").unmatched == []
    assert c.metadata(A[:3]) == [*CLEAN, {}]


def test_parquet(c, tmp_path):
    columns = {
        "key": A[:2],
        "site": pa.array(["north", "NA"]).dictionary_encode(),
        "depth": [1234.5, float("nan")],
    }
    columns |= {"day": [date(2024, 5, 13), date(2024, 2, 1)], "code": ["007", "12"]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    c.import_metadata(tmp_path / "t.parquet")
    assert c.metadata(A[:2]) == CLEAN


def test_values_that_look_the_same_are_the_same(c, table):
    rows = "a/0,Cafe\u0301\u00a0Noir,TRUE,#DIV/0!", "A/1.JPG,Café Noir,true,2"
    c.import_metadata(table("image_id,site,ok,depth", *rows))
    assert c.metadata(A[:2]) == [{"site": "Café Noir", "ok": "true"} | more for more in ({}, {"depth": 2})]


def test_rows_that_match_nothing_or_too_much_are_listed(c, table):
    report = c.import_metadata(table("key,site", "a/0.jpg,x", "", "zz.jpg,y", "3.jpg,z", ",total"))
    assert report.images == 1
    assert [row.line for row in report.unmatched] == [4, 5, 6]
    assert "fits several images" in report.unmatched[1].reason


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["key,day", "a/0.jpg,01/02/2024"], r"line 2: .*'01/02/2024'.*--dates"),
        (["key;depth", "a/0.jpg;7", "a/1.jpg;1.234"], r"line 3: .*'1.234'.*--decimal"),
        (["key,site", "a/0.jpg,x", "a/0.jpg,y"], "line 3: 'a/0.jpg' is the image of line 2"),
        (["key,site", "a/0.jpg,x", "a/1.jpg,x,y", "a/2.jpg,x"], "line 3: 3 cells"),
        (["key,site", 'a/0.jpg,"x', "a/1.jpg,y"], "line 2: broken quotes"),
        (["key,site,Site", "a/0.jpg,x,y"], "same name"),
        (["a/0.jpg,x", "a/1.jpg,y"], "row of column names"),
        (["photo,twin", "a/0.jpg,a/1.jpg"], "--key-column"),
        (["key,site", "zz,x"], "No row"),
        (["key,site"], "no rows"),
        ([], "empty"),
    ],
)
def test_a_table_that_cannot_be_trusted_changes_nothing(c, table, lines, message):
    with pytest.raises(OstendError, match=message):
        c.import_metadata(table(*lines))
    assert c.columns() == []


def test_another_encoding_must_be_named(c, tmp_path):
    (tmp_path / "t.csv").write_text("key,site\na/0.jpg,Tromsø\n", "cp1252")
    with pytest.raises(OstendError, match="--encoding"):
        c.import_metadata(tmp_path / "t.csv")
    c.import_metadata(tmp_path / "t.csv", encoding="cp1252")
    assert c.metadata(A[0]) == [{"site": "Tromsø"}]


def test_a_later_table_replaces_only_its_own_cells(c, table):
    c.import_metadata(table("key,site,depth", "a/0.jpg,x,1", "a/1.jpg,y,2.50", "a/2.jpg,y,3"))
    c.import_metadata(table("key,Depth", "a/0.jpg,5", "a/2.jpg,"))
    assert c.metadata(A[:3]) == [{"site": "x", "depth": 5}, {"site": "y", "depth": 2.5}, {"site": "y"}]
    c.import_metadata(table("key,depth", "a/0.jpg,deep"))
    assert [row["depth"] for row in c.metadata(A[:2])] == ["deep", "2.50"]
    c.drop_column("depth")
    assert [(column.name, column.images) for column in c.columns()] == [("site", 3)]
    assert c.column_values("site") == [("y", 2), ("x", 1)]


def test_labels_become_named_concepts_once(c, table):
    file = table(
        "file,class", "a/0.jpg,Cat", "a/1.jpg,cat ", "b/0.jpg,dog", "b/1.jpg,", "c/0.jpg,Cat", "c/0.jpg,dog"
    )
    report = c.import_labels(file, by="ana")
    assert (report.labelled, report.concepts, report.conflicts) == (3, 2, ["c/0.jpg"])
    assert [(one.name, one.size) for one in c.concepts()] == [("Cat", 2), ("dog", 1)]
    assert [(one.origin, one.who) for one in c.labels([A[0], B[1]])] == [("imported", "ana"), (None, None)]
    assert c.import_labels(file).entry is None
    c.undo(report.entry)
    assert c.concepts() == []


def test_importing_labels_again_leaves_a_curators_work_alone(c):
    c.import_folder_labels()
    c.rule(A[0], "b")
    c.rule(A[1], "a", member=False)
    c.name_concept("c", "sea")
    c.merge_concepts(["sea", "d"])
    report = c.import_folder_labels()
    assert (report.entry, report.overruled) == (None, A[:2])
    assert keys_in(c, "a") == set(A[2:])
    assert keys_in(c, "sea") == {*group("c"), *group("d")}


def test_files_give_labels_dates_and_keep_their_metadata_when_moved(tmp_path, table):
    write_picture(tmp_path / "p/cat/2023/1.jpg", 1, taken="2023:12:31 23:59:00")
    write_picture(tmp_path / "p/dog/2.jpg", 2, taken="2024:01:01 00:00:00")
    shutil.copy(write_picture(tmp_path / "p/dog/3.jpg", 3), tmp_path / "p/cat/copy.jpg")
    write_picture(tmp_path / "p/loose.jpg", 4)
    with Collection.create(tmp_path / "c", encoder="classic") as c:
        c.add(tmp_path / "p")
        assert len(c.import_folder_labels(level=1).conflicts) == 1
        assert {one.name: one.size for one in c.concepts()} == {"cat": 1, "dog": 1}
        assert [hit.key for hit in c.search("p/loose.jpg", where="date = 2023")] == ["p/cat/2023/1.jpg"]
        assert len(c.search("p/loose.jpg", where={"folder": "p/dog"})) == 2
        report = c.import_metadata(table("file,site", "2.jpg,north", "dog/3.jpg,x", "copy.jpg,y"))
        assert len(report.conflicts) == 1
        (tmp_path / "p/dog/2.jpg").rename(tmp_path / "p/moved.jpg")
        c.add(tmp_path / "p")
        assert c.metadata("p/moved.jpg") == [{"site": "north"}]


def test_a_word_for_no_value_becomes_no_concept(c, tmp_path):
    rows = "key,label", "a/0.jpg,NA", "b/0.jpg,NA", "c/0.jpg,#N/A", "a/1.jpg,none", "d/0.jpg,krill"
    report = c.import_labels(write_lines(tmp_path / "labels.csv", *rows))
    assert report.blank == {"NA": 2, "#N/A": 1}
    assert {concept.name for concept in c.concepts()} == {"none", "krill"}


def test_a_parquet_table_may_be_a_folder_of_parts(c, tmp_path):
    (folder := tmp_path / "samples.parquet").mkdir()
    for part in range(2):
        pq.write_table(pa.table({"key": [f"a/{part}.jpg"], "depth": [part]}), folder / f"part.{part}.parquet")
    c.import_metadata(folder)
    assert c.metadata(["a/0.jpg", "a/1.jpg"]) == [{"depth": 0}, {"depth": 1}]
