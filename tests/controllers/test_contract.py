"""What a simulator relies on, for every key: the polynomials, the departures and the batches."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from gainsafe.controllers import LeadLag, Pid

DT, LENGTH = 0.01, 80
GAINS = {"kp": 2.0, "ki": 9.0, "kd": 0.05, "f": 12.0}
PLACES = ("setpoint", "error", "measurement", "derivative", "command")
SHAPES = ({"low_pass": "f"}, {"low_pass": "f", "order": 2}, {"notch": "f", "q": 2, "depth": 0.1})
linear_keys = st.fixed_dictionaries(
    {},
    optional={
        "filter_time": st.just(0.03),
        "setpoint_weight": st.just(0.6),
        "derivative_weight": st.just(0.3),
        "integration": st.sampled_from(["trapezoid", "forward"]),
        "feedforward": st.just(0.7),
        "rate_feedforward": st.just(0.02),
        "rate": st.just("gyro"),
        "added": st.just("gravity"),
        "reverse": st.just(True),
        "filters": st.lists(
            st.builds(lambda on, shape: {"on": on} | shape, st.sampled_from(PLACES), st.sampled_from(SHAPES)),
            max_size=3,
        ),
    },
)
LIMITS = [
    {"input_limits": (1, 7)},
    {"input_limits": (-3, 9), "anti_windup": "clamp"},
    {"integral_limits": (-1, 5)},
    {"integral_limits": (-1, 5), "measurement_term": "integrated"},
    {"integral_limits": (-1, 5), "measurement_term": "relative"},
    {"slew_limit": 60.0},
    {"input_limits": (-500, 500), "functional_range": 1.0},
    {"wrap": 2.0},
]
few = settings(max_examples=30, deadline=None, derandomize=True)


def wandering(pid, seed=0):
    """The set-point, the output and the others, which start from rest at 0.5."""
    steps = np.random.default_rng(seed).normal(0, 0.15, (2 + len(pid.columns), LENGTH))
    steps[:, 0] = 0.5
    steps[2 : 2 + len(pid.measured), 0] = 0.0
    return np.cumsum(steps, axis=1)


def stepped(law, signals, level=3.0):
    r, y, *others = signals[:, 0]
    state, inputs = law.rest(r, y, level, *others), []
    for sample in signals.T:
        state, u = law.step(state, *sample)
        inputs.append(u)
    return np.stack(np.broadcast_arrays(*inputs), -1)


def solved(law, signals, level=3.0):
    on_u, on_r, on_y, others = law.polynomials()
    tops = (on_r, -on_y, *others)
    return level + sum(lfilter(top, on_u, x - x[0]) for top, x in zip(tops, signals, strict=True))


@few
@given(linear_keys, st.booleans())
def test_the_polynomials_are_the_stepped_law(keys, integrates):
    pid = Pid(dt=DT, **keys)
    law, signals = pid.law(GAINS | {"ki": 9.0 * integrates}), wandering(pid)
    assert law.linear
    np.testing.assert_allclose(solved(law, signals), stepped(law, signals), atol=1e-7)
    assert (abs(law.polynomials().input.sum()) < 1e-12) == integrates


@pytest.mark.parametrize("limits", LIMITS)
@settings(few, max_examples=15)
@given(linear_keys, st.integers(0, 99))
def test_the_first_departure_is_where_the_real_law_first_differs(limits, keys, seed):
    pid = Pid(dt=DT, **keys, **limits)
    law, signals = pid.law(GAINS), wandering(pid, seed)
    linear = solved(law, signals)
    differs, departs = abs(stepped(law, signals) - linear) > 1e-7, law.departs(linear, *signals)
    assert not law.linear
    first, flagged = (np.argmax(np.append(flags, True)) for flags in (differs, departs))
    assert flagged <= first
    if flagged > 0 and "filters" not in keys and "anti_windup" not in limits:
        assert first - flagged <= (keys.get("integration") == "forward")


@few
@given(linear_keys)
def test_a_batch_is_its_laws_one_by_one(keys):
    pid = Pid(dt=DT, input_limits=(1, 5), **keys)
    kinds = (*pid.anti_windups, "conditional", "shrink", "decay")
    params = GAINS | {"kp": np.array([[1.0], [2.0]]), "f": np.array([[5.0], [12.0]])}
    batch, signals = pid.law(params).with_anti_windup(kinds), wandering(pid)
    inputs = stepped(batch, signals)
    linear = solved(pid.law(GAINS), signals)
    departs = batch.departs(np.tile(linear, (2, len(kinds), 1)), *signals)
    np.testing.assert_allclose(stepped(batch.take([1]), signals), inputs[1:])
    for k, kind in enumerate(kinds):
        alone = replace(pid, anti_windup=kind).law(GAINS)
        np.testing.assert_allclose(inputs[1, k], stepped(alone, signals))
        np.testing.assert_array_equal(departs[1, k], alone.departs(linear, *signals))


def responses(law, frequency):
    on_u, on_r, on_y, others = law.polynomials()
    delay = np.exp(-1j * frequency * law.dt)
    return np.array([np.polyval(p[::-1], delay) for p in (on_r, on_y, *others)]) / np.polyval(
        on_u[::-1], delay
    )


@few
@given(linear_keys, st.sampled_from([0.4, 2.0]))
def test_scaling_and_resampling_keep_every_path(keys, factor):
    pid = Pid(dt=DT, **keys)
    law = pid.law(GAINS)
    slow = responses(law, 3.0)
    np.testing.assert_allclose(responses(law.resampled(factor * DT), 3.0), slow, rtol=0.025)
    scales = [factor] * (2 + len(pid.measured)) + [1] * ("added" in keys)
    np.testing.assert_allclose(responses(law.scaled(factor), 3.0), slow * scales, rtol=1e-5)


def test_an_unstated_anti_windup_might_be_any_common_kind():
    assert Pid(input_limits=(0, 1)).anti_windups == ("freeze", "clamp", "back_calculation", "none")
    assert Pid(input_limits=(0, 1), anti_windup="clamp").anti_windups == ("clamp",)
    assert Pid().anti_windups == Pid(input_limits=(0, 1), ki=0).anti_windups == ("freeze",)


def test_a_difference_equation_keeps_the_same_contract():
    lead = LeadLag(dt=DT, lag_time=0.1, lead_time=0.3, input_limits=(1, 5))
    law, signals = lead.law({"gain": 2.0}), wandering(lead)
    linear = solved(law, signals)
    np.testing.assert_array_equal(law.departs(linear, *signals), abs(stepped(law, signals) - linear) > 1e-9)
    both = stepped(law.with_anti_windup(["none", "feedback"]), signals)
    np.testing.assert_allclose(both[1], stepped(law.with_anti_windup("feedback"), signals))
    assert not np.allclose(*both)


@pytest.mark.parametrize(
    "keys, tuned, terms",
    [
        ({"reverse": True, "scale": {"kp": -0.1, "kd": -3, "ki": -2}}, ["kp", "ki", "kd"], "PID"),
        ({"form": "standard", "time_unit": "minutes"}, ["pb", "repeats", "td"], "PID"),
        ({"form": "series", "kp": "a", "ti": "b", "td": "c", "gain": 4}, ["a", "b", "c"], "PID"),
        ({"form": "standard", "kp": 2}, ["ti", "td"], "ID"),
        ({"gain": "k", "kp": 0.5, "kd": 0.025}, ["k", "ki"], "PI"),
    ],
)
def test_params_for_gives_back_the_parallel_gains(keys, tuned, terms):
    pid = Pid(dt=DT, **keys)
    params = pid.params_for(2.0, 3.0, 0.1, tuned)
    law = pid.law(params)
    assert (law.kp, law.ki, law.kd) == pytest.approx((2.0, 3.0, 0.1))
    assert (sorted(params), pid.terms(tuned)) == (sorted(tuned), tuple(terms))
