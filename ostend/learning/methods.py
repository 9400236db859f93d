"""The learning methods, by name."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from ostend.errors import OstendError

if TYPE_CHECKING:
    from ostend.learning.contract import Method

METHODS = ("consensus", "ssem", "robust")
DEFAULT_METHOD = "consensus"


def method_named(name: str) -> "Method":
    if name not in METHODS:
        raise OstendError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return cast("Method", import_module(f"ostend.learning.{name}"))
