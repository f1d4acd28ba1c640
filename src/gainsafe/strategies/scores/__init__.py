"""Strategy `scores`: safe Bayesian optimisation from each trial's numbers, with no setting to choose."""

from gainsafe.strategies.base import Functions
from gainsafe.strategies.scores.strategy import predict, propose, recommend, risk

STRATEGY = Functions(__name__)

__all__ = ["predict", "propose", "recommend", "risk"]
