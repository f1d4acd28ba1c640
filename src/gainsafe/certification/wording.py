"""A certificate's claim, assumptions and causes, in words."""

import numpy as np

from gainsafe.certification.certificate import Guarantee
from gainsafe.certification.problem import Problem
from gainsafe.certification.rollouts import STEP_MARGIN, Check

MAX_MISSING = 0.05  # of the model's variance, that its draws may lack


def tracking_claim(problem: Problem, check: Check, risk: float, beta: float) -> str:
    return (
        f"Certified: the tracking error stays within {problem.error_bound:g} for {problem.horizon:g} s, "
        f"except with probability at most {risk:.3g} over the learned model and the initial errors "
        f"(confidence 1 - {beta:g}). All {len(check.failed):,} fresh rollouts kept it; the largest error was "
        f"{check.outcomes.peak.max():.3g}."
    )


def decrease_claim(problem: Problem, risk: float, beta: float) -> str:
    return (
        f"Certified: the Lyapunov function falls at all but a share {risk:.3g} of uniformly drawn states "
        f"whose error has a size above {problem.error_bound:g} (confidence 1 - {beta:g}). This does not "
        "bound the tracking error."
    )


def assumptions(problem: Problem, guarantee: Guarantee, method: str) -> list[str]:
    dynamics = problem.dynamics
    known = "learned too" if dynamics.samples.regressors.shape[1] > 1 else "as the prior gives it"
    model = (
        f"The plant is like a draw from the model learned from {len(dynamics.samples.errors):,} points, with "
        f"the input matrix {known}. "
        "It has no other states, no delay and no outside disturbance, and does not change."
    )
    if guarantee == "lyapunov_decrease_share":
        sequential = ["Bound (11) holds although sampling stopped once it was met, as in the paper."]
        return [
            model,
            f"States are uniform in the box {problem.corners.T.tolist()}, and the model's error at each is "
            "Gaussian. Few of them lie near the reference.",
            "The controller is continuous, sees the exact state and has no input limits.",
            "The Lyapunov function's rate is as the control law gives it.",
            *sequential * (method == "classic"),
        ]
    limits = (
        "are unlimited"
        if problem.input_limits is None
        else f"are clipped to {_listed(problem.input_range.T)}"
    )
    sees = "the exact state"
    if np.any(problem.sensor_noise):
        sees = f"the state with white noise of standard deviation {_listed(problem.sensor_noise)}"
    weighted = f", weighted by {problem.weights.tolist()}" if np.any(problem.weights != 1) else ""
    return [
        model,
        f"The error is the Euclidean norm of state minus reference{weighted}. It starts uniformly within a "
        f"ball of radius {problem.initial_radius:g}.",
        f"The controller runs at {problem.rate:g} Hz, holds its output between samples, and sees {sees}. "
        f"Its outputs {limits}.",
        f"The reference is the one given, from 0 to {problem.horizon:g} s. Leaving the box "
        f"{problem.corners.T.tolist()} counts as a failure.",
    ]


def model_fault(problem: Problem, missing: float) -> str | None:
    """Why no rollout on this model would prove anything."""
    if problem.dynamics.calibration.overconfident:
        return (
            f"The learned model is overconfident: {problem.dynamics.calibration} Add data, add to the prior "
            "what it lacks (friction, another state), or try a rougher kernel."
        )
    if missing > MAX_MISSING:
        return (
            "The model's error is too rough to draw along the reference: draws would lack up to "
            f"{missing:.0%} of its variance. Use a smoother kernel or fewer features, or improve the prior."
        )
    return None


def rollout_fault(problem: Problem, check: Check, infeasible: bool) -> str:
    """`infeasible` says that no parameters made the Lyapunov function fall."""
    outcomes, failed = check.outcomes, check.failed
    if not failed.any():
        return (
            f"The simulation does not converge: with {check.substeps} substeps in each controller step, "
            f"halving them moves the largest error by {check.step_change:.3g}. "
            "Smooth the prior's stiff terms."
        )
    peak, saturated = outcomes.peak[failed].max(), outcomes.saturated[failed].mean()
    counted = f"{failed.sum():,} of {len(failed):,} rollouts"
    if peak <= problem.error_bound and outcomes.left_box.any():
        return f"{counted} left the box of states. Widen the box, or move the reference from its edge."
    reached = f"reaching {peak:.3g}" if np.isfinite(peak) else "and some diverged"
    cause = "Add data, widen the bound, lower the initial error or raise the controller's rate."
    if infeasible:
        cause = "No parameters within their bounds make the Lyapunov function fall. Check both."
    elif saturated > 0.02:
        cause = (
            f"Their input was at its limit {saturated:.0%} of the time. Ask for a gentler reference or "
            "a wider bound, or raise the input limits."
        )
    return (
        f"{counted} broke the bound of {problem.error_bound:g} or came within {STEP_MARGIN:.0%} of it, "
        f"{reached}. {_unknown_input(problem) or cause}"
    )


def _unknown_input(problem: Problem) -> str | None:
    """Where G is learned, the data may leave even its sign open."""
    dynamics = problem.dynamics
    terms = dynamics.terms(problem.references(np.linspace(0, problem.horizon, 100))[0])
    mean, covariance = dynamics.error.predict(terms.features)
    if mean.shape[-1] == 1:
        return None
    size = np.linalg.norm(terms.input_matrix + terms.error_matrix @ mean[..., 1:], axis=1)
    spread = np.sqrt(np.einsum("nso,noaa->na", terms.error_matrix**2, covariance[..., 1:, 1:]))
    worst = np.unravel_index(np.argmax(3 * spread - size), size.shape)
    if 3 * spread[worst] <= size[worst]:
        return None
    return (
        f"The data do not show what input {worst[1]} does on the reference: its effect is {size[worst]:.2g}, "
        f"with a standard deviation of {spread[worst]:.2g}. Record data there with an input that varies "
        "independently of the state."
    )


def _listed(values: object) -> str:
    return str(np.asarray(values, float).tolist())
