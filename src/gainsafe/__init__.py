"""Tune feedback controllers on real machines, in a few trials, within the owner's limits."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gainsafe.errors import GainsafeError, missing_jax_explained

if TYPE_CHECKING:
    from gainsafe import scenario as scenario
    from gainsafe.identification.identifying import identify as identify
    from gainsafe.tuning import tune as tune

# Loaded on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "Outcome": "gainsafe.runners.outcome",
    "RigFault": "gainsafe.runners.outcome",
    "Spec": "gainsafe.study",
    "Study": "gainsafe.runnable",
    "Trial": "gainsafe.trial",
    "Unsafe": "gainsafe.runners.outcome",
    "certify": "gainsafe.certification",
    "identify": "gainsafe.identification.identifying",
    "tune": "gainsafe.tuning",
}
_PACKAGES = ("certification", "controllers", "export", "gp", "runners", "scenario")

__all__ = ["GainsafeError", *_HOMES, *_PACKAGES]


@missing_jax_explained()
def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"gainsafe.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'gainsafe' has no attribute {name!r}")
