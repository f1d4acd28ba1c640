"""`certify` and `recheck`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from gainsafe.certification import one_gain, refusals, wording
from gainsafe.certification.certificate import Certificate, Design, Guarantee
from gainsafe.certification.decrease import Decrease
from gainsafe.certification.informative import informative_states
from gainsafe.certification.loop import ClosedLoop
from gainsafe.certification.problem import Problem, check_problem
from gainsafe.certification.rollouts import check, pilot, rollouts_needed
from gainsafe.certification.search import (
    ATTEMPT_SHARES,
    PILOT_STREAM,
    RECHECK_STREAM,
    GainSearch,
    random_stream,
)
from gainsafe.certification.verdicts import finite_or_none, granted, judged, refused
from gainsafe.errors import GainsafeError
from gainsafe.scenario import Solution
from gainsafe.scenario.arguments import check_probability, whole
from gainsafe.threads import on_one_thread


@on_one_thread
def certify(
    problem: Problem,
    *,
    risk: float = 0.01,
    beta: float = 1e-9,
    seed: int = 0,
    guarantee: Guarantee = "tracking_error",
    method: str = "tight",
    suggestions: int = 10,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> Certificate:
    """Low-cost parameters for `problem`'s control law, with a certificate or the reason that there is none.

    Args:
        risk: The chance of failure to allow, over the learned model and the initial errors.
        beta: The chance that the certificate itself is wrong.
        seed: Of all the random draws.
        guarantee: "tracking_error" is the error bound itself, on closed-loop rollouts.
            "lyapunov_decrease_share" is the paper's certificate, which does not bound the error.
        method: "tight", or with the paper's certificate "classic", which is its Algorithm 2.
        suggestions: How many states to name for more data.
        progress: Called with the number of candidates tried so far, and None for their total.
    """
    check_problem(problem)
    check_probability("risk", risk)
    check_probability("beta", beta)
    seed, suggestions = whole("seed", seed, 0), whole("suggestions", suggestions, 0)
    if guarantee not in get_args(Guarantee):
        raise GainsafeError(f"The guarantee is {guarantee!r}. Choose one of {get_args(Guarantee)}.")
    if guarantee == "tracking_error":
        if method != "tight":
            raise GainsafeError(
                f"The method {method!r} goes with the guarantee 'lyapunov_decrease_share'. Set that."
            )
        rollouts_needed(risk, min(ATTEMPT_SHARES) * beta)
        decrease = Decrease(problem, near=0.5)
        radius, solution, verdict = _tracking(
            GainSearch(decrease, ClosedLoop(problem), risk, beta, seed, progress)
        )
    else:
        decrease, radius = Decrease(problem, near=0.0), problem.error_bound
        solution = decrease.solve(radius, risk=risk, beta=beta, seed=seed, method=method)
        fault = refusals.model_fault(problem, 0.0) or (None if solution.certified else solution.reason)
        verdict = (
            refused(fault)
            if fault
            else granted(wording.decrease_claim(problem, solution.risk, beta), solution.risk)
        )

    law = problem.law
    if guarantee == "tracking_error" and one_gain.applies(law):
        decrease = Decrease(problem, near=1.0)  # only the model near the reference sets that gain
    wanted = (
        informative_states(decrease, solution.theta, radius, suggestions, seed).tolist()
        if suggestions
        else []
    )
    return Certificate(
        guarantee=guarantee,
        parameters=dict(zip(law.names, solution.theta.tolist(), strict=True)),
        bounds={p.name: (finite_or_none(p.low), finite_or_none(p.high)) for p in law.parameters},
        beta=beta,
        seed=seed,
        assumptions=wording.assumptions(problem, guarantee, method),
        design=Design(
            radius=float(radius),
            scenarios=solution.scenarios,
            support=solution.support,
            support_states=solution.support_scenarios.state.tolist(),
            worst_state=solution.worst_scenario.state.tolist(),
        ),
        informative_states=wanted,
        **_setting(problem),
        **verdict,
    )


@on_one_thread
def recheck(certificate: Certificate, problem: Problem, *, seed: int | None = None) -> Certificate:
    """The tracking bound for the certificate's parameters, on fresh rollouts of `problem`.

    The problem may have new data or conditions, which the result records. Without a seed it takes a new one.
    """
    check_problem(problem)
    if tuple(certificate.parameters) != problem.law.names:
        raise GainsafeError(
            f"The certificate has the parameters {list(certificate.parameters)[:6]}, and the law "
            f"{list(problem.law.names)[:6]}. Give the problem that it was made for."
        )
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else whole("seed", seed, 0)
    loop, theta, beta = ClosedLoop(problem), np.array(certificate.theta), certificate.beta
    check_probability("The certificate's beta", beta)
    if not 0 < certificate.risk < 1:
        raise GainsafeError(
            "This certificate certifies nothing, so there is nothing to recheck. Certify again."
        )
    substeps = pilot(loop, theta, random_stream(seed, PILOT_STREAM), loop.substeps).substeps
    # A lowest gain fails a batch now and then. So what is unchanged gets as many batches as `certify` had.
    shares = ATTEMPT_SHARES if certificate.covers(problem, loop.signature(theta)) else (1.0,)
    for number, share in enumerate(shares):
        stream, count = (
            random_stream(seed, RECHECK_STREAM, number),
            rollouts_needed(certificate.risk, share * beta),
        )
        if (fresh := check(loop, theta, stream, count, substeps, whole=True)).passed:
            break
    setting = _setting(problem)
    for name, value in vars(setting["conditions"]).items():
        if not np.array_equal(value, before := getattr(certificate.conditions, name)):
            setting["notes"].append(f"{name} was {before} when first certified, and is {value} here.")
    return replace(
        certificate,
        guarantee="tracking_error",
        seed=seed,
        assumptions=wording.assumptions(problem, "tracking_error", "tight"),
        **setting,
        **judged(
            loop, theta, fresh, share * beta, beta, refusals.model_fault(problem, loop.functions.missing)
        ),
    )


def _tracking(search: GainSearch) -> tuple[float, Solution, dict[str, Any]]:
    """Searches for gains that keep the error bound. Returns the radius, the solution and the verdict."""
    problem = search.loop.problem
    if fault := refusals.model_fault(problem, search.loop.functions.missing):
        solution = search.decrease.solve(
            problem.error_bound, risk=search.risk, beta=search.beta, seed=search.seed
        )
        return problem.error_bound, solution, refused(fault)
    single = one_gain.applies(problem.law)
    tried = search.run(one_gain.proposals if single else GainSearch.by_radius)
    fresh = [candidate for candidate in tried if candidate.beta is not None]
    best = (
        fresh[-1]
        if fresh
        else min(tried, key=lambda c: np.quantile(c.check.outcomes.peak, 0.9, method="lower"))
    )
    infeasible, fault = best.solution.status == "infeasible" and not single, None
    if not best.certified:
        fault = refusals.rollout_fault(problem, best.check, infeasible)
    return (
        best.radius,
        best.solution,
        judged(search.loop, best.solution.theta, best.check, best.beta, search.beta, fault),
    )


def _setting(problem: Problem) -> dict[str, Any]:
    """The fields of a certificate that describe the problem and its model."""
    dynamics = problem.dynamics
    carried = [
        f"Each rollout has a disturbance beside the model, since {found}."
        for found in dynamics.patterns
        if not found.gross
    ]
    return {
        "conditions": problem.conditions,
        "calibration": dynamics.calibration,
        "reference_outside_data": float(refusals.outside_data(problem)[2].mean()),
        "notes": [str(dynamics.calibration), *carried, *dynamics.notes],
    }
