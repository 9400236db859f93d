"""Images, the keys that name them, and where their vectors lie."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Table, Text

from ostend.storage.schema.base import TABLES, Id

images = Table(
    "images",
    TABLES,
    Column("id", Id, primary_key=True),  # never deleted, as marks refer to it
    Column("key", Text, nullable=False),  # the one of its keys that results show
    Column("present", Boolean, nullable=False),  # false is a tombstone
    Column("changed", BigInteger, nullable=False, index=True),  # generation of its last change
    Column("added", Double, nullable=False),
)

keys = Table(
    "keys",
    TABLES,
    Column("key", Text, primary_key=True),
    Column("image", Id, ForeignKey("images.id"), index=True),
    Column("state", Text, nullable=False),  # "present", or why the key does not lead to a result
)

segments = Table(
    "segments",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("encoder", Id, ForeignKey("encoders.id"), nullable=False),
    Column("path", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    Column("rows", Integer, nullable=False),
    sqlite_autoincrement=True,
)

vectors = Table(
    "vectors",
    TABLES,
    Column("encoder", Id, ForeignKey("encoders.id"), primary_key=True),
    Column("image", Id, ForeignKey("images.id"), primary_key=True),
    Column("segment", Id, ForeignKey("segments.id"), nullable=False, index=True),
    Column("row", Integer, nullable=False),
    sqlite_with_rowid=False,
)
