"""The fast parts, each against a slow and obvious version."""

import control
import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from gainsafe.controllers import LeadLag, Pid
from gainsafe.strategies.plant.algebra import eliminate
from gainsafe.strategies.plant.colour import fit_colour
from gainsafe.strategies.plant.frequency import Spectra, spectra
from gainsafe.strategies.plant.posterior import Scenarios
from gainsafe.strategies.plant.signals import bin_responses, divide, multiply, padded, pulse_of_bins
from gainsafe.strategies.plant.simulate import Simulator

LENGTH = 150
RNG = np.random.default_rng(0)
NOISE = 0.01 * RNG.normal(size=LENGTH)


def plant(modes, gain, delay):
    pulse = padded(np.append(np.zeros(delay), gain), LENGTH)
    return Scenarios(np.poly(modes).real[None], pulse[None], np.full((1, LENGTH), 0.05 * gain), NOISE[None])


def batch(controller, **gains):
    return controller.law({name: np.array([[value]]) for name, value in gains.items()})


def test_filters_agree_with_scipy():
    signal, long = RNG.normal(size=(2, 3, 50)), RNG.normal(size=30)
    np.testing.assert_allclose(divide(signal, np.array([1, -1.2, 0.5])), lfilter([1], [1, -1.2, 0.5], signal))
    for polynomial in (long, long[:3]):
        np.testing.assert_allclose(multiply(polynomial, signal), lfilter(polynomial, [1], signal), atol=1e-12)
    edges, masses = np.array([0, 1, 4, 9]), np.array([1.0, -2.0, 3.0])
    expected = lfilter(pulse_of_bins(masses, edges), [1], signal)
    np.testing.assert_allclose(masses @ bin_responses(signal, edges), expected, atol=1e-12)


def test_elimination_gives_the_gaussian_evidence_and_mean():
    x, y, sd = RNG.normal(size=(3, 20)), RNG.normal(size=20), np.array([0.5, 1.0, 2.0])
    columns = np.vstack([-x, y])
    found = eliminate(columns @ columns.T, sd)
    covariance = x.T * sd**2 @ x + np.eye(20)
    evidence = -found.gram[0, 0] / 2 - found.log_volume - 10 * np.log(2 * np.pi)
    assert evidence == pytest.approx(multivariate_normal(cov=covariance).logpdf(y))
    np.testing.assert_allclose(found.slope[:, 0], sd**2 * (x @ np.linalg.solve(covariance, y)))


def test_noise_is_whitened_only_if_it_is_coloured():
    white = RNG.normal(size=(2, 1500))
    assert len(fit_colour(white, np.ones_like(white), 0).poles) == 1
    drifting = white + lfilter([0.3], [1, -0.98], RNG.normal(size=white.shape))
    left = fit_colour(drifting, np.ones_like(white), 0).whiten(drifting)[0]
    assert max(abs(np.corrcoef(left[lag:], left[:-lag])[0, 1]) for lag in (1, 2, 10)) < 0.08


@pytest.mark.parametrize(
    "law",
    [
        batch(Pid(dt=1, filter_time=2), kp=2.0, ki=0.1, kd=3.0),
        *(
            batch(Pid(dt=1, input_limits=(9, 11.5), anti_windup=kind), kp=2.0, ki=0.1, kd=3.0)
            for kind in ("freeze", "clamp", "back_calculation", "none")
        ),
        batch(LeadLag(dt=1, input_limits=(9, 11.5)), gain=2.0, lead_time=5.0, lag_time=2.0),
    ],
)
@pytest.mark.parametrize("modes", [[0.95, 0.6], [1.0, 0.5], [1.005, 0.5]])
def test_the_simulator_agrees_with_stepping_every_sample(law, modes):
    scenario = plant(modes, 0.02, 3)
    setpoint = np.where(np.arange(LENGTH) < 90, 1.0, 0.2)
    output, input = np.zeros((2, LENGTH + 3))
    state = law.rest(0.0, 0.0, np.full((1, 1), 10.0))
    for k in range(3, LENGTH + 3):
        output[k] = -scenario.poles[0, :0:-1] @ output[k - 2 : k] + 0.02 * input[k - 3] + 0.001
        state, applied = law.step(state, setpoint[k - 3], output[k] + NOISE[k - 3])
        input[k] = applied.item() - 10.0
    for unstable in (np.array([[False]]), None):
        found = Simulator(scenario, setpoint, 10.0).run(law, slice(None), unstable, with_input=True)
        np.testing.assert_allclose(np.squeeze(found), [output[3:], input[3:]], atol=2e-4)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "modes", [[0.95], [1.0, 0.7], [1.02, 0.9], [1.0, 1.0], 0.99 * np.exp([0.3j, -0.3j]), []]
)
def test_stability_and_peak_agree_with_the_roots_and_a_fine_grid(modes, seed):
    rng = np.random.default_rng([seed, len(modes)])
    delay, log_kp, lead = rng.integers(1, 21), rng.uniform(-1.5, 1.5), rng.uniform(0, 10)
    rate = rng.choice([0.0, 0.01, 0.2])
    scenario = plant([*modes, 0.0], 0.02, delay)
    law = batch(
        Pid(dt=1, filter_time=1), kp=10**log_kp, ki=rate * 10**log_kp, kd=lead * 10**log_kp
    ).polynomials()
    opened = np.convolve(law.input[0, 0], scenario.poles[0])
    closed = padded(opened, 30) + padded(np.convolve(law.output[0, 0], scenario.pulse[0]), 30)
    radius, peak = (
        abs(np.roots(closed)).max(),
        spectra(scenario, scenario.poles[0]).peak_sensitivity(law).item(),
    )
    q = np.exp(-1j * np.geomspace(1e-5, np.pi, 5000))
    fine = abs(np.polyval(opened[::-1], q) / np.polyval(closed[::-1], q)).max()
    if radius > 1:
        assert peak > 4
    else:
        assert 1 / peak == pytest.approx(1 / fine, abs=0.01 if fine < 3 else 0.05)


def test_margins_agree_with_python_control():
    scenario, law = plant([0.95, 0.7], 0.02, 3), batch(Pid(dt=1), kp=1.5, ki=0.05).polynomials()
    gain, phase, delay = Spectra.at(scenario, np.linspace(0, np.pi, 2000)).margins(law)[:, 0]
    loop = control.tf([1.55, -1.5], [1, -1], 1) * control.tf([0.02], np.poly([0.95, 0.7, 0]), 1)
    expected = control.margin(control.frd(loop, np.geomspace(1e-3, 3, 500), smooth=True))
    assert (gain, np.degrees(phase)) == pytest.approx(expected[:2], rel=0.01)
    assert delay == pytest.approx(np.radians(expected[1]) / expected[3], rel=0.01)
