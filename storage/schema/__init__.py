"""The catalog's tables, one module an area. docs/storage.md describes the stored format."""

from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import MetaData

from ostend.storage.schema.base import TABLES

FORMAT = 2  # also the newest Alembic revision


def every_table() -> MetaData:
    for area in iter_modules(__path__):
        import_module(f"{__name__}.{area.name}")
    return TABLES
