"""SafeOpt as published (Berkenkamp, Schoellig and Krause, 2016), with fixed hyper-parameters."""

from gainsafe.strategies.base import Model
from gainsafe.strategies.evidence import Evidence
from gainsafe.strategies.safeopt_options import SafeOptOptions


class SafeOpt:
    models_plant = False

    def fit(self, evidence: Evidence) -> Model:
        # Naming this strategy must not wait for SciPy.
        from gainsafe.strategies.safeopt.problem import SafeOptProblem
        from gainsafe.strategies.safeopt.strategy import SafeOptModel

        return SafeOptModel(SafeOptProblem(evidence))


STRATEGY = SafeOpt()

__all__ = ["STRATEGY", "SafeOptOptions"]
