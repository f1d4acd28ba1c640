"""Why nothing is certified, and the next step."""

import numpy as np

from gainsafe.certification.coverage import MARGIN
from gainsafe.certification.problem import Problem
from gainsafe.certification.rollouts import STEP_MARGIN, RolloutCheck
from gainsafe.log import Array, Mask

MAX_MISSING = 0.05  # of the model's variance, that its draws may lack
MOMENTS = 2000  # at which the reference is set against the data


def model_fault(problem: Problem, missing: float) -> str | None:
    """Why no rollout on this model would prove anything."""
    if problem.dynamics.calibration.overconfident:
        return (
            f"The learned model is overconfident: {problem.dynamics.calibration} Add data, add to the prior "
            "what it lacks (friction, another state), or try a rougher kernel."
        )
    for pattern in problem.dynamics.patterns:
        if pattern.gross:
            return (
                f"The model does not fit its data: {pattern}. Check the units, and let the model learn that "
                "part: declare the rate uncertain, keep the state among the features, leave "
                "learn_input_matrix unset, or give the input as the force that it makes."
            )
    if fault := _states_outside(problem) or _inputs_outside(problem):
        return fault
    if missing > MAX_MISSING:
        return (
            "The model's error is too rough to draw along the reference: draws would lack up to "
            f"{missing:.0%} of its variance. Use a smoother kernel or fewer features, or improve the prior."
        )
    return None


def outside_data(problem: Problem) -> tuple[Array, Array, Mask]:
    """Times, a state at each, and whether it lies outside the data.

    The state is the reference if that is outside, and else one within the error bound of it. The error
    seldom comes near its bound, so such a state has twice the margin.
    """
    times = np.linspace(0, problem.horizon, MOMENTS)
    centre, tube = problem.references(times)[0], problem.tube(times, np.random.default_rng(0))
    outside = problem.dynamics.outside_data(centre)
    return (
        times,
        np.where(outside[:, None], centre, tube),
        outside | problem.dynamics.outside_data(tube, 2 * MARGIN),
    )


def _states_outside(problem: Problem) -> str | None:
    times, states, outside = outside_data(problem)
    if not outside.any():
        return None
    first = outside.argmax()
    return (
        f"The reference, with its error bound, leaves the data: first at {times[first]:.3g} s, in the state "
        f"({', '.join(f'{value:.3g}' for value in states[first])}). Record data along all of it, or keep it "
        "within the data."
    )


def _inputs_outside(problem: Problem) -> str | None:
    low, high = problem.dynamics.input_cover.assured
    for number in np.flatnonzero(low == high):
        return (
            f"Input {number} never varies in the data, so they do not show what it does. Record data in "
            "which it varies. If the prior's input matrix is exact, say so with learn_input_matrix=False."
        )
    needed = problem.needed_inputs(np.linspace(0, problem.horizon, MOMENTS))
    for _, number in np.argwhere((needed < low) | (needed > high)):
        return _unknown_input(problem) or (
            f"The reference needs input {number} from {needed[:, number].min():.3g} to "
            f"{needed[:, number].max():.3g}, and the data speak only for {low[number]:.3g} to "
            f"{high[number]:.3g}. Record data with such inputs, or ask for a gentler reference."
        )
    return None


def rollout_fault(problem: Problem, check: RolloutCheck, infeasible: bool) -> str:
    """Why the rollouts failed. `infeasible` says that no parameters made the Lyapunov function fall."""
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
    if problem.delay or np.any(problem.noise):
        cause += " The delay and the sensor noise also limit how high a gain can be."
    if infeasible:
        cause = "No parameters within their bounds make the Lyapunov function fall. Check both."
    elif saturated > 0.02:
        cause = (
            f"Their input was at its limit {saturated:.0%} of the time. Ask for a gentler reference or "
            "a wider bound, or raise the input limits."
        )
        if np.any(
            np.isfinite(problem.input_range) & (problem.input_range == problem.dynamics.input_cover.allowed)
        ):
            cause += " Inputs are also kept near those in the data, so record larger ones."
    return (
        f"{counted} broke the bound of {problem.error_bound:g} or came within {STEP_MARGIN:.0%} of it, "
        f"{reached}. {_unknown_input(problem) or cause}"
    )


def _unknown_input(problem: Problem) -> str | None:
    """A reason, if G is learned and the data leave even the sign of an input's effect open."""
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
