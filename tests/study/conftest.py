from unittest.mock import patch

import numpy as np
import pytest

from gainsafe.strategies.evidence import Forecast, Proposal, Verification


@pytest.fixture
def spec():
    return {
        "minimize": "cost",
        "parameters": {
            "kp": {"start": 1.0, "low": 0.05, "high": 40},
            "ki": {"start": 0.2, "low": 0, "high": 10},
        },
        "limits": {"overshoot": {"max": 10}},
    }


@pytest.fixture
def bowl():
    """Least cost at kp = 4 and ki = 1; overshoot passes 10 at kp = 8."""

    def metrics(params):
        distance = np.log(params["kp"] / 4) ** 2 + np.log((params["ki"] + 0.2) / 1.2) ** 2
        return {"cost": 1 + distance, "overshoot": 1.25 * params["kp"]}

    return metrics


@pytest.fixture(scope="session")
def step_log():
    """A first-order response to a step at t = 1, whose IAE is size * lag."""

    def log(lag=1.0, size=1.0, length=20.0):
        time = np.arange(0, length + 1, 0.02)
        after = np.maximum(time - 1, 0)
        return {"time": time, "setpoint": size * (time >= 1), "output": size * (1 - np.exp(-after / lag))}

    return log


class KnownPlant:
    """A strategy with a model of the plant, whose answers are formulas in kp. It is unstable from kp = 8."""

    models_plant = True

    def __init__(self):
        self.fits, self.blind, self.test, self.next = [], set(), None, {"kp": 2.0, "ki": 0.3}

    def fit(self, evidence):
        self.fits.append(evidence)
        return self

    def propose(self):
        return Proposal(self.next, "plant", test=self.test)

    def predict(self, values, names=None):
        kp = values[:, 0]
        known = {
            "peak_sensitivity": np.where(kp < 8, 1 + kp / 4, np.inf),
            "phase_margin": 90 - 10 * kp,
            "load_iae": 1 + (kp - 2) ** 2,
            "input_noise": kp**2,
            "balanced": 1 + np.log(kp / 3) ** 2,
            "iae": 1 / kp,
        }
        wanted = known.keys() & (known if names is None else names)
        return {name: Forecast(*[known[name]] * 3) for name in wanted - self.blind}

    def risk(self, values):
        return 1.0 * (values[:, 0] >= 8)

    def overview(self, values):
        return None

    def verify(self, values):
        return Verification(500, 0, 0.01 * values[0, 0], 0.999)

    def diagnose(self, params, *, quick=False):
        return []

    def couplings(self):
        return None

    def trade_offs(self, origin, progress):
        return None


@pytest.fixture(scope="session")
def known_plant():
    """`with known_plant() as model` puts a KnownPlant in the place of strategy `plant`."""
    return lambda: patch("gainsafe.strategies.plant.STRATEGY", KnownPlant())
