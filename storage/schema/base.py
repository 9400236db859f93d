"""The collection itself, and the runs that work on it. Times are seconds since the epoch."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, MetaData, Table, Text

TABLES = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers rows by itself only for a column that is spelled INTEGER, which has 64 bits there.
Id = BigInteger().with_variant(Integer(), "sqlite")

collection = Table(
    "collection",
    TABLES,
    Column("uid", Text, primary_key=True),  # there is one row
    Column("created", Double, nullable=False),
    Column("encoder", Id, nullable=False),
    Column("generation", BigInteger, nullable=False),  # rises with each change that a search must notice
    Column("live_version", Id),
    Column("held", Boolean, nullable=False),  # rolled back: no new model goes live until released
    Column("next_concept", BigInteger, nullable=False),
)

encoders = Table(
    "encoders",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("spec", JSON, nullable=False),
    Column("width", Integer),  # known with the first vector
)

leases = Table(
    "leases",
    TABLES,
    Column("name", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("expires", Double, nullable=False),
)

runs = Table(
    "runs",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("flow", Text, nullable=False),
    Column("lease", Text, nullable=False),  # its token: a run with no end and no lease was killed
    Column("started", Double, nullable=False),
    Column("ended", Double),
    Column("error", Text),
    Column("prefect_run", Text),
)
