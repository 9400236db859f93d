"""The EM kernel and GaussianMixture: arrays in, arrays out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ostend.mixture.estimator import GaussianMixture

__all__ = ["GaussianMixture"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: search needs only `parameters`, and cannot wait for Numba and scikit-learn.
    if name == "GaussianMixture":
        from ostend.mixture.estimator import GaussianMixture

        return GaussianMixture
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
