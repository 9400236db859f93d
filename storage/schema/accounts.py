"""A team's accounts, and the tokens that stand for them. Neither can be recomputed."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Table, Text

from ostend.storage.schema.base import TABLES, Id

accounts = Table(
    "accounts",
    TABLES,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password", Text, nullable=False),  # its Argon2id hash
    Column("created", Double, nullable=False),
)

access_tokens = Table(
    "access_tokens",
    TABLES,
    Column("id", Id, primary_key=True),
    Column("account", Text, ForeignKey("accounts.name"), nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),  # SHA-256 of a secret that is shown once
    Column("label", Text, nullable=False),
    Column("browser", Boolean, nullable=False),  # given at sign-in, and not made for a script
    Column("created", Double, nullable=False),
    Column("expires", Double),
    sqlite_autoincrement=True,
)
