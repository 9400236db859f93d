"""Alembic revisions, numbered like the formats that they lead to."""
