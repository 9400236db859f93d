"""Image search that learns concepts from its users' clicks."""

from typing import TYPE_CHECKING, Any

from ostend.errors import OstendError
from ostend.privacy import silence_telemetry

if TYPE_CHECKING:
    from ostend.collection import Collection

__all__ = ["Collection", "OstendError"]

silence_telemetry()


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help`, workers and `ostend.mixture` do not pay for the catalog.
    if name == "Collection":
        from ostend.collection import Collection

        return Collection
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
