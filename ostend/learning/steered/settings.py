"""A method's settings, checked as they come from the user."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self

from ostend.errors import OstendError, some_of

CRITERIA = ("bic", "aic", "mml")


def between(default: float, least: float, most: float = math.inf) -> Any:
    """A numeric setting, whole if its default is."""
    return field(default=default, metadata={"least": least, "most": most})


@dataclass(frozen=True)
class MixtureSettings:
    criterion: str = "aic"  # proposes the component counts where the user names none
    dimensions: int = between(32, 1, 256)  # principal axes that the mixture is fitted in, at most
    regularisation: float = between(0.01, 1e-6, 100)  # added to each variance; the mean variance is 1
    floor: float = between(0.01, 1e-9, 1)  # epsilon of eq. 25
    overlap: float = between(0.25, 0, 100)  # rho: pages' worth of images that scored experiences may share
    independent_sets: int = between(8, 1, 1000)
    page: int = between(20, 1)  # l

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = {setting.name: setting for setting in fields(cls)}
        if unknown := sorted(options.keys() - known.keys()):
            raise OstendError(f"This method has no option {some_of(unknown)}. It has: {', '.join(known)}.")
        if options.get("criterion", cls.criterion) not in CRITERIA:
            raise OstendError(f"The option 'criterion' must be one of {', '.join(CRITERIA)}.")
        checked = dict(options)
        for name in options.keys() - {"criterion"}:
            checked[name] = _number(name, options[name], known[name].type is int, **known[name].metadata)
        return cls(**checked)


def _number(name: str, value: Any, whole: bool, least: float, most: float) -> float:
    right_type = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (right_type and math.isfinite(value) and least <= value <= most):
        limits = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
        raise OstendError(f"The option {name!r} must be a {'whole ' * whole}number {limits}, not {value!r}.")
    return int(value) if whole else float(value)
