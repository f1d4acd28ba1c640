"""The closed loop against the rigs' own simulator and python-control, which share no code with it."""

from dataclasses import replace

import control as ct
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kinds import sampled, steps
from machines import Loop as RigLoop
from machines import Machine, Plant
from scipy.signal import lfilter

from gainsafe.closed_loop.control import Control, Tuning
from gainsafe.closed_loop.frequency import LoopResponse, PlantResponse, extra_angles
from gainsafe.closed_loop.nyquist import Contour
from gainsafe.closed_loop.simulation import Simulator
from gainsafe.closed_loop.stepping import Test
from gainsafe.controllers import Multivariable, Pid
from gainsafe.controllers.wiring import Loop, Wiring
from gainsafe.signals.filters import AtPoints
from gainsafe.signals.lags import LagBasis, LagFilter
from gainsafe.signals.systems import Plants

LENGTH, FIRST, PI = 300, np.arange(1), ("kp", "ki")
A, B = [[-0.3, 0.05], [0.1, -0.08]], np.array([[0.3, 0.05], [0.0, 0.06]])
WIRINGS = {
    "cascade": (RigLoop("a", "r", "y2", "w", PI, 1.3), RigLoop("b", "w", "y1", "u1", PI, 1.2)),
    "shared": (RigLoop("a", "r", "y2", "u1", PI, 1.2), RigLoop("b", "s", "y1", "u1", ("kp", "kd"))),
    "coupled": (RigLoop("a", "r", "y1", "u1", PI, 1.4), RigLoop("b", "s", "y2", "u2", ("kp", "ki", "kd"))),
}
GAINS = {"a_kp": 1.2, "a_ki": 0.08, "b_kp": 0.7, "b_ki": 0.1, "b_kd": 0.5}


def both(kind, limited=True):
    """The same machine for the judge and for the product: two states, both measured, two samples late."""
    loops = tuple(x if limited else replace(x, limit=np.inf) for x in WIRINGS[kind])
    inputs = ("u1", "u2")[: 1 + (kind == "coupled")]
    a, b, e = sampled(A, B[:, : len(inputs)], B[:, :1], 1.0, 2)
    script = steps(LENGTH, r=10, **({} if kind == "cascade" else {"s": 150}))
    machine = Machine(
        "", 1.0, Plant(a, b, np.eye(len(a))[:2], e, inputs, ("y1", "y2")), loops, script, (0, 0)
    )
    coefficients = np.zeros((1, 2, 2 + len(inputs), 3))
    coefficients[0, :, :2, 0], coefficients[0, :, 2:, 2] = a[:2, :2], a[:2, 2 : 2 + len(inputs)]
    plants = Plants(("y1", "y2"), inputs, LagBasis((0, 1, 2, 3, 4)), coefficients, 1.0)

    def pid(x):
        limits = (-x.limit, x.limit) if np.isfinite(x.limit) else None
        gains = {term: f"{x.name}_{term}" for term in x.terms}
        return Pid(**gains, dt=1.0, filter_time=2.0, input_limits=limits, anti_windup="freeze")

    wiring = Wiring(tuple(Loop(x.name, x.setpoint, x.output, x.input, pid(x)) for x in loops))
    return machine, plants, wiring


def used(machine, gains):
    return {f"{x.name}_{term}": gains[f"{x.name}_{term}"] for x in machine.loops for term in x.terms}


def laws(wiring, gains):
    return Control.of(wiring, {name: np.array([x]) for name, x in gains.items()}, 1.0, Tuning())


def closed(plants, wiring, gains):
    control = laws(wiring, gains)
    contour = Contour.of(LENGTH, 1e-3, extra_angles(plants, control, LENGTH), len(plants.outputs))
    return LoopResponse(PlantResponse.of(plants, contour), control)


def simulator(machine, plants, wiring):
    test = Test(machine.reference, dict.fromkeys([*wiring.outputs, *wiring.written], 0.0))
    return Simulator(plants, test, *np.zeros((2, 1, 2, LENGTH)))


@pytest.mark.parametrize("kind", WIRINGS)
@given(st.lists(st.floats(-1.5, 2.5), min_size=5, max_size=5))
def test_stability_and_peak_sensitivity_are_the_judges(kind, logarithms):
    machine, plants, wiring = both(kind)
    gains = used(
        machine, {name: x * np.exp(k) for (name, x), k in zip(GAINS.items(), logarithms, strict=True)}
    )
    assert 1 / closed(plants, wiring, gains).peak[0, 0] == pytest.approx(1 / machine.peak(gains)[0], abs=0.01)


@pytest.mark.parametrize("count", [1, 6, 12, 30])
@pytest.mark.parametrize("kp", [0.2, 1.0, 2.0, 4.6, 6.0, 9.0])  # robust, or unstable
def test_many_copies_of_a_loop_are_as_stable_as_its_poles_say(count, kp):
    names = [str(k) for k in range(count)]
    coefficients = np.zeros((1, count, 2 * count, 3))
    coefficients[0, range(count), range(count), :2] = 0.3, 0.54  # poles at 0.9 and -0.6
    coefficients[0, range(count), range(count, 2 * count), 2] = 0.16
    outputs, inputs = (tuple(x + k for k in names) for x in "yu")
    plants = Plants(outputs, inputs, LagBasis((0, 1, 2, 3, 4)), coefficients, 1.0)
    wiring = Wiring(tuple(Loop(k, "r" + k, "y" + k, "u" + k, Pid(kp="kp", ki="ki", dt=1.0)) for k in names))
    poles = np.roots(np.convolve([1, -0.3, -0.54, 0], [1, -1]) + 0.16 * kp * np.array([0, 0, 0, 1.1, -1]))
    assert closed(plants, wiring, {"kp": kp, "ki": kp / 10}).stable[0, 0] == (abs(poles).max() < 1)


@pytest.mark.parametrize("kind", WIRINGS)
@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("stepped", [False, True])
def test_every_signal_is_the_judges(kind, limited, stepped):
    machine, plants, wiring = both(kind, limited)
    gains, names = used(machine, GAINS), [*wiring.outputs, *wiring.written]
    stable = None if stepped else np.ones((1, 1), bool)
    ours = simulator(machine, plants, wiring)(laws(wiring, gains), FIRST).run(names, stable)
    theirs = machine.run(gains, np.random.default_rng(0))
    for name in names:
        np.testing.assert_allclose(ours[name][0, 0], theirs[name], atol=1e-4)
    free = both(kind, False)[0].run(gains, np.random.default_rng(0))
    assert np.allclose(free["y2"], theirs["y2"], atol=1e-3) != limited


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"anti_windup": "clamp", "slew_limit": 0.5},
        {"filters": [{"on": "command", "low_pass": 0.2}]},
        {"filters": [{"on": "measurement", "notch": 0.3, "q": 30}]},  # it rings for longer than is gone over
        {"dt": 3.0},
    ],
)
def test_quiet_stretches_between_spells_of_saturation_are_skipped_exactly(more):
    machine, plants, wiring = both("cascade")
    inner = replace(wiring.loops[1], controller=replace(wiring.loops[1].controller, kd="b_kd", **more))
    control, names = laws(Wiring((wiring.loops[0], inner)), GAINS), ["y1", "y2", "w", "u1"]
    test = Test({"r": np.repeat([0.0, 1.0, 0.0, 1.0], 300)}, dict.fromkeys(names, 0.0))
    noise = 0.003 * np.random.default_rng(0).standard_normal((2, 1, 2, len(test)))
    stepped, skipped = (
        Simulator(plants, test, *noise)(control, FIRST).run(names, stable)
        for stable in (None, np.ones((1, 1), bool))
    )
    assert (abs(stepped["u1"][0, 0, 900:]) == 1.2).any()
    for name in names:
        np.testing.assert_allclose(skipped[name], stepped[name], atol=1e-3)


def test_margins_bandwidth_and_noise_are_python_controls():
    machine, plants, wiring = both("shared", False)
    wiring, gains = Wiring(wiring.loops[:1]), {"a_kp": 2.0, "a_ki": 0.1}
    plant = ct.tf(ct.ss(machine.plant.a, machine.plant.b, machine.plant.c[1:], 0, 1.0))
    law = ct.tf([2.1, -2.0], [1, -1], 1.0)
    gain, phase, _, crossover = ct.margin(ct.frd(law * plant, np.geomspace(1e-3, 3.1, 3000)))
    ours = closed(plants, wiring, gains)
    np.testing.assert_allclose(
        np.ravel(ours.margins("u1")), [gain, phase, np.radians(phase) / crossover], rtol=0.01
    )
    angles = np.linspace(1e-4, np.pi, 20000)
    tracking, noise = (
        abs(x(np.exp(1j * angles))) for x in (ct.feedback(law * plant), ct.feedback(law, plant))
    )
    assert ours.bandwidth(wiring.loops[0])[0, 0] == pytest.approx(
        angles[np.argmax(tracking < 0.5**0.5)] / (2 * np.pi), rel=0.01
    )
    assert ours.input_noise("u1", {"y1": 9.0, "y2": 0.1})[0, 0] == pytest.approx(
        0.1 * np.sqrt(np.mean(noise**2)), rel=0.01
    )


@pytest.mark.parametrize("ki", [0.08, 0.01])
def test_a_load_is_followed_until_it_has_died_away(ki):
    machine, plants, wiring = both("coupled", False)
    gains = used(machine, GAINS | {"a_ki": ki})
    ours = simulator(machine, plants, wiring)(laws(wiring, gains), FIRST).load_iae(wiring.loops[0], LENGTH)
    assert ours[0, 0] == pytest.approx(machine.load_error(gains)[0], rel=0.005)


def test_with_no_integral_a_load_counts_for_one_trial():
    machine, plants, wiring = both("shared", False)
    wiring = Wiring(wiring.loops[:1])
    control, running = laws(wiring, {"a_kp": 2.0, "a_ki": 0.0}), simulator(machine, plants, wiring)
    gain = -np.linalg.solve(A, B)[1, 0]
    assert running(control, FIRST).load_iae(wiring.loops[0], 200)[0, 0] == pytest.approx(
        200 * gain / (1 + 2 * gain), rel=0.04
    )


def test_a_multivariable_controller_is_the_loops_that_it_spells_out():
    machine, plants, wiring = both("coupled", False)
    gains = {"a_kp": 1.2, "a_ki": 0.08, "b_kp": 0.7, "b_ki": 0.1, "b_kd": 0.0}

    def two_pis(p):
        errors, ki = np.array([[1, 0, -1, 0], [0, 1, 0, -1]]), np.diag([p["a_ki"], p["b_ki"]])
        return ct.ss(np.eye(2), errors, ki, (np.diag([p["a_kp"], p["b_kp"]]) + ki) @ errors, 1.0)

    joint = Multivariable(two_pis, reads=("r", "s", "y1", "y2"), writes=("u1", "u2"))
    wiring = Wiring(tuple(replace(x, controller=None) for x in wiring.loops), multivariable=joint)
    assert closed(plants, wiring, gains).peak[0, 0] == pytest.approx(machine.peak(gains)[0], rel=0.01)
    for stable in (None, np.ones((1, 1), bool)):
        ours = simulator(machine, plants, wiring)(laws(wiring, gains), FIRST).run(["y1"], stable)
        np.testing.assert_allclose(
            ours["y1"][0, 0], machine.run(gains, np.random.default_rng(0))["y1"], atol=1e-4
        )


def test_a_slower_outer_loop_is_late_by_its_hold():
    machine, plants, wiring = both("cascade", False)
    outer, inner = wiring.loops
    slow = Wiring((replace(outer, controller=replace(outer.controller, dt=5.0)), inner))
    gains, running = used(machine, GAINS), simulator(machine, plants, wiring)
    ours, quick = (
        running(laws(x, gains), FIRST).run(["y2"], np.ones((1, 1), bool))["y2"][0, 0] for x in (slow, wiring)
    )
    truths = []
    for phase in range(5):  # of the outer loop's samples against the step
        x, sums, w, y2 = np.zeros(len(machine.plant.a)), [0.0, 0.0], 0.0, []
        for k in range(LENGTH):
            if k % 5 == phase:
                sums[0] += 5 * gains["a_ki"] * ((k >= 10) - x[1])
                w = gains["a_kp"] * ((k >= 10) - x[1]) + sums[0]
            sums[1] += gains["b_ki"] * (w - x[0])
            y2.append(x[1])
            x = machine.plant.a @ x + machine.plant.b[:, 0] * (gains["b_kp"] * (w - x[0]) + sums[1])
        truths.append(y2)
    assert abs(ours - np.mean(truths, axis=0)).max() < 0.015 < abs(quick - np.mean(truths, axis=0)).max() / 3


@given(st.integers(0, 1000))
def test_the_lag_basis_is_one_filter_in_time_in_frequency_and_sample_by_sample(seed):
    rng, basis = np.random.default_rng(seed), LagBasis((0, 1, 2, 4, 9, 20), (0.9 * np.exp(0.7j),))
    weights, signal, points = rng.normal(size=len(basis)), rng.normal(size=80), 1j * rng.uniform(0, 3, 5)
    pulse = weights @ basis.table(400)
    expected = lfilter(pulse, 1, signal)
    np.testing.assert_allclose(weights @ basis.responses(signal), expected, atol=1e-9)
    np.testing.assert_allclose(
        weights @ basis.at(AtPoints(points)), np.polyval(pulse[::-1], np.exp(-points)), atol=1e-9
    )
    running = LagFilter(basis, (1,), len(signal))
    stepped = [LagFilter.weights(basis, weights) @ running.push(x[None])[:, 0] for x in signal]
    np.testing.assert_allclose(stepped[:-1], expected[1:], atol=1e-9)
