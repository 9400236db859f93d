"""Images, the keys that name them, the files that they come from, and where their vectors lie."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from ostend.storage.schema.base import TABLES, Id

images = Table(
    "images",
    TABLES,
    Column("id", Id, primary_key=True),  # never deleted, as marks refer to it
    Column("key", Text, nullable=False),  # the one of its keys that results show
    Column("present", Boolean, nullable=False),  # false is a tombstone
    Column("changed", BigInteger, nullable=False, index=True),  # generation of its last change
    Column("added", Double, nullable=False),
    Column("content", Text),  # hash of the file under `key`; null for a vector that never had a file
    Column("removed", Boolean, nullable=False, server_default=false()),  # on purpose: scans leave it out
    Column("stale", Boolean, nullable=False, server_default=false()),  # its vector is lacking or out of date
    Column("taken", Double),  # that of `content`, so that a filter by date needs no join
)
Index("ix_images_absent", images.c.id, sqlite_where=~images.c.present, postgresql_where=~images.c.present)

PRESENT, MISSING = "present", "missing"
READ_AGAIN = "?"  # added to a stamp, so that it no longer matches its file's

keys = Table(
    "keys",
    TABLES,
    Column("key", Text, primary_key=True),
    Column("image", Id, ForeignKey("images.id"), index=True),
    Column("state", Text, nullable=False),  # MISSING: its file went, or no longer holds a picture
    sqlite_with_rowid=False,
)

sources = Table(
    "sources",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("location", Text, nullable=False),  # an absolute path, or s3://bucket/prefix
    Column("scanned", Double),  # when its last whole scan ended
    Column("trouble", Text),  # why the last scan could not read all of it
    Column("offline", Boolean, nullable=False, server_default=false()),
    Column("waiting", Boolean, nullable=False, server_default=false()),  # for its removals to be confirmed
)

files = Table(
    "files",
    TABLES,
    # In the order of their bytes, so that a source's files are one range of keys.
    Column("key", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("stamp", Text, nullable=False),  # size, and time or ETag, when it was read
    Column("kind", Text, nullable=False),  # "image", or the type that it is counted under
    Column("content", Text),  # null unless it gave a picture
    Column("reason", Text),  # why it could not be read
    Column("vanished", Boolean, nullable=False),  # not found, but its image still stands
    sqlite_with_rowid=False,
)

# One row for each string of bytes that ever gave a picture, so that a file is known wherever it turns up.
contents = Table(
    "contents",
    TABLES,
    Column("hash", Text, primary_key=True),  # SHA-256, in hexadecimal
    Column("size", BigInteger, nullable=False, index=True),
    Column("image", Id, ForeignKey("images.id")),  # null while its file has no supplied vector
    Column("fingerprint", LargeBinary, nullable=False),  # follows the pixels, and ignores tags
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("taken", Double),  # the camera's clock, read as if it were UTC
    Column("pack", Id, ForeignKey("packs.id"), nullable=False, index=True),
    Column("start", BigInteger, nullable=False),  # of its thumbnail in the pack
    Column("length", Integer, nullable=False),
    Column("look", BigInteger, nullable=False),  # the thumbnail's CRC-32: tags can turn or tint a picture
)

# Thumbnails under another encoder's settings, which take the place of those in `contents` when it goes live.
redrawn = Table(
    "redrawn",
    TABLES,
    Column("encoder", Id, ForeignKey("encoders.id"), primary_key=True),
    Column("hash", Text, primary_key=True),
    Column("pack", Id, ForeignKey("packs.id"), nullable=False, index=True),
    Column("start", BigInteger, nullable=False),
    Column("length", Integer, nullable=False),
    Column("look", BigInteger, nullable=False),
)

packs = Table(
    "packs",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("path", Text, nullable=False),
    Column("checksum", BigInteger, nullable=False),
    sqlite_autoincrement=True,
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
