"""Computed torque with diagonal gains: equations (3) to (5), (16) and (17)."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from gainsafe.certification.algebra import inverse, times
from gainsafe.certification.law import ControlLaw, LyapunovTerms, Point, squared_norm
from gainsafe.certification.prior import Mechanism
from gainsafe.errors import GainsafeError
from gainsafe.scenario.arguments import whole
from gainsafe.space import Parameter

LEAST_GAIN = 0.1  # added to each radial-basis gain, as in the authors' code


def computed_torque(
    mechanism: Mechanism,
    *,
    basis_functions: int = 0,
    box: Sequence[tuple[float, float]] | None = None,
    coupling: float = 0.1,
    max_gain: float = 1000.0,
) -> ControlLaw:
    """The law u = H q̈_ref + C q̇_ref + g - Kp e - Kd ė for a `mechanism`, less the learned error's torque.

    The diagonal gains are constants, or each a network of so many radial `basis_functions`, whose centres
    lie in the `box` of states. `coupling` is the ε of the Lyapunov function. `max_gain` bounds a constant
    gain, or a squared amplitude.
    """
    joints = whole("joints", mechanism.joints, 1)
    if not (0 < coupling < np.inf and 0 < max_gain < np.inf):
        raise GainsafeError(
            f"coupling is {coupling} and max_gain {max_gain}. Give finite numbers above zero."
        )
    names = [f"{kind}{joint + 1}" for kind in ("kp", "kd") for joint in range(joints)]
    gains: Callable[[Any, Any], Any]
    if whole("basis_functions", basis_functions, 0):
        parameters = _network(names, basis_functions, box, max_gain)
        gains, cost = radial_gains, lambda theta: squared_norm(network_parts(theta, 2 * joints)[:2])
    else:
        parameters = [Parameter(name, min(1.0, max_gain), 1e-6 * max_gain, max_gain) for name in names]
        gains, cost = lambda theta, state: theta, squared_norm

    def parts(theta: Any, point: Point) -> tuple[Any, ...]:
        if point.state.shape != (2 * joints,):
            raise GainsafeError(
                f"{joints} joints have {2 * joints} states, not {point.state.size}. Check the data."
            )
        coriolis = jnp.asarray(mechanism.coriolis(*jnp.split(point.state, 2)))
        inertia = inverse(point.input_matrix[joints:])
        return *jnp.split(gains(theta, point.state), 2), *jnp.split(point.error, 2), inertia, coriolis

    def control(theta: Any, point: Point) -> Any:
        kp, kd, error, speed, inertia, coriolis = parts(theta, point)
        # H q̈_ref + C q̇_ref + g - μ, since -H times the drift is C q̇ + g - μ.
        forward = times(inertia, (point.reference_rate - point.drift)[joints:]) - times(coriolis, speed)
        return forward - kp * error - kd * speed

    def nominal(theta: Any, point: Point) -> Any:
        """(16), whose blocks are printed in the order [ė; e]. Like the paper, it holds Kp still."""
        kp, kd, error, speed, inertia, coriolis = parts(theta, point)
        coupled = speed * (times(inertia, speed) + times(coriolis, error) - kd * error) - kp * error**2
        return jnp.sum(coupling * coupled - kd * speed**2)

    def uncertain(theta: Any, point: Point, disturbance: Any) -> Any:
        _, _, error, speed, inertia, _ = parts(theta, point)
        return jnp.sum((speed + coupling * error) * times(inertia, disturbance[joints:]))

    lyapunov = LyapunovTerms(nominal=nominal, uncertain=uncertain)
    return ControlLaw(parameters=parameters, control=control, lyapunov=lyapunov, cost=cost)


def network_parts(theta: Any, states: int) -> Any:
    """The amplitudes, the length scales, then each coordinate of the centres; each (gains, functions)."""
    return theta.reshape(2 + states, states, -1)


def radial_gains(theta: Any, state: Any) -> Any:
    """The diagonals of Kp and Kd: (Σ amplitude · exp(-|state - centre|² / length))² + 0.1"""
    amplitudes, lengths, *centres = network_parts(theta, len(state))
    distance = sum((state[axis] - centre) ** 2 for axis, centre in enumerate(centres))
    return jnp.sum(amplitudes * jnp.exp(-distance / lengths), axis=1) ** 2 + LEAST_GAIN


def _network(names: list[str], count: int, box: Any, max_gain: float) -> list[Parameter]:
    if np.shape(box) != (len(names), 2):
        raise GainsafeError(
            f"The box is {box!r}. Radial-basis gains need a (low, high) for each of {len(names)} states."
        )
    low, high = np.transpose(box).astype(float)
    diagonal, most = float(np.sum((high - low) ** 2)), max_gain**0.5
    labels = [f"{name}_{number + 1}" for name in names for number in range(count)]
    centres = np.random.default_rng(0).uniform(low, high, (len(labels), len(low)))
    return [
        *(Parameter(f"{label}_amplitude", min(5 / count, most), 1e-4 * most, most) for label in labels),
        *(Parameter(f"{label}_length", diagonal / 8, diagonal / 1000, 10 * diagonal) for label in labels),
        *(
            Parameter(f"{label}_centre{axis + 1}", float(centre[axis]), float(low[axis]), float(high[axis]))
            for axis in range(len(low))
            for label, centre in zip(labels, centres, strict=True)
        ),
    ]
