"""The estimator on plants whose truth is known. Each part of it has a case that fails without it."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.signal import lfilter

from gainsafe.identification.algebra import eliminate
from gainsafe.identification.learning import LoggedTest, learn
from gainsafe.identification.roles import Roles
from gainsafe.signals import Recording

ONE, TWO = Roles(("u",), (("y",),)), Roles(("u", "v"), (("y",), ("z",)))
TIME = np.arange(500.0)
BUMP = 1.0 * ((TIME >= 20) & (TIME < 250))
LAG = [0, 0, 0, 0, 0.05], [1, -0.95]


def noise(seed, sd=0.005, length=None):
    return np.random.default_rng(seed).normal(0, sd, length or len(TIME))


def learned(*logs, roles=ONE):
    return learn([LoggedTest(Recording(np.arange(float(len(log["u"]))), log)) for log in logs], roles)


def ratios(posterior, plant, angles, pair=(0, 0)):
    """(draws, angles): the drawn frequency responses over the true one."""
    truth = np.divide(*(np.polyval(x[::-1], np.exp(-1j * np.array(angles))) for x in plant))
    return (
        posterior.draw(np.random.default_rng(0), 200).frequency_response(np.array(angles) / (2 * np.pi))[pair]
        / truth
    )


def assert_known(found, within):
    """The truth lies among the draws, and they lie close together."""
    assert (abs(found.mean(axis=0) - 1) < 3 * found.std(axis=0)).all()
    assert (found.std(axis=0) < within).all()


def test_eliminating_unknowns_is_the_gaussian_posterior():
    rng = np.random.default_rng(0)
    columns, blocks = rng.normal(size=(5, 30)), np.tril(rng.normal(size=(2, 2, 2)))
    root = block_diag(*blocks)
    found = eliminate(columns @ columns.T, blocks)
    covariance = np.linalg.inv(np.linalg.inv(root @ root.T) + columns[:4] @ columns[:4].T)
    np.testing.assert_allclose(found.root @ found.root.T, covariance, atol=1e-8)
    np.testing.assert_allclose(found.slope[:, 0], -covariance @ columns[:4] @ columns[4], atol=1e-8)


@pytest.mark.parametrize(
    "added",
    [0.0, 20.0, 0.1 * TIME / 500, lfilter(*LAG, 0.4 * (TIME >= 380)), 0.3 * 0.95**TIME],
    ids=["nothing", "a level", "a drift", "a load", "an initial state"],
)
def test_what_is_a_logs_own_leaves_the_plant_alone(added):
    (posterior,) = learned({"u": BUMP, "y": lfilter(*LAG, BUMP) + noise(0) + added})
    assert_known(ratios(posterior, LAG, [0.03, 0.1]), 0.08)


def test_a_load_is_found_where_it_began():
    (posterior,) = learned({"u": BUMP, "y": lfilter(*LAG, BUMP + 0.3 * (TIME >= 380)) + noise(0)})
    assert posterior.predictors["y"].nuisances[0].load_at == pytest.approx(380, abs=4)


def test_a_gain_that_differs_between_logs_widens_the_draws():
    logs = [
        {"u": BUMP, "y": gain * lfilter(*LAG, BUMP) + noise(k)} for k, gain in enumerate([0.85, 1.0, 1.15])
    ]
    (posterior,) = learned(*logs)
    low, high = np.quantile(abs(ratios(posterior, LAG, [0.05])), [0.025, 0.975])
    assert 0.5 < low < 0.85
    assert 1.15 < high < 1.7


@pytest.mark.parametrize("pole", [1.0, 1.03])
def test_feedback_and_a_wandering_load_cause_no_bias(pole):
    load, sensor = lfilter([1], [1, -0.98], noise(1, 0.02, 1500)), noise(2, length=1500)
    u, y, x = np.zeros(1500), np.zeros(1500), 0.0
    for k in range(1500):
        y[k] = x + sensor[k]
        u[k] = 2.0 * (k // 200 % 2 - y[k])
        x = pole * x + 0.05 * (u[k - 2] + load[k])
    (posterior,) = learned({"u": u, "y": y})
    assert_known(ratios(posterior, ([0, 0, 0, 0.05], [1, -pole]), [0.05, 0.15, 0.4]), 0.12)


@pytest.mark.parametrize("pole", [1.0, 1.002])
def test_vibration_that_a_fast_controller_feeds_back_is_not_taken_for_the_plant(pole):
    rng, count = np.random.default_rng(0), 8000
    r = lfilter([0.01], [1, -1.8, 0.81], np.repeat(rng.uniform(-1, 1, 20), 400))
    shaking = lfilter([1], [1, -1.96 * np.cos(1.1), 0.98**2], noise(1, 0.01, count)) + noise(2, 0.003, count)
    plant, law = ([0, 0, 0, 0.001], np.convolve([1, -pole], [1, -0.9])), [33.0, -30.0]
    closed = np.polynomial.polynomial.polyadd(plant[1], np.convolve(plant[0], law))
    u = lfilter(plant[1], closed, 3 * r - lfilter(law, [1], shaking))
    y = lfilter(plant[0], closed, 3 * r - lfilter(law, [1], shaking)) + shaking
    roles = Roles(("u",), (("y",),), setpoints=(("r", "y"),), controller_dt=1.0)
    (posterior,) = learned({"r": r, "u": u, "y": y}, roles=roles)
    assert posterior.dt >= 4
    assert_known(ratios(posterior, plant, [0.02, 0.06]), 0.15)
    assert_known(ratios(posterior, plant, [0.2, 0.4]), 1.2)


def test_the_noise_that_a_bump_test_absorbs_is_not_taken_for_the_plant():
    plant, errors = ([0, 0, 0, 0, 0.004], [1, -1]), []
    for seed in range(8):
        (posterior,) = learned({"u": BUMP, "y": lfilter(*plant, BUMP) + noise(seed, 0.015)})
        errors.append(
            np.sqrt(posterior.predictors["y"].hyperparameters.variances[0])
            * posterior.scales["y"]
            / noise(seed, 0.015).std()
        )
    assert min(errors) > 0.985


def test_a_log_that_ends_on_the_rise_leaves_the_gain_open():
    plant = [0, 0, 0, 0, 0.01], [1, -0.99]
    (posterior,) = learned({"u": BUMP[:55], "y": (lfilter(*plant, BUMP) + noise(0))[:55]})
    low, high = np.quantile(abs(ratios(posterior, plant, [0.01])), [0.025, 0.975])
    assert low < 1 < high
    assert high > 1.5 * low


def test_inputs_that_only_moved_together_leave_their_difference_open():
    y = lfilter(*LAG, BUMP)
    (posterior,) = learned({"u": BUMP, "v": BUMP, "y": y + noise(0), "z": y + noise(1)}, roles=TWO)
    own, other = (ratios(posterior, LAG, [0.05], (0, k)) for k in (0, 1))
    assert_known(own + other, 0.05)
    assert (own - other).std() > 0.5


@pytest.mark.parametrize("coupling, parts", [(0.0, 2), (0.1, 1)])
def test_loops_are_apart_only_where_the_logs_show_it(coupling, parts):
    v = np.roll(BUMP, 110)
    y, z = lfilter(*LAG, BUMP + coupling * v) + noise(0), lfilter(*LAG, v) + noise(1)
    assert len(learned({"u": BUMP, "v": v, "y": y, "z": z}, roles=TWO)) == parts


def test_a_logged_disturbance_is_an_input():
    load = lfilter([1], [1, -0.9], noise(3, 0.2))
    log = {"u": BUMP, "d": load, "y": lfilter(*LAG, BUMP + load) + noise(0)}
    (blind,), (told,) = learned(log), learned(log, roles=Roles(("u",), (("y",),), ("d",)))
    assert_known(ratios(told, LAG, [0.1]), ratios(blind, LAG, [0.1]).std() / 2)


def test_a_lightly_damped_mode_joins_the_basis():
    plant = [0, 0, 0.005], np.polymul([1, -0.995], [1, -2 * 0.997 * np.cos(1.0), 0.997**2])
    u = 1.0 * (np.arange(1500) >= 20)
    (posterior,) = learned({"u": u, "y": lfilter(*plant, u) + noise(0, 0.005, len(u))})
    assert np.angle(posterior.mean.basis.poles[0]) == pytest.approx(1.0, abs=0.01)
    assert_known(ratios(posterior, plant, [1.0]), 0.4)


def test_a_pure_delay_gets_knots_of_its_own():
    plant = [0] * 32 + [1.0], [1.0]
    (posterior,) = learned({"u": BUMP, "y": lfilter(*plant, BUMP) + noise(0)})
    assert_known(ratios(posterior, plant, [0.3, 1.5]), 0.3)


def slides(u):
    v = np.zeros(len(u))
    for k in range(len(u) - 1):
        v[k + 1] = 0.99 * v[k] + 0.02 * (u[k - 2] - 0.15 * np.tanh(v[k] / 0.04))
    return v


def sticks(u, band=0.1):
    valve = np.zeros(len(u))
    for k in range(1, len(u)):
        valve[k] = np.clip(valve[k - 1], u[k] - band, u[k] + band)
    return lfilter(*LAG, valve)


@pytest.mark.parametrize(
    "kind, machine, plant",
    [
        ("friction", slides, ([0, 0, 0, 0.02], [1, -0.99])),
        ("dead band", lambda u: lfilter(*LAG, u - np.clip(u, -0.12, 0.12)), LAG),
        ("stiction", sticks, LAG),
        (None, lambda u: lfilter(*LAG, u), LAG),
    ],
)
def test_a_nonlinearity_is_named_and_kept_out_of_the_plant(kind, machine, plant):
    u = np.append(np.zeros(30), np.repeat(np.random.default_rng(4).uniform(-0.7, 0.7, 30), 40))
    (posterior,) = learned({"u": u, "y": machine(u) + noise(0, 0.003, len(u))})
    assert [x.kind for x in posterior.nonlinearities] == ([kind] if kind else [])
    assert abs(ratios(posterior, plant, [0.1]).mean() - 1) < 0.06


def test_gaps_and_spikes_are_left_out():
    y = lfilter(*LAG, BUMP) + noise(0)
    y[100:104], y[300] = np.nan, 9.0
    assert_known(ratios(*learned({"u": BUMP, "y": y}), LAG, [0.03, 0.2]), 0.08)


def test_a_dropout_that_hides_a_move_is_not_bridged():
    u = np.repeat(np.random.default_rng(1).normal(size=25), 20)
    y, kept = lfilter(*LAG, u) + noise(0, 0.001), (TIME < 230) | (TIME > 290)
    (posterior,) = learn([LoggedTest(Recording(TIME[kept], {"u": u[kept], "y": y[kept]}))], ONE)
    assert len(posterior.segments) == 2
    assert_known(ratios(posterior, LAG, [0.03, 0.2]), 0.06)


def test_all_of_a_long_log_counts():
    u = np.append(np.zeros(20_000), np.repeat(np.random.default_rng(0).normal(size=500), 20))
    u[:20_000] += 0.01 * (np.arange(20_000) >= 50)
    assert_known(
        ratios(
            *learned({"u": u, "y": lfilter([0, 0.5], [1, -0.5], u) + noise(0, 0.05, len(u))}),
            ([0, 0.5], [1, -0.5]),
            [0.1, 1.0],
        ),
        0.2,
    )


def test_a_coarse_sensors_staircase_is_not_taken_for_a_mode():
    plant, u = ([0, 0, 0.002], [1, -0.998]), 1.0 * (np.arange(1200) >= 20)
    (posterior,) = learned({"u": u, "y": np.round(lfilter(*plant, u), 2)})
    assert not posterior.mean.basis.poles
    assert abs(ratios(posterior, plant, [0.01]).mean() - 1) < 0.1


def test_logs_that_began_moving_in_one_way_show_the_plant_by_their_differences():
    """Two tanks with no noise, the upper one full at first, under two controllers."""

    def log(kp, ki):
        upper, lower, integral, rows = 4.0, -2.0, 0.0, []
        for _ in range(250):
            integral -= ki * lower
            rows.append((lower, pump := integral - kp * lower))
            upper, lower = 0.93 * upper + 0.14 * pump, 0.96 * lower + 0.07 * upper
        signals = dict(zip("yu", np.array(rows).T, strict=True)) | {"r": np.zeros(250)}
        return LoggedTest(Recording(np.arange(250.0), signals))

    (found,) = learn([log(1.0, 0.018), log(1.6, 0.03)], Roles(("u",), (("y",),), setpoints=(("r", "y"),)))
    z = np.exp(1j * (angles := np.array([0.03, 0.06, 0.12])))
    response = found.mean.frequency_response(angles / (2 * np.pi))[0, 0, 0]
    assert abs(response / (0.14 * 0.07 / (z - 0.93) / (z - 0.96)) - 1).max() < 0.12
