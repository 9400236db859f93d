"""Each pipeline as the list of its steps. `from ostend.flows import learn_flow` gives a Prefect flow."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    # On demand, as `Collection` runs the same pipelines without importing Prefect.
    if not name.endswith("_flow"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.tracked.{name.removesuffix('_flow')}"), name)
