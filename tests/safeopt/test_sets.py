"""The shortcuts against slow, obvious versions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gainsafe.gp import Constant, Linear, Matern32, Matern52, SquaredExponential
from gainsafe.space import Parameter, Space
from gainsafe.strategies.evidence import Evidence, Limit, Observation
from gainsafe.strategies.safeopt import SafeOptOptions
from gainsafe.strategies.safeopt.choice import choose
from gainsafe.strategies.safeopt.domains import Cloud, Grid
from gainsafe.strategies.safeopt.problem import SafeOptProblem
from gainsafe.strategies.safeopt.safe_set import safe_set

KERNELS = [
    Matern32(length_scale=1.5),
    SquaredExponential(variance=2.0, length_scale=1.0),
    Matern52(length_scale=0.8) * SquaredExponential(columns=[0], length_scale=3.0) + Constant(variance=0.2),
    Matern52() + Linear(variance=0.05),
    "matern52",
]
GRIDS = [{"a": 700}, {"a": 41, "b": 34}, {"a": 13, "b": 14, "c": 11}, dict.fromkeys("abcde", 5)]


def problem_of(seed, grid, **options):
    rng = np.random.default_rng(seed)
    space = Space(tuple(Parameter(name, 2.0, 0.5, 4.0, integer=name == "c") for name in grid), np.inf)
    history = []
    for number, values in enumerate(np.clip(2 + 0.4 * rng.standard_normal((12, len(grid))), 0.5, 4), 1):
        distance = np.sum((values - 2.2) ** 2) / len(grid)
        metrics = {"f": 1.5 - 3 * distance + 0.02 * rng.normal(), "g": np.sin(values[0]) - 1.2}
        history.append(Observation(number, space.params(values), True, metrics))
    limits = (Limit("f", 0.0, upper=False), Limit("g", 0.5, upper=True))
    settings = SafeOptOptions(grid=grid, noise=0.02, **options)
    return SafeOptProblem(Evidence(space, "f", True, limits, tuple(history), safeopt=settings))


@given(st.integers(0, 10**6), st.sampled_from(GRIDS), st.sampled_from(KERNELS), st.booleans())
def test_skipping_tiles_changes_neither_the_safe_set_nor_the_choice(seed, points, kernel, lipschitz):
    rule = {"lipschitz": 1.5, "noise_bound": 0.05} if lipschitz else {}
    problem = problem_of(seed, points, kernel=kernel, **rule)
    grid = Grid(problem.inputs)
    everything = Cloud(problem.inputs, grid.values(np.arange(grid.size)))
    assert np.array_equal(safe_set(problem, grid).indices, safe_set(problem, everything).indices)
    quick, slow = choose(problem, grid), choose(problem, everything)
    assert quick is slow is None or quick.sd == pytest.approx(slow.sd, rel=1e-6)


@given(st.integers(0, 10**6), st.sampled_from(KERNELS), st.floats(0.01, 0.6))
def test_a_boxs_ceiling_is_above_every_point_in_it(seed, kernel, size):
    constraint, rng = (
        problem_of(seed, GRIDS[1], kernel=kernel, scale="linear").constraints[seed % 2],
        np.random.default_rng(seed),
    )
    centres, trials, extent = (
        rng.uniform(0.5, 4, (200, 2)),
        rng.uniform(1.5, 3, (5, 2)),
        np.array([size, size / 2]),
    )
    inside, gp = centres + extent * rng.choice([-1, -0.5, 0.3, 1], (200, 2)), constraint.model.gp
    assert (
        constraint.clearance(centres, gp.predict(centres), extent)
        >= constraint.clearance(inside, gp.predict(inside))
    ).all()
    assert (
        constraint.clearance_after(trials, centres, extent) >= constraint.clearance_after(trials, inside)
    ).all()


@pytest.mark.parametrize("which", [0, 1])
def test_the_rank_one_update_equals_conditioning_again(which):
    constraint = problem_of(0, GRIDS[1], kernel=KERNELS[0]).constraints[which]
    gp, points = constraint.model.gp, np.random.default_rng(0).uniform(1, 3.5, (50, 2))
    at_trial = gp.predict(points[:1])
    after = gp.condition(
        points[:1], at_trial.mean + (-2 if constraint.limit.upper else 2) * at_trial.sd
    ).predict(points)
    expected = constraint.limit.margin(after.mean) - 2 * after.sd
    assert constraint.clearance_after(points[:1], points)[0] == pytest.approx(expected, abs=1e-7)


def test_where_the_whole_grid_is_safe_it_still_chooses():
    evidence = problem_of(0, GRIDS[1], prior_mean=0.0, variance=1.0).evidence
    problem = SafeOptProblem(replace(evidence, limits=(Limit("f", -100.0, upper=False),)))
    choice = choose(problem, Grid(problem.inputs))
    assert len(choice.safe) == 41 * 34
