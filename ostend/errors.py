"""The base of every error that Ostend raises on purpose."""

from collections.abc import Sequence


class OstendError(Exception):
    """Its message names the cause and, where there is one, the remedy."""


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few of `names`, quoted for a message."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
