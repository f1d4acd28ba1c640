"""Strategy `scores`: safe Bayesian optimisation from each trial's numbers, with no setting to choose.

From the bottom up: `coordinates` places the `trials`, and a `surrogate` models one metric. `step_length`,
`margin`, `damping` and `failure_model` say what is safe, and `posterior` joins them. `acquisition` or
`simulation_prior` values the `candidates`; `proposing` chooses, and `convergence` says when to stop.
"""

from gainsafe.strategies.scores.model import Scores, ScoresModel

STRATEGY = Scores()

__all__ = ["STRATEGY", "ScoresModel"]
