"""What the search does beyond a plain descent, each on a case that needs it."""

from dataclasses import replace

import loops
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kinds import load
from product import FromLogs
from tune_machines import spec

import gainsafe as gs
from benchmarks.bump_tests import bump, first_gains
from benchmarks.linear import balanced, peak_sensitivity
from benchmarks.speed.asking import zones
from gainsafe.strategies.descent import descend
from gainsafe.strategies.least_distance import least_distance

RIGS = {rig.name: rig for rig in loops.load()}
MACHINES = {machine.name: machine for machine in load()}


def progress(name, trials, seed=0):
    """Of the last trial."""
    rig, rng = RIGS[name], np.random.default_rng([0, seed] if seed else 0)
    tuner = FromLogs(rig, seed)
    for _ in range(trials - 1):
        gains = tuner.ask()
        tuner.tell(gains, rig.run(gains, rng))
    return rig.judge(tuner.ask())[2]


def first_step(machine, **keys):
    study = gs.Study.create(spec(machine) | keys)
    study.add(machine.start, log=machine.run(machine.start, np.random.default_rng(1)))
    return study.ask().params


def test_a_step_leaves_the_optimum_within_the_next_ones_reach():
    assert progress("P1 T=6", 3) > 0.95


def test_a_gain_that_starts_far_too_small_to_matter_is_put_to_use():
    assert progress("P1 T=2", 3, seed=1) > 0.93


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_valley_of_robust_gains_is_followed(seed):
    balancer = MACHINES["balancer 3"]
    unsafe, fragile, gained = balancer.judge(first_step(balancer, seed=seed))
    assert not (unsafe or fragile) and gained > 0.3


def test_a_looser_limit_gives_no_worse_gains_where_the_optimum_is_far_out_of_reach():
    rig = RIGS["P1 T=200"]
    log = bump(rig, np.random.default_rng([0, 18]))
    tight, loose = (first_gains(rig, log, limit) for limit in (1.5, 2.0))
    assert balanced(rig, loose) < balanced(rig, tight) and peak_sensitivity(rig, loose) < 2


def test_eight_gains_are_found_by_their_gradients():
    machine = zones(4)
    gains = first_step(machine)
    assert machine.cost(gains)[0] < 0.37 * machine.cost(machine.start)[0] and machine.peak(gains)[0] < 2


def test_a_descent_ends_on_its_constraint_and_not_well_past_it():
    def problem(points):
        return np.column_stack([((points - 1) ** 2).mean(axis=1), np.expm1(3 * points[:, 0] - 1.5) / 10])

    end = descend(problem, np.zeros((1, 24)), np.full(24, -3.0), np.full(24, 3.0), reach=0.5, settled=1e-4)[0]
    assert abs(problem(end[None])[0, 1]) < 0.002 and end[1:] == pytest.approx(1, abs=0.05)


def test_a_descent_follows_a_thin_valley_between_two_curved_constraints():
    def problem(points):
        x, y, z = points.T
        return np.column_stack([(z - x) ** 2 - x, y - x**2 / 4 - 0.02, x**2 / 4 - y - 0.02])

    end = descend(problem, np.zeros((1, 3)), np.full(3, -2.0), np.full(3, 2.0), reach=0.5, settled=1e-3)[0]
    assert end == pytest.approx([2, 1, 2], abs=0.05)


@given(st.integers(1, 12), st.integers(1, 60), st.integers(0, 1000))
def test_the_least_distance_meets_the_conditions_of_an_optimum(count, bounds, seed):
    rng = np.random.default_rng(seed)
    normals = rng.standard_normal((bounds, count)).repeat(2, axis=0)
    most = normals @ (3 * rng.standard_normal(count)) + rng.exponential(size=bounds).repeat(2)
    z, multipliers = least_distance(normals, most)
    room = most - normals @ z
    assert room.min() > -1e-6 and multipliers.min() >= 0 and multipliers @ room == pytest.approx(0, abs=1e-6)
    assert z == pytest.approx(-multipliers @ normals)


def test_many_gains_descend_again_on_the_scenarios_that_they_failed():
    machine = zones(4)
    gains = first_step(machine, limits={"overshoot": {"max": 10}})  # the start only just keeps it
    assert machine.cost(gains)[0] < 0.97 * machine.cost(machine.start)[0]


def test_a_favourite_that_just_fails_is_drawn_back_and_not_dropped():
    machine = zones(4)
    gains = first_step(machine, limits={"peak_sensitivity": {"max": 1.2}})
    assert machine.cost(gains)[0] < 0.45 * machine.cost(machine.start)[0] and machine.peak(gains)[0] < 1.2


def test_where_no_gains_pass_the_trial_is_not_just_repeated():
    balancer = MACHINES["balancer 3"]
    study = gs.Study.create(spec(balancer) | {"limits": {"peak_sensitivity": {"max": 1.6}}})
    study.add(balancer.start, log=balancer.run(balancer.start, np.random.default_rng(2)))
    trial = study.ask()
    assert any("No gains in reach pass" in note for note in trial.notes)
    assert balancer.peak(trial.params)[0] < balancer.peak(balancer.start)[0] - 0.05


def test_a_derivative_that_gains_little_is_not_bought_with_noise(oven):
    gains = {"kp": 1.5, "ki": 0.07, "kd": 1.0}
    loop, kd = {"pid": oven.pid | gains | {"kd": "kd"}}, {"start": 1.0, "low": 0.1, "high": 10}
    study = gs.Study.create({"minimize": "load_iae", "parameters": {"kd": kd}, "loops": [loop]})
    study.add({"kd": 1.0}, log=oven.log(gains, np.random.default_rng(0)))
    assert study.ask().params["kd"] < 0.85


def test_a_flat_objective_is_not_won_by_a_loop_that_hardly_moves(oven, started):
    bench = replace(oven, start={"kp": 0.6, "ki": 0.008})
    gains = started(bench, minimize="overshoot", limits={}).ask().params
    assert bench.step_metrics(gains)[0] < 1.4 * bench.step_metrics(bench.start)[0]


def test_the_best_settling_time_keeps_off_the_edge_where_it_leaps():
    rig, rng = RIGS["P1 T=6"], np.random.default_rng(0)
    study = gs.Study.create(FromLogs(rig, 0).spec() | {"minimize": "settling_time"})
    for _ in range(5):
        trial = study.ask()
        study.tell(trial, log=rig.run(trial.params, rng))
    start, _, *later = (trial.metrics["settling_time"] for trial in study.trials)
    assert max(later) < 0.2 * start


def test_of_responses_that_never_settle_the_closest_is_taken(oven, started):
    bench = replace(oven, start={"kp": 0.1, "ki": 0.001})
    gains = started(bench, minimize="settling_time", limits={}).ask().params
    assert bench.step_metrics(gains)[0] < 0.75 * bench.step_metrics(bench.start)[0]


def test_a_start_that_rings_is_left_for_robust_gains(oven, started):
    bench = replace(oven, start={"kp": 5.0, "ki": 0.14, "kd": 12.0})
    assert bench.peak_sensitivity(bench.start) > 2.3
    assert bench.peak_sensitivity(started(bench, limits={}).ask().params) == pytest.approx(1.8, abs=0.2)
