"""Alembic runs this inside the write transaction that `formats.migrate` hands it."""

from alembic import context

from ostend.storage.schema import every_table

# The tables are given for their naming convention.
context.configure(
    context.config.attributes["connection"], target_metadata=every_table(), transactional_ddl=True
)
context.run_migrations()
