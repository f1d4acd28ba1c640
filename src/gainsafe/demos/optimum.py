"""The best gains of the quadrotor's cascades, found on the simulator itself. No tuner sees any of this."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
from scipy.optimize import minimize

from gainsafe.log import Array
from gainsafe.plants.quadrotor import AXES, cascade_loops
from gainsafe.plants.quadrotor.cascade import INNER, hover_model
from gainsafe.plants.quadrotor.dynamics import DT
from gainsafe.space import Params

_SHIFT = np.exp(1j * np.geomspace(0.002, np.pi, 400))  # from a tenth of a rad/s up to half the sampling rate
_SLACK = 0.005  # the share of a limit by which the solver may end beyond it


def peak_sensitivities(gains: Mapping[str, float]) -> Array:
    """Ms at each loop's input with all other loops closed, on the plant linearised at hover."""
    feedback = np.zeros((len(_SHIFT), 6, 6), complex)  # from each loop's input round to each one's
    for k, loop in enumerate(cascade_loops()):
        kp, kd = gains[f"{AXES[k]}_kp"], gains[f"{AXES[k]}_kd"]
        difference = 1 - 1 / _SHIFT
        law = kp + kd * difference / (DT + loop["pid"]["filter_time"] * difference)
        feedback[:, k, 2:] = -law[:, None] * _plant()[:, k]
    for outer, inner in INNER.items():
        feedback[:, AXES.index(inner), AXES.index(outer)] = gains[f"{inner}_kp"]
    return abs(np.linalg.inv(np.eye(6) - feedback).diagonal(axis1=1, axis2=2)).max(axis=0)


def optimum(
    judge: Callable[[Params], tuple[float, Array]],
    origins: list[Params],
    ranges: Mapping[str, tuple[float, float]],
    peak: float,
) -> Params:
    """The gains of least cost within this peak sensitivity, by SLSQP from each origin.

    `judge` flies gains. It gives their cost, and each limited metric as a share of its limit.
    """

    def gains(logarithms: Array) -> Params:
        return dict(zip(ranges, np.exp(logarithms).tolist(), strict=True))

    @cache
    def judged(*logarithms: float) -> tuple[float, Array]:
        params = gains(np.array(logarithms))
        cost, shares = judge(params)
        return np.log(cost), 1 - np.append(shares, peak_sensitivities(params) / peak)

    ends = [
        minimize(
            lambda x: judged(*x)[0],
            np.log([origin[name] for name in ranges]),
            method="SLSQP",
            bounds=np.log([*ranges.values()]),
            constraints={"type": "ineq", "fun": lambda x: judged(*x)[1]},
            options={"eps": 1e-3, "ftol": 1e-5, "maxiter": 40},
        ).x
        for origin in origins
    ]
    return gains(min(ends, key=lambda x: (judged(*x)[1].min() < -_SLACK, judged(*x)[0])))


@cache
def _plant() -> Array:
    a, b, c = hover_model()
    return c @ np.linalg.solve(_SHIFT[:, None, None] * np.eye(len(a)) - a, b)
