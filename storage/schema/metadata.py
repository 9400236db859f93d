"""Users' own columns, and the labels kept under a tag. Neither can be recomputed."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Table, Text

from ostend.storage.schema.base import TABLES, Id

TEXT, NUMBER, DATE = "text", "number", "date"

fields = Table(
    "fields",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),  # TEXT, NUMBER or DATE
)

cells = Table(
    "cells",
    TABLES,
    Column("field", Id, ForeignKey("fields.id"), primary_key=True),
    Column("image", Id, ForeignKey("images.id"), primary_key=True),  # so it follows a file that moves
    Column("text", Text, nullable=False),  # as the table spelled it
    Column("number", Double),  # for a date, its clock read as if it were UTC
    sqlite_with_rowid=False,
)

tagged_labels = Table(
    "tagged_labels",
    TABLES,
    Column("tag", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("parquet", LargeBinary, nullable=False),  # some rows of the export at the moment of tagging
)
