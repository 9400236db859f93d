import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ostend import Collection, OstendError
from ostend.storage.catalog import Catalog
from ostend.storage.formats import is_outdated, lay_out, migrate
from ostend.storage.schema import FORMAT, every_table
from tests.clusters import collection_of
from tests.stored import make


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_collection_of_every_format_opens_whole_and_goes_on(tmp_path, number):
    stored = Path(make.__file__).with_name(f"format-{number}")
    shutil.unpack_archive(stored.with_suffix(".zip"), tmp_path / "c")
    collection = Collection.open(tmp_path / "c")
    assert make.contents(collection) == json.loads(stored.with_suffix(".json").read_text())
    assert collection.check() == []
    assert {score.method for score in collection.score()} == set(make.METHODS)
    keys = collection.keys()
    collection.record("ana", keys[0], keys[1:4])
    for method in reversed(make.METHODS):
        assert collection.learn(method, 3).new_version


def test_the_migrations_lead_to_todays_tables(tmp_path, urls):
    url = urls().get("catalog_url")
    catalog = Catalog.postgresql(url) if url else Catalog.sqlite(tmp_path / "catalog.sqlite")
    with closing(catalog), catalog.write() as connection:
        migrate(connection)
        assert not is_outdated(connection, "it")
        assert compare_metadata(MigrationContext.configure(connection), every_table()) == []


def test_a_migrated_catalog_has_the_triggers_and_indexes_of_a_new_one(tmp_path):
    def made_by(step):
        with closing(Catalog.sqlite(tmp_path / step.__name__)) as catalog, catalog.write() as connection:
            step(connection)
            described = "SELECT sql FROM sqlite_master WHERE type != 'table' AND sql IS NOT NULL"
            return set(connection.exec_driver_sql(described).scalars())

    assert made_by(migrate) == made_by(lay_out)


def test_a_newer_format_is_refused_by_name(tmp_path):
    collection_of(tmp_path / "c", np.eye(3)).close()
    with closing(sqlite3.connect(tmp_path / "c" / "catalog.sqlite", isolation_level=None)) as catalog:
        catalog.execute("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(OstendError, match=rf"format 99.* up to {FORMAT}\. Upgrade"):
        Collection.open(tmp_path / "c")


def test_a_migration_is_backed_up_first_and_changes_nothing_if_it_fails(tmp_path, urls, monkeypatch):
    with collection_of(tmp_path / "c", np.eye(3), **urls()) as collection:
        collection.record("ana", "0", ["1"])

    def fail_half_way(connection):
        connection.exec_driver_sql("DROP TABLE trials")
        connection.exec_driver_sql("DELETE FROM entries")
        raise RuntimeError("half way")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="half way"):
        patch.setattr("ostend.storage.formats.FORMAT", FORMAT + 1)
        patch.setattr("ostend.storage.store.migrate", fail_half_way)
        Collection.open(tmp_path / "c")
    (saved,) = (tmp_path / "c").glob("before-format-*.sqlite")
    with closing(sqlite3.connect(saved)) as catalog:
        assert catalog.execute("SELECT user FROM entries").fetchall() == [("ana",)]
    reopened = Collection.open(tmp_path / "c")
    assert (len(reopened.experiences()), reopened.trials()) == (1, [])
