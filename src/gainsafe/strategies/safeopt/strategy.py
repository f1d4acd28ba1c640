"""SafeOpt's fitted model, and what it says about its own progress."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from gainsafe.log import Array
from gainsafe.strategies import rules
from gainsafe.strategies.evidence import Forecast, Progress, Proposal
from gainsafe.strategies.safeopt.choice import SafeChoice, choose
from gainsafe.strategies.safeopt.continuous import choose_anywhere
from gainsafe.strategies.safeopt.domains import Grid
from gainsafe.strategies.safeopt.problem import SafeOptProblem

Z95 = 1.96


@dataclass(frozen=True)
class SafeOptModel:
    problem: SafeOptProblem

    def propose(self) -> Proposal:
        rules.require_safe_trial(self.problem.evidence)
        return _next_trial(self.problem)

    def predict(self, values: Array, names: Iterable[str] | None = None) -> dict[str, Forecast]:
        """What a trial would measure, noise included: the objective and each limited metric, or `names`."""
        forecasts = _forecasts(self.problem, values)
        return forecasts if names is None else {name: forecasts[name] for name in names if name in forecasts}

    def risk(self, values: Array) -> Array:
        """The chance of breaking any limit, if the hyper-parameters are right; 1 beside a failure."""
        forecasts = _forecasts(self.problem, values)
        keeps = self.problem.clear_of_failures(values).astype(float)
        for limit in self.problem.limits:
            if limit.metric not in forecasts:
                return np.ones(len(values))
            forecast = forecasts[limit.metric]
            keeps *= ndtr(Z95 * limit.margin(forecast.mean) / (forecast.high - forecast.mean))
        return 1 - keeps


def _next_trial(problem: SafeOptProblem) -> Proposal:
    evidence = problem.evidence
    notes = []
    if rules.surprises(evidence.history[-1].predicted, evidence.history[-1].metrics):
        notes.append(
            f"Trial {evidence.history[-1].number} was a surprise, so the safe set cannot be trusted. "
            "Shorten safeopt.length_scale, or raise safeopt.variance or safeopt.noise."
        )
    choice = None
    if evidence.objective in problem.models:
        gridded = problem.inputs.options.grid is not None
        choice = _on_grid(problem) if gridded else None
        if choice is None:
            choice = choose_anywhere(problem)
            if gridded and choice:
                notes.append("No new grid point is safe yet, so this trial lies between them.")
    if choice is None:
        values = _fallback(problem)
        progress: Progress = "stalled"
        notes.append(
            "The model calls no gains safe, so this repeats a safe trial, which narrows its bounds. "
            "If that does not help, loosen the nearest limit or check safeopt.noise."
            if evidence.objective in problem.models
            else f"No trial has a value for {evidence.objective} yet, so this repeats a safe one."
        )
    else:
        values, progress = choice.values, _progress(problem, choice)
        if progress == "stalled":
            notes.append(
                "The model sees nothing left to learn, but it was wrong before, has found nothing better "
                "than the start, or cannot rank the gains for noise. Check safeopt.length_scale, "
                "safeopt.variance and safeopt.noise, or use strategy 'scores'."
            )
    predicted = {name: forecast.at(0) for name, forecast in _forecasts(problem, values[None]).items()}
    return Proposal(evidence.space.params(values), "safeopt", predicted, progress, tuple(notes))


def _on_grid(problem: SafeOptProblem) -> SafeChoice | None:
    """The grid's choice, or None if it holds nothing safe, or only a point that has been tried."""
    choice = choose(problem, Grid(problem.inputs))
    if choice is None or len(choice.safe) > 1:
        return choice
    return None if problem.distance_from_safe(choice.values) < 1e-9 else choice


def _forecasts(problem: SafeOptProblem, values: Array) -> dict[str, Forecast]:
    forecasts = {}
    for name, model in problem.models.items():
        posterior = model.gp.predict(problem.inputs.points(values))
        half_width = Z95 * np.hypot(posterior.sd, model.gp.noise)
        forecasts[name] = Forecast(posterior.mean, posterior.mean - half_width, posterior.mean + half_width)
    return forecasts


def _fallback(problem: SafeOptProblem) -> Array:
    """The safe trial with the most room to its limits under the present conditions."""
    inputs, space = problem.inputs, problem.evidence.space
    values = space.snap(problem.anchors, problem.anchors)
    points, room = inputs.points(values), np.full(len(values), np.inf)
    for constraint in problem.constraints:
        room = np.minimum(
            room, constraint.clearance(points, constraint.model.gp.predict(points)) / constraint.model.scale
        )
    return values[np.lexsort([room, problem.clear_of_failures(values)])[-1]]


def _progress(problem: SafeOptProblem, choice: SafeChoice) -> Progress:
    """The state of the search. It is over once each model's sd at the next trial is within its noise."""
    evidence, models = problem.evidence, problem.models.values()
    spreads = zip(choice.sd, models, strict=True)
    informative = any(sd > max(model.gp.noise, model.threshold / 2) for sd, model in spreads)
    if informative or len(evidence.history) <= 2 * len(evidence.space.names) + 2:
        return "searching"
    sign = 1 if evidence.maximize else -1
    scores = [
        sign * seen.metrics[evidence.objective]
        for seen in evidence.history
        if seen.safe and evidence.objective in seen.metrics
    ]
    improved = bool(scores) and max(scores) > scores[0] + 2 * problem.models[evidence.objective].gp.noise
    misled = any(rules.surprises(seen.predicted, seen.metrics) for seen in evidence.history)
    # The bounds say what is left only if they have held, and a search that never moved has not tested them.
    left = choice.possible_gain / max(abs(scores[0]), abs(max(scores))) if improved and not misled else np.inf
    return rules.progress(next_gain=0.0, possible_gain=left, since_best=0, patience=0)
