"""The one stream of progress events that the terminal, Prefect and the dashboard show."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int | None = None  # None where the stage cannot be counted


Listener = Callable[[Progress], None]


def ignore(_event: Progress) -> None:
    """The listener of a run that nobody watches."""
