"""What lets copies of a SQLite collection share arrays and backups. `storage/homes.py` has the rules."""

from sqlalchemy import DDL, Boolean, Column, Double, LargeBinary, Table, Text, event

from ostend.storage.schema.base import TABLES

home = Table(
    "home",
    TABLES,
    Column("inode", Text, primary_key=True),  # of the catalog's file; there is at most one row
    Column("path", LargeBinary, nullable=False),
    Column("claimed", Boolean, nullable=False),  # the other copies have been told which models it needs
)

writers = Table(
    "writers",
    TABLES,
    Column("token", Text, primary_key=True),  # of every lease ever taken; it names groups and backups
    Column("inherited", Boolean, nullable=False),  # taken before this catalog was copied here
    sqlite_with_rowid=False,
)

spared = Table(
    "spared",
    TABLES,
    Column("path", Text, primary_key=True),  # a group that a copy of the catalog may still name
    Column("until", Double),  # null: for good
    sqlite_with_rowid=False,
)

# What cannot be computed again is spared for good. As triggers, so that no code can forget it.
_TRIGGERS = {
    ("DELETE", "segments"): "VALUES (OLD.path, NULL)",
    ("DELETE", "packs"): "VALUES (OLD.path, NULL)",
    ("INSERT", "tags"): "SELECT json_extract(value, '$[0]'), NULL FROM versions, json_each(versions.stored) "
    "WHERE versions.id = NEW.version",
}
for (_change, _table), _rows in _TRIGGERS.items():
    _trigger = (
        f"CREATE TRIGGER spare_{_table} AFTER {_change} ON {_table} BEGIN REPLACE INTO spared {_rows}; END"
    )
    event.listen(TABLES, "after_create", DDL(_trigger).execute_if(dialect="sqlite"))
