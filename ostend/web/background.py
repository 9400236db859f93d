"""What the web app may ask of whatever runs flows beside it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Background:
    links: Callable[[], dict[str, str]] = dict  # to Prefect's and Dask's own pages, by name
    learn: Callable[[], object] | None = None  # asks for a run and returns at once
    busy: Callable[[], str | None] = lambda: None  # one line on what is running
