"""Gaussian processes: kernels, conditioning, draws, and fitting with priors.

The kernels need NumPy alone. SciPy is loaded with `GP` or `fit`, on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gainsafe.gp.kernels import Constant, Kernel, Linear, Matern32, Matern52, SquaredExponential

if TYPE_CHECKING:
    from gainsafe.gp.fitting import fit
    from gainsafe.gp.process import GP, Prediction

_HOMES = {"GP": "process", "Prediction": "process", "fit": "fitting"}

__all__ = [
    "GP",
    "Constant",
    "Kernel",
    "Linear",
    "Matern32",
    "Matern52",
    "Prediction",
    "SquaredExponential",
    "fit",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gainsafe.gp.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gainsafe.gp' has no attribute {name!r}")
