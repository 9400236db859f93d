"""What `serve` and its agent tell each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ostend.flows.service.home import DaskAccess, PrefectAccess


@dataclass(frozen=True)
class Ask:
    """For a run now. One without parameters is skipped if it has nothing to do."""

    job: str
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentOrders:
    collection: Path
    prefect: PrefectAccess | None
    scheduler: str | None
    workers: int | None
    first: tuple[Ask, ...]


@dataclass(frozen=True)
class Ready:
    links: dict[str, str] = field(repr=False)
    dask: DaskAccess | None


@dataclass(frozen=True)
class Busy:
    line: str | None


@dataclass(frozen=True)
class Said:
    """A line for the terminal."""

    line: str


@dataclass(frozen=True)
class Ended:
    error: str | None  # None where it only wants a fresh start
