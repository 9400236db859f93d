"""Candidates, their scores and the model versions. All but tags can be recomputed from vectors and log."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Table, Text

from ostend.storage.schema.base import TABLES, Id


def _basis() -> list[Column[Any]]:
    return [
        Column("id", Id, primary_key=True),
        Column("created", Double, nullable=False),
        Column("method", Text, nullable=False),
        Column("encoder", Id, ForeignKey("encoders.id"), nullable=False),
        Column("space", JSON, nullable=False),
        Column("seen", BigInteger, nullable=False),  # the last log entry that it could learn from
        Column("generation", BigInteger, nullable=False),  # of the images that it was given
        Column("stored", JSON(none_as_null=True)),  # its Zarr groups by name; null once it is retired
    ]


rounds = Table(
    "rounds",
    TABLES,
    *_basis(),
    Column("request", JSON, nullable=False),  # what `learn` was asked for
    sqlite_autoincrement=True,
)

scores = Table(
    "scores",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("round", Id, ForeignKey("rounds.id"), nullable=False, index=True),
    Column("candidate", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("experiences", BigInteger, nullable=False),
    Column("consistency", Double),
)

versions = Table(
    "versions",
    TABLES,
    *_basis(),
    Column("candidate", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("concepts", JSON, nullable=False),  # the stable id of each of the model's concepts
    Column("sizes", JSON, nullable=False),  # and how many images each held
    Column("summary", JSON, nullable=False),
    sqlite_autoincrement=True,
)

tags = Table(
    "tags",
    TABLES,
    Column("tag", Text, primary_key=True),
    Column("version", Id, ForeignKey("versions.id"), nullable=False),
    Column("seen", BigInteger, nullable=False),  # the last log entry when it was given
)

trials = Table(
    "trials",
    TABLES,
    Column("experience", Id, ForeignKey("entries.id"), primary_key=True),
    Column("version", Id, ForeignKey("versions.id"), nullable=False),  # live before it was learned
    Column("learned", Double, nullable=False),
    Column("plain", Double, nullable=False),
)
