import shutil
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from ostend import Collection, OstendError
from tests.curated import GROUPS, group, grouped_collection, write_lines, write_picture
from tests.stored import make

SITES = "north", "Tromsø", "o'hara; --", ""
ROWS = [
    {
        "key": key,
        "site": SITES[number % 4],
        "depth": number % 50 - 5,
        "seen at": datetime(2024, 4, 20) + timedelta(hours=7 * number),
        "ok": number % 3 == 0,
    }
    for number, key in enumerate(key for name in GROUPS for key in group(name))
]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def c(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    folder = tmp_path_factory.mktemp("filters")
    with grouped_collection(folder / "c", catalog_url=url) as collection:
        collection.add_vectors(["ab/1.jpg"], np.ones((1, 6)))
        lines = [",".join(ROWS[0]), *(",".join(map(str, row.values())) for row in ROWS), "ab/1.jpg,north,1"]
        collection.import_metadata(write_lines(folder / "t.csv", *lines))
        collection.remove(["ab/1.jpg"])
        yield collection


@pytest.mark.parametrize(
    ("where", "oracle"),
    [
        ("site = 'north' and depth < 30", lambda r: r["site"] == "north" and r["depth"] < 30),
        (
            "SITE==north OR depth>=40 AND ok=true",
            lambda r: r["site"] == "north" or (r["depth"] >= 40 and r["ok"]),
        ),
        ("not (site = north or depth > -2)", lambda r: not (r["site"] == "north" or r["depth"] > -2)),
        ("site != 'north'", lambda r: r["site"] not in ("north", "")),
        ("site = 'o''hara; --'", lambda r: r["site"] == SITES[2]),
        ("site contains 'SØ'", lambda r: r["site"] == "Tromsø"),
        ("site contains '%'", lambda r: False),
        ("site is null", lambda r: not r["site"]),
        ("depth not in (1, 2.0) and depth between 0 and 3", lambda r: r["depth"] in (0, 3)),
        ("`seen at` <= 2024-05-01", lambda r: r["seen at"].date() <= date(2024, 5, 1)),
        ("seen_at > 2024-05-01 11:00", lambda r: r["seen at"] > datetime(2024, 5, 1, 11)),
        ("seen_at = 2024-04", lambda r: r["seen at"].month == 4),
        ("folder in ['a', 'c/']", lambda r: r["key"][0] in "ac"),
        ("folder = 'A' or folder = '_'", lambda r: False),
        ("key contains '/1'", lambda r: "/1" in r["key"]),
        ("date >= 1900", lambda r: False),
        ("", lambda r: True),
        ({"site": ["north", None], "ok": False}, lambda r: r["site"] in ("north", "") and not r["ok"]),
        ({"depth": np.arange(3), "folder": "b"}, lambda r: 0 <= r["depth"] < 3 and r["key"][0] == "b"),
        ({"seen at": date(2024, 5, 2)}, lambda r: r["seen at"].date() == date(2024, 5, 2)),
        ({"key": [*group("a"), *map(str, range(40_000))]}, lambda r: r["key"][0] == "a"),
        ({"site": []}, lambda r: False),
    ],
)
def test_a_filter_returns_all_that_it_matches_and_no_more(c, where, oracle):
    hits = c.search(vector=np.ones(6), k=1000, where=where)
    assert {hit.key for hit in hits} == {row["key"] for row in ROWS if oracle(row)}


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("sight = north", "no column 'sight'. The columns are 'site', 'depth'"),
        ("site = ", "at its end: expected a value"),
        ("site = 'north", "quote is left open"),
        ("site = far north", "at 'north'"),
        ("site = 'x'; drop table images", "cannot be read"),
        ("depth < deep", "holds numbers"),
        ("depth < nan", "holds numbers"),
        ("site < 3", "holds text, such as 'north'"),
        ("date > 01/02/2024", "Write 2024"),
        ("(" * 1000, "nested"),
        (" or ".join(["depth = 1"] * 300), "more than 200"),
        ({"depth": {"<": 3}}, "For ranges"),
        (3, "A filter is a dict"),
    ],
)
def test_a_bad_filter_says_why(c, where, message):
    with pytest.raises(OstendError, match=message):
        c.search(vector=np.ones(6), where=where)


def test_the_date_follows_a_file_that_is_retagged_and_outlasts_an_upgrade(tmp_path):
    write_picture(tmp_path / "P/a.jpg", 1, "2020:01:02 03:04:05")
    write_picture(tmp_path / "P/b.jpg", 2, "2021:01:02 03:04:05")
    write_picture(tmp_path / "P/c.jpg", 3, "2021:01:02 23:00:00")
    with Collection.create(tmp_path / "c", "classic") as c:

        def days():
            return [(count.value, count.images) for count in c.concept_counts("date")]

        c.add(tmp_path / "P")
        assert days() == [("2020-01-02", 1), ("2021-01-02", 2)]
        write_picture(tmp_path / "P/a.jpg", 1, "1965:06:07 08:09:10")
        write_picture(tmp_path / "P/b.jpg", 2)
        c.add()
        assert days() == [("1965-06-07", 1), ("2021-01-02", 1), (None, 1)]
        assert [hit.key for hit in c.search("P/b.jpg", where="date < 2000")] == ["P/a.jpg"]

    shutil.unpack_archive(Path(make.__file__).with_name("format-1.zip"), tmp_path / "old")
    with closing(sqlite3.connect(tmp_path / "old/catalog.sqlite", isolation_level=None)) as catalog:
        catalog.execute("UPDATE contents SET taken = 86400 WHERE image <= 3")
    with Collection.open(tmp_path / "old") as c:
        assert c.column_values("date") == [(datetime(1970, 1, 2), 3)]
