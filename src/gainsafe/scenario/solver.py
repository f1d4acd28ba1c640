"""`solve`: how many scenarios to draw, and what the result may claim."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gainsafe.errors import GainsafeError
from gainsafe.log import Array
from gainsafe.scenario.arguments import check_probability, whole
from gainsafe.scenario.batches import stacked
from gainsafe.scenario.bounds import risk_bound, scenarios_needed
from gainsafe.scenario.greedy import Greedy, GreedyRun
from gainsafe.scenario.local import SMALL
from gainsafe.scenario.program import Program
from gainsafe.scenario.solution import Solution, SolutionStatus
from gainsafe.scenario.stream import Sampler, Stream
from gainsafe.threads import on_one_thread

MAX_SCENARIOS = 20_000_000
MAX_PARAMETERS = 2_000
MAX_SUPPORT = 1_000
STAGE_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 8)  # of beta
GROWTH = 0.25  # with many parameters, a few needless picks cost less than a solve for each

BoundPairs = Sequence[tuple[float | None, float | None]]


@on_one_thread
def solve(
    cost: Callable[..., Any],
    constraint: Callable[..., Any],
    sample: Sampler,
    start: ArrayLike,
    risk: float = 0.01,
    beta: float = 1e-9,
    seed: int = 0,
    bounds: BoundPairs | None = None,
    *,
    method: str = "tight",
    scenarios: int | None = None,
    iterations: int = 200,
) -> Solution:
    """Minimise `cost(theta)` so that `constraint(theta, scenario) <= 0` fails with a chance up to `risk`.

    The minimum is local. The claim holds with confidence 1 - `beta`, if scenarios are independent.

    Args:
        cost: Gives one number, in jax.numpy.
        constraint: Gives a number or an array for one scenario, in jax.numpy. NaN fails.
        sample: `sample(rng, n)` gives n scenarios along the first axis of an array, or of each array in a
            dict or tuple. It must take all its randomness from the NumPy generator `rng`.
        start: The first parameters. They need not be feasible, and must not depend on the scenarios.
        seed: Of the scenarios.
        bounds: A (low, high) for each parameter, with None for an open end.
        method: "tight" tries sample sizes that are fixed in advance. "classic" is the paper's Algorithm 2.
        scenarios: One fixed sample size, in place of those.
        iterations: The limit on each local search, and on their number for one set of picks.
    """
    for name, function in (("cost", cost), ("constraint", constraint), ("sample", sample)):
        if not callable(function):
            raise GainsafeError(f"{name} is {function!r}. Give a function.")
    check_probability("risk", risk)
    theta = _checked_start(start)
    low, high = _checked_bounds(bounds, theta.ravel())
    seed, iterations = whole("seed", seed, 0), whole("iterations", iterations, 1)
    fewest = scenarios_needed(1, risk, beta, method)
    if scenarios is not None:
        stages = [(whole("scenarios", scenarios, 1), beta)]
    else:
        stages = _stages(theta.size, risk, beta) if method == "tight" else [(fewest, beta)]
    if stages[0][0] > MAX_SCENARIOS:
        raise GainsafeError(
            f"This takes {stages[0][0]:,} scenarios, and the limit is {MAX_SCENARIOS:,}. "
            "Allow a higher risk, or ask for fewer scenarios."
        )

    stream = Stream(sample, seed, stages[0][0])
    growth = GROWTH if method == "tight" and theta.size > SMALL else 0.0
    program = Program(cost, constraint, theta, stream)
    greedy = Greedy(program, stream, theta.ravel(), low, high, iterations, growth)
    if method == "classic" and scenarios is None:
        run, share = _sequential(greedy, risk, beta), beta
    else:
        run, share = _staged(greedy, stages, risk, method)
    bound = risk_bound(run.scenarios, len(run.picks), share, method) if run.outcome == "solved" else 1.0
    status, reason = _verdict(run, bound, risk, beta)
    return Solution(
        theta=run.point.theta.reshape(theta.shape),
        cost=run.point.cost,
        status=status,
        reason=reason,
        risk=bound,
        beta=beta,
        scenarios=run.scenarios,
        support=len(run.picks),
        worst_scenario=run.worst.scenario,
        worst_value=run.worst.value,
        support_scenarios=stacked(run.picks),
    )


def _stages(parameters: int, risk: float, beta: float) -> list[tuple[int, float]]:
    """Sample sizes with their shares of beta. Each allows four times the support of the one before."""
    stages: list[tuple[int, float]] = []
    for number, share in enumerate(STAGE_SHARES):
        support = min(3 * min(parameters, 40) * 4**number, MAX_SUPPORT)
        count = scenarios_needed(support, risk, share * beta)
        if count >= MAX_SCENARIOS and scenarios_needed(1, risk, share * beta) <= MAX_SCENARIOS:
            return [*stages, (MAX_SCENARIOS, share * beta)]
        stages.append((count, share * beta))
        if support == MAX_SUPPORT or count > MAX_SCENARIOS:
            break
    return stages


def _staged(
    greedy: Greedy, stages: list[tuple[int, float]], risk: float, method: str
) -> tuple[GreedyRun, float]:
    """Tries each sample size afresh until one suffices. The shares of beta cover the choice among them."""
    for count, share in stages[:-1]:
        greedy.stream.extend(count)
        allowed = 1
        while allowed < MAX_SUPPORT and risk_bound(count, allowed + 1, share, method) <= risk:
            allowed += 1
        run = greedy.run(count, allowed)
        if run.outcome != "crowded":
            return run, share
    count, share = stages[-1]
    greedy.stream.extend(count)
    return greedy.run(count, MAX_SUPPORT), share


def _sequential(greedy: Greedy, risk: float, beta: float) -> GreedyRun:
    """Algorithm 2: add scenarios until (11) is met, and run Algorithm 1 again at each that is violated."""
    run = greedy.run(1, MAX_SUPPORT)
    while run.outcome in ("solved", "unbounded"):
        enough = min(
            max(scenarios_needed(len(run.picks), risk, beta, "classic"), run.scenarios), MAX_SCENARIOS
        )
        greedy.stream.extend(enough)
        violator = greedy.first_violator(run.point.theta, run.scenarios, enough)
        if violator is None:
            return run._replace(scenarios=enough, worst=greedy.worst(run.point.theta, enough)[0])
        run = greedy.run(violator + 1, MAX_SUPPORT)
    return run


def _verdict(run: GreedyRun, bound: float, risk: float, beta: float) -> tuple[SolutionStatus, str]:
    passed = f"All {run.scenarios:,} scenarios pass, with a support of {len(run.picks)}."
    match run.outcome:
        case "solved" if bound <= risk:
            return "certified", f"{passed} The risk is at most {bound:.3g}, with confidence 1 - {beta:g}."
        case "solved":
            return "too_few_scenarios", (
                f"{passed} That bounds the risk only by {bound:.3g}, not by {risk:g}. "
                "Use more scenarios, or allow a higher risk."
            )
        case "unbounded":
            return "unbounded", "The cost keeps falling as the parameters grow. Give them bounds."
        case "crowded":
            return "unconverged", (
                f"Scenarios are still violated after {len(run.picks)} were picked. Use fewer parameters."
            )
        case "unconverged":
            return "unconverged", (
                "The local search did not converge. Raise `iterations`, or smooth and rescale the problem."
            )
    if not np.isfinite([run.point.cost, run.worst.value]).all():
        return "infeasible", (
            "The cost or a constraint was NaN or infinite wherever the search went. "
            "Check them at the start, on `worst_scenario`."
        )
    return "infeasible", (
        f"The problem looks infeasible: no parameters were found that pass {len(run.picks)} picked "
        f"scenario(s), and the worst is violated by {run.worst.value:.3g}. Look at `worst_scenario`, then "
        "widen the bounds, relax the constraint or try another start."
    )


def _checked_start(start: ArrayLike) -> Array:
    try:
        theta = np.array(start, dtype=float)
    except (TypeError, ValueError):
        theta = np.array([])
    if not theta.size or not np.isfinite(theta).all():
        raise GainsafeError(f"The start is {start!r}. Give a finite number for each parameter.")
    if theta.size > MAX_PARAMETERS:
        raise GainsafeError(f"There are {theta.size:,} parameters. Use at most {MAX_PARAMETERS:,}.")
    return theta


def _checked_bounds(bounds: BoundPairs | None, start: Array) -> tuple[Array, Array]:
    pairs = [(None, None)] * len(start) if bounds is None else bounds
    try:
        filled = [(-np.inf if low is None else low, np.inf if high is None else high) for low, high in pairs]
        table = np.array(filled, dtype=float)
    except (TypeError, ValueError):
        table = np.array([])
    if table.shape != (len(start), 2) or not np.all(table[:, 0] <= table[:, 1]):
        raise GainsafeError(
            f"The bounds are {bounds!r}. Give a list of {len(start)} (low, high), with low up to high."
        )
    for index in np.flatnonzero((start < table[:, 0]) | (start > table[:, 1])):
        raise GainsafeError(
            f"Parameter {index} starts at {start[index]:g}, outside its bounds {table[index].tolist()}. "
            "Start it within them."
        )
    return table[:, 0], table[:, 1]
