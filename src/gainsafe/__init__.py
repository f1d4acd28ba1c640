"""Tune feedback controllers on real machines, in a few trials, within the owner's limits.

`tune` gives gains from one log, and `identify` a model of the plant. A `Study` tunes trial by trial, as its
`Spec` says. `certify` gives gains with a certificate, from data on the dynamics.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gainsafe.errors import GainsafeError, missing_jax_explained

__all__ = [
    "GainsafeError",
    "Outcome",
    "RigFault",
    "Spec",
    "Study",
    "Trial",
    "Unsafe",
    "certification",
    "certify",
    "controllers",
    "export",
    "gp",
    "identify",
    "report",
    "runners",
    "scenario",
    "tune",
]

# Loaded on first use, so that a command pays only for the libraries it needs. The other names are packages.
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

if TYPE_CHECKING:
    from gainsafe import certification, controllers, export, gp, report, runners, scenario
    from gainsafe.certification import certify
    from gainsafe.identification.identifying import identify
    from gainsafe.runnable import Study
    from gainsafe.runners.outcome import Outcome, RigFault, Unsafe
    from gainsafe.study import Spec
    from gainsafe.trial import Trial
    from gainsafe.tuning import tune
else:

    @missing_jax_explained()
    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        if name in __all__:
            return import_module(f"gainsafe.{name}")
        raise AttributeError(f"module 'gainsafe' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
