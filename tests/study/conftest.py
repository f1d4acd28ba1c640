import numpy as np
import pytest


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


@pytest.fixture
def step_log():
    """A first-order response to a step at t = 1, whose IAE is size * lag."""

    def log(lag=1.0, size=1.0, length=20.0):
        time = np.arange(0, length + 1, 0.02)
        after = np.maximum(time - 1, 0)
        return {"time": time, "setpoint": size * (time >= 1), "output": size * (1 - np.exp(-after / lag))}

    return log
