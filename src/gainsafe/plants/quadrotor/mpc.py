"""Linear MPC on the hover model, with hard limits on rotor thrust and a soft one on tilt, solved by OSQP.

The terminal cost is the LQR's, and the unknowns are each input's departure from the LQR's. The
quadratic program's cost is then block diagonal, and only its bounds change from sample to sample.
"""

import math
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from scipy import sparse

from gainsafe.errors import GainsafeError, import_extra
from gainsafe.log import Array
from gainsafe.plants.quadrotor.dynamics import HOVER_RPM, RPM_LIMITS, advance
from gainsafe.plants.quadrotor.flight import Flight, record
from gainsafe.plants.quadrotor.lqr import LqrDesign, design, speeds_for
from gainsafe.plants.quadrotor.mission import Mission

HORIZON = 15  # samples
_SLACK_WEIGHT = 1e6  # on the squared excess of tilt, against a departure's curvature of about one


class Mpc:
    """Call it with the state's distance from its target, for each rotor's change of thrust."""

    def __init__(self, lqr: LqrDesign, *, max_tilt: float) -> None:
        self._gain = lqr.gain
        (free_input, forced_input), (free_tilt, forced_tilt) = _predictions(lqr)
        slack = np.ones((2 * HORIZON, 1))
        rows = np.block(
            [[forced_input, np.zeros((4 * HORIZON, 1))], [forced_tilt, -slack], [forced_tilt, slack]]
        )
        least, most = (np.square(np.array(RPM_LIMITS) / HOVER_RPM) - 1).tolist()
        counts, tilt = [4 * HORIZON, 2 * HORIZON, 2 * HORIZON], math.radians(max_tilt)
        self._free = np.vstack([free_input, free_tilt, free_tilt])
        self._low = np.repeat([least, -np.inf, -tilt], counts)
        self._high = np.repeat([most, tilt, np.inf], counts)
        cost = sparse.block_diag(
            [lqr.curvature / lqr.curvature.diagonal().mean()] * HORIZON + [[[_SLACK_WEIGHT]]]
        )
        self._solver = import_extra("osqp", "mpc").OSQP()
        self._solver.setup(
            sparse.csc_matrix(cost),
            np.zeros(rows.shape[1]),
            sparse.csc_matrix(rows),
            self._low,
            self._high,
            eps_abs=1e-4,
            eps_rel=1e-4,
            adaptive_rho_interval=25,  # fixed, so that a flight never depends on the solver's timing
            verbose=False,
        )

    def __call__(self, offset: Array) -> Array:
        free = self._free @ offset
        low, high = self._low - free, self._high - free
        if (low <= 0).all() and (high >= 0).all():  # the LQR keeps every limit, so it is the optimum
            return -self._gain @ offset
        self._solver.update(l=low, u=high)
        # The slack keeps it feasible, and an iterate that ran out of steps is still a usable input.
        return self._solver.solve(raise_error=False).x[:4] - self._gain @ offset


def fly_mpc(
    weights: Mapping[str, float], mission: Mission, *, max_tilt: float = 20.0, seed: int | Sequence[int] = 0
) -> Flight:
    """Fly with the MPC for these state `weights`. It plans roll and pitch within `max_tilt` degrees.

    `seed` draws the noise of the `mission`.
    """
    if not 0 < max_tilt < 90:
        raise GainsafeError(f"max_tilt is {max_tilt}. Give an angle between 0 and 90 degrees.")
    controller = Mpc(design(weights), max_tilt=max_tilt)
    errors, pushes = mission.draw(seed)
    states, rpm = np.full((len(errors), 12), np.nan), np.full((len(errors), 4), np.nan)
    state = np.zeros(12)
    with jax.enable_x64(True):
        for k, target in enumerate(mission.targets):
            if not np.abs(state[6:8]).max() < math.pi / 2:  # it has turned over
                break
            states[k] = state
            state, rpm[k] = map(
                np.asarray, _apply(state, controller(state + errors[k] - target), mission.mass)
            )
            state = state + pushes[k]
    return record(mission, states, rpm, errors)


@jax.jit
def _apply(state: jax.Array, change: jax.Array, mass: jax.Array) -> tuple[jax.Array, jax.Array]:
    rpm = speeds_for(change)
    return advance(state, rpm, mass), rpm


def _predictions(lqr: LqrDesign) -> list[tuple[Array, Array]]:
    """The horizon's inputs, then its roll and pitch: each as maps from the state and from the departures."""
    state = np.eye(12, 12 + 4 * HORIZON)
    inputs, tilts = [], []
    for k in range(HORIZON):
        inputs.append(np.eye(4, 12 + 4 * HORIZON, 12 + 4 * k) - lqr.gain @ state)
        state = lqr.transition @ state + lqr.drive @ inputs[-1]
        tilts.append(state[6:8])
    return [(rows[:, :12], rows[:, 12:]) for rows in (np.vstack(inputs), np.vstack(tilts))]
