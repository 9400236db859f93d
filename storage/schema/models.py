"""Candidates, their scores and the model versions. All of it can be recomputed from vectors and log."""

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Table, Text

from ostend.storage.schema.base import TABLES, Id

rounds = Table(
    "rounds",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("method", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("encoder", Id, ForeignKey("encoders.id"), nullable=False),
    Column("space", JSON, nullable=False),
    Column("request", JSON, nullable=False),  # seed, component counts and options
    Column("seen", BigInteger, nullable=False),  # the last log entry when it began
    Column("generation", BigInteger, nullable=False),
    Column("stored", JSON(none_as_null=True)),  # its state and candidates in Zarr; null once retired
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
    Column("id", Id, primary_key=True),
    Column("round", Id, ForeignKey("rounds.id"), nullable=False),
    Column("candidate", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("tag", Text, unique=True),
    Column("concepts", JSON, nullable=False),  # the stable id of each of the model's concepts
    Column("sizes", JSON, nullable=False),  # and how many images it held
    Column("summary", JSON, nullable=False),
    Column("stored", JSON(none_as_null=True)),  # its model and index in Zarr; null once retired
    sqlite_autoincrement=True,
)

trials = Table(
    "trials",
    TABLES,
    Column("experience", Id, ForeignKey("entries.id"), primary_key=True),
    Column("version", Id, ForeignKey("versions.id")),  # live before the experience was learned
    Column("learned", Double),
    Column("plain", Double),
)
