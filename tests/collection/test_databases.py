"""Bulk reads are spelled differently for the two databases, and must give the same answers."""

from ostend.storage.tables.filters import matching_images
from ostend.web.dashboard import gather
from tests.curated import group, grouped_collection, teach, write_lines

A, B, C = map(group, "abc")
FILTERS = (
    "site in (\"a\\b\", 'ø')",
    "site contains Ø",
    "depth > 0.3",
    "site != x",
    "folder = a",
    "date is null",
)


def answers(c, table):
    teach(c)
    c.record("ana", A[0], A[1:3], C[-1])
    c.record("ben", A[0], C[-1])
    c.import_metadata(table)
    c.import_folder_labels(where="depth < 8", by="cara")
    c.rule(A[1], "a", member=False, by="cara")
    c.remove(B[:3])
    c.withdraw("user1")
    with c.store.catalog.read() as connection:
        matched = [matching_images(connection, where).tolist() for where in FILTERS]
    dashboard = gather(c, [])
    return [
        (len(c), c.keys(), c.vectors().tolist(), c.columns(), matched, c.metadata(A[:4])),
        [(c.column_values(name), c.concept_counts(name)) for name in ("site", "depth", "folder")],
        [(e.id, e.query, e.positive, e.negative) for e in c.experiences(offset=3)],
        [(one.label.key, len(one.right), len(one.wrong)) for one in c.contested()],
        (c.concepts(typical=2), [one.summary for one in c.decisions()]),
        (dashboard.users, dashboard.coverage, dashboard.status.library),
    ]


def test_postgresql_answers_as_sqlite_does(tmp_path, postgres):
    sites = "a\\b", "ø", "x", "100%"
    rows = (f"{key},{sites[n % 4]},{n / 10 + 0.2!r}" for n, key in enumerate(A + B + C))
    table = write_lines(tmp_path / "table.csv", "key,site,depth", *rows)
    with (
        grouped_collection(tmp_path / "one") as one,
        grouped_collection(tmp_path / "other", catalog_url=postgres.new_database()) as other,
    ):
        expected = answers(one, table)
        assert all(expected[0][4]) and all(expected)
        assert answers(other, table) == expected
