"""Strategy `scores`: safe Bayesian optimisation from each trial's numbers, with no setting to choose."""

from gainsafe.strategies.scores.strategy import predict, propose, recommend, risk

__all__ = ["predict", "propose", "recommend", "risk"]
