"""Users' own columns. They cannot be recomputed."""

from sqlalchemy import Column, Double, ForeignKey, Table, Text

from ostend.storage.schema.base import TABLES, Id

fields = Table(
    "fields",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),  # "text", "number" or "date"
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
