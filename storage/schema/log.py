"""The experience log. Rows are only ever added."""

from sqlalchemy import JSON, Column, Double, Index, LargeBinary, Table, Text

from ostend.storage.schema.base import TABLES, Id

entries = Table(
    "entries",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("kind", Text, nullable=False, index=True),
    Column("user", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("token", Text, unique=True),  # an entry that comes again with the same token counts once
    Column("target", Id, index=True),  # the entry that this one adds to or undoes
    Column("body", JSON, nullable=False),
    Column("picture", LargeBinary),  # of a query from outside, so that another encoder can read it
    Index("ix_entries_kind_user", "kind", "user"),
)
