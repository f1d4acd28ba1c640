"""SafeOpt as published (Berkenkamp, Schoellig and Krause, 2016), with fixed hyper-parameters.

The spec imports `options`, so SciPy is loaded only with one of the functions below.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gainsafe.strategies.base import Functions
from gainsafe.strategies.safeopt.options import SafeOptOptions

if TYPE_CHECKING:
    from gainsafe.strategies.safeopt.strategy import predict, propose, risk

STRATEGY = Functions(__name__)

__all__ = ["SafeOptOptions", "predict", "propose", "risk"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"{__name__}.strategy"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
