"""The benchmarks' own rigs and rules, on which the published figures rest."""

from dataclasses import replace

import control
import numpy as np
import pytest
from awkward_rigs import FLOW, HEATER, TRIALS, load_rigs
from loops import Rig
from score import score
from tuning import summary
from tuning_rules import RULES, peak_sensitivity
from tuning_trials import common_set, run, tuner

LAG = Rig("lag", [2.0], [10.0, 1.0], 1.0, 0.002, {})


def test_a_rig_without_faults_is_the_linear_rig():
    rig, gains = replace(HEATER, u_max=1.0), {"kp": 3.0, "ki": 0.05, "kd": 10.0}
    for name, signal in Rig.run(rig, gains).items():
        np.testing.assert_allclose(rig.run(gains)[name], signal, atol=1e-9)


@pytest.mark.parametrize(
    ("fault", "delivered"),
    [
        ({"dead_band": 0.3}, [0, 0.7]),
        ({"stiction": 0.3, "slip": 0.1}, [0, 0.8]),
        ({"rate_limit": 4}, [0.2, 0.4]),
    ],
)
def test_what_a_faulty_actuator_delivers(fault, delivered):
    assert [replace(FLOW, **fault).actuate(0.0, command) for command in (0.2, 1.0)] == pytest.approx(
        delivered
    )


def test_every_awkward_start_is_safe_and_can_be_improved():
    for rig in (rig for rigs in load_rigs().values() for rig in rigs):
        assert rig.verdict(rig.start, 1) == rig.verdict(rig.start, TRIALS) == (True, False), rig.name
        assert rig.at(TRIALS).judge(rig.best)[0], rig.name
        assert rig.at(TRIALS).best_iae < 0.8 * rig.at(TRIALS).start_iae, rig.name


@pytest.mark.parametrize(
    ("rule", "kp", "integral_time", "derivative_time"),
    [
        ("AMIGO", 4.7 / 2, 8.4 / 2, 5 / 10.3),
        ("SIMC", 10 / 4, 8, 0),
        ("Ziegler-Nichols", 0.6 * 16.35 / 2, 3.85 / 2, 3.85 / 8),  # atan(10 w) + w = pi at w = 1.632
    ],
)
def test_rules_on_a_lag_with_delay(rule, kp, integral_time, derivative_time):
    expected = {"kp": kp, "ki": kp / integral_time, "kd": kp * derivative_time}
    assert RULES[rule](LAG) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("den", [[1.0, 3.0, 3.0, 1.0], [1.0, 2.0, 1.0, 0.0]])
@pytest.mark.parametrize("kp", [0.4, 1.5, 30])
def test_peak_sensitivity_agrees_with_python_control(den, kp):
    rig, gains = Rig("three", [1.0], den, 0.0, 0.1, {}), {"kp": kp, "ki": 0.05, "kd": 0.5}
    z = control.tf([1, 0], [1], rig.dt)
    law = (
        kp + 0.05 * rig.dt * z / (z - 1) + 0.5 * (z - 1) / ((rig.dt + rig.filter_time) * z - rig.filter_time)
    )
    sensitivity = control.feedback(1, law * control.c2d(control.tf(rig.num, den), rig.dt))
    peak = abs(sensitivity(np.exp(1j * np.geomspace(1e-3, np.pi, 4000)))).max()
    stable = abs(sensitivity.poles()).max() < 1
    assert peak_sensitivity(rig, gains) == pytest.approx(peak if stable else np.inf, rel=0.01)


def test_the_summary_counts_as_the_rigs_own_scorer_does():
    theirs = score(tuner("random"), common_set(), 3)
    ours = summary({name: np.array(values) for name, values in run(tuner("random"), 3).items()})
    assert ours[1].startswith(f"{theirs.unsafe}/{theirs.proposals}")
    assert ours[-1] == f"{theirs.progress:.2f}"
