"""Format 2: copies of a collection keep clear of each other, and the concept index has other arrays."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

TRIGGERS = {
    ("DELETE", "segments"): "VALUES (OLD.path, NULL)",
    ("DELETE", "packs"): "VALUES (OLD.path, NULL)",
    ("INSERT", "tags"): "SELECT json_extract(value, '$[0]'), NULL FROM versions, json_each(versions.stored) "
    "WHERE versions.id = NEW.version",
}


def upgrade() -> None:
    op.create_table(
        "home",
        sa.Column("inode", sa.Text(), primary_key=True),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("claimed", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "writers",
        sa.Column("token", sa.Text(), primary_key=True),
        sa.Column("inherited", sa.Boolean(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "spared",
        sa.Column("path", sa.Text(), primary_key=True),
        sa.Column("until", sa.Double()),
        sqlite_with_rowid=False,
    )
    if op.get_bind().dialect.name == "sqlite":
        for (change, table), rows in TRIGGERS.items():
            op.execute(
                f"CREATE TRIGGER spare_{table} AFTER {change} ON {table} "
                f"BEGIN REPLACE INTO spared {rows}; END"
            )
    op.add_column("images", sa.Column("taken", sa.Double()))
    op.execute(
        "UPDATE images SET taken = (SELECT taken FROM contents WHERE hash = content) "
        "WHERE content IS NOT NULL"
    )
    absent = ~sa.column("present", sa.Boolean())
    op.create_index("ix_images_absent", "images", ["id"], sqlite_where=absent, postgresql_where=absent)
    op.create_index("ix_entries_kind_user", "entries", ["kind", "user"])
