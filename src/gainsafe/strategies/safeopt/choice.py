"""One step of SafeOpt on a finite domain: the widest of the maximisers and the expanders."""

from dataclasses import dataclass

import numpy as np

from gainsafe.log import Array, Indices
from gainsafe.strategies.safeopt.domains import Domain
from gainsafe.strategies.safeopt.expanders import first_expander
from gainsafe.strategies.safeopt.problem import SafeOptProblem
from gainsafe.strategies.safeopt.safe_set import safe_set


@dataclass(frozen=True, eq=False)
class SafeChoice:
    """The next trial's values, and the safe set that they came from."""

    values: Array
    sd: Array  # of each model there
    safe: Indices
    possible_gain: float  # of the objective over the safe set: its most hopeful bound, less its best mean


def choose(problem: SafeOptProblem, domain: Domain) -> SafeChoice | None:
    """The next trial in a domain, or None if no point there is safe."""
    safe = safe_set(problem, domain)
    if not len(safe.indices):
        return None
    models = list(problem.models.values())
    sd = safe.sd
    if problem.evidence.pending:
        sd = np.array([problem.expecting(model).predict(domain.points(safe.indices)).sd for model in models])
    scale, unit, threshold = np.array([(m.scale, m.unit, m.threshold) for m in models]).T[..., None]
    width = (sd / scale).max(axis=0)

    value = safe.mean[0] if problem.evidence.maximize else -safe.mean[0]
    maximisers = value + problem.beta * safe.sd[0] >= (value - problem.beta * safe.sd[0]).max()
    chosen = np.flatnonzero(maximisers)[width[maximisers].argmax()]

    # Only an expander that is wider than the maximisers can be chosen, so the widest are tested first.
    # As in safeopt 0.16, the bar is the objective's width, and the order is in the user's own units.
    wide = ~maximisers & (width > sd[0, maximisers].max() / scale[0]) & (2 * sd > threshold).any(axis=0)
    candidates = np.flatnonzero(wide)
    candidates = candidates[np.argsort(-(sd[:, candidates] / unit).max(axis=0))]
    candidates = candidates[: np.flatnonzero(width[candidates] > width[chosen]).max(initial=-1) + 1]
    first = first_expander(problem.constraints, domain, safe, safe.indices[candidates])
    if first is not None and width[candidates[first]] > width[chosen]:
        chosen = candidates[first]
    possible_gain = float((value + problem.beta * safe.sd[0]).max() - value.max())
    return SafeChoice(domain.values(safe.indices[[chosen]])[0], sd[:, chosen], safe.indices, possible_gain)
