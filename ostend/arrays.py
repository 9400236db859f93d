"""The array types that the layers pass to each other, and finding ids in them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Bundle:
    """Anything that is stored: named numeric arrays and JSON. No pickle, so any version can read it."""

    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def find_sorted(sorted_ids: Ints, wanted: Ints) -> tuple[Bools, Ints]:
    """Which of `wanted` are among `sorted_ids`, and where those are."""
    at = np.searchsorted(sorted_ids, wanted)
    found = at < len(sorted_ids)
    found[found] = sorted_ids[at[found]] == wanted[found]
    return found, at[found]
