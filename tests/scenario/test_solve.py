import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import binom, norm

from gainsafe import GainsafeError
from gainsafe.scenario import risk_bound, solve, stream


class Recorded:
    def __init__(self, sample):
        self.sample, self.batches = sample, []

    def __call__(self, rng, n):
        self.batches.append(self.sample(rng, n))
        return self.batches[-1]

    @property
    def all(self):
        return np.concatenate(self.batches)


def normal(rng, n):
    return rng.standard_normal(n)


def level(theta):
    return theta[0]


def above(theta, scenario):
    return scenario - theta[0]


@pytest.mark.parametrize("method", ["tight", "classic"])
def test_the_promise_holds_over_seeds(method):
    """The true risk of a level θ over normal scenarios is 1 - Φ(θ)."""
    results = [solve(level, above, normal, [0.0], 0.2, 0.1, seed, method=method) for seed in range(20)]
    assert all(result.certified and result.risk <= 0.2 for result in results)
    broken = sum(norm.sf(result.theta[0]) > result.risk for result in results)
    assert broken <= binom.ppf(0.99, 20, 0.1)


def test_the_promise_holds_without_convexity():
    """The shortest arc that covers uniform angles; the true risk is the share of [0, 1] outside it."""

    def outside(theta, angle):
        return jnp.cos(theta[1]) - jnp.cos(angle - theta[0])

    for seed in range(5):
        result = solve(
            lambda t: t[1],
            outside,
            lambda rng, n: rng.random(n),
            [0.2, 1],
            0.1,
            0.01,
            seed,
            [(-3, 3), (0, 3)],
        )
        centre, half = result.theta
        assert result.certified
        assert 0 <= 1 - (min(centre + half, 1) - max(centre - half, 0)) <= result.risk


@pytest.mark.parametrize(("size", "start"), [(1, 0.0), (1, 50.0), (1e-6, 1.0), (1e6, 0.0)])
def test_the_level_is_the_largest_scenario_at_any_scale(size, start):
    sample = Recorded(lambda rng, n: size * normal(rng, n))
    result = solve(lambda theta: theta[0] / size**2, above, sample, [start])
    assert result.certified and result.scenarios == len(sample.all) and result.support == 1
    assert sample.all.max() <= result.theta[0] == pytest.approx(sample.all.max(), rel=1e-8, abs=0)
    assert risk_bound(result.scenarios, 1, 1e-9) <= result.risk <= 0.01


def test_a_linear_program_that_one_scenario_leaves_unbounded():
    sample = Recorded(lambda rng, n: rng.standard_normal((n, 5)))
    result = solve(lambda theta: -theta.sum(), lambda theta, a: a @ theta - 1, sample, np.zeros(5))
    best = linprog(-np.ones(5), sample.all, np.ones(len(sample.all)), bounds=(None, None))
    assert result.certified
    assert result.theta == pytest.approx(best.x, abs=1e-7)


@pytest.mark.parametrize("start", [[0, 0], [3, 10]])
def test_a_constraint_with_a_kink(start):
    sample = Recorded(normal)
    result = solve(lambda theta: theta[1], lambda theta, s: abs(s - theta[0]) - theta[1], sample, start)
    assert result.certified
    assert result.theta[1] == pytest.approx(np.ptp(sample.all) / 2, rel=1e-6)


def test_smallest_ball():
    sample = Recorded(lambda rng, n: rng.standard_normal((n, 3)))
    result = solve(lambda t: t[3], lambda t, s: jnp.linalg.norm(s - t[:3]) - t[3], sample, np.zeros(4))
    distance = np.linalg.norm(sample.all - result.theta[:3], axis=1)
    touching = sample.all[distance > result.theta[3] - 1e-5]
    inside_hull = linprog(np.zeros(len(touching)), A_eq=touching.T, b_eq=result.theta[:3])
    assert result.certified and distance.max() <= result.theta[3]
    assert len(touching) >= 2 and (len(touching) < 4 or inside_hull.success)


def test_a_squared_amplitude_leaves_zero():
    sample = Recorded(normal)
    result = solve(lambda theta: theta**2, lambda theta, s: s - theta**2, sample, 0.0)
    assert result.certified
    assert result.theta**2 == pytest.approx(sample.all.max())


@pytest.mark.parametrize("size", [1, 1000])
def test_many_parameters_and_several_constraints_per_scenario(size):
    def constraint(theta, scenario):
        return scenario - theta.reshape(2, 25).mean(axis=1)

    sample = Recorded(lambda rng, n: size * (1 + rng.random((n, 2))))
    result = solve(lambda theta: theta @ theta, constraint, sample, np.zeros(50), 0.2, 0.01)
    assert result.certified
    assert result.theta == pytest.approx(sample.all.max(axis=0).repeat(25), rel=0.01)


def test_scenarios_may_be_dicts_and_the_solve_is_repeatable():
    def sample(rng, n):
        return {"load": rng.random(n), "which": rng.integers(2, size=n)}

    def run(seed):
        return solve(jnp.sum, lambda theta, s: s["load"] - theta[s["which"]], sample, [0, 0], seed=seed)

    first = run(0)
    assert first.certified and first.theta == pytest.approx([1, 1], abs=0.01)
    assert np.array_equal(first.theta, run(0).theta) and not np.array_equal(first.theta, run(1).theta)
    assert not jax.config.jax_enable_x64


def test_a_changed_closure_is_not_solved_from_stale_code():
    shift = {"array": np.zeros(1), "number": 0.0}

    def constraint(theta, scenario):
        return scenario + shift["array"] + shift["number"] - theta

    first = solve(level, constraint, normal, [0.0]).theta
    shift["array"] = np.ones(1)
    assert solve(level, constraint, normal, [0.0]).theta == pytest.approx(first + 1)
    shift["number"] = 2.0
    assert solve(level, constraint, normal, [0.0]).theta == pytest.approx(first + 3)


def test_infeasible_gives_the_worst_scenario_and_no_bound():
    sample = Recorded(normal)
    result = solve(level, above, sample, [0.0], bounds=[(-1, 1)])
    assert (result.certified, result.status, result.risk) == (False, "infeasible", 1)
    assert result.worst_scenario == sample.all.max()
    assert result.worst_value == pytest.approx(sample.all.max() - 1)


@pytest.mark.parametrize(
    ("cost", "constraint", "options", "status"),
    [
        (lambda t: -t[0], above, {}, "unbounded"),
        (level, lambda t, s: abs(s - t[0]) - 1, {}, "infeasible"),
        (level, lambda t, s: jnp.sqrt(s) - t[0], {}, "infeasible"),
        (level, above, {"scenarios": 100}, "too_few_scenarios"),
        (
            lambda t: (1 - t[0]) ** 2 + 1e4 * (t[1] - t[0] ** 2) ** 2,
            lambda t, s: s - 99 - t[0],
            {"iterations": 2},
            "unconverged",
        ),
    ],
)
def test_failures_are_not_certified(cost, constraint, options, status):
    result = solve(cost, constraint, normal, [-1.0, 2.0], **options)
    assert (result.certified, result.status) == (False, status)
    assert result.risk > 0.01


def test_scenarios_beyond_the_cache_are_drawn_again(monkeypatch):
    kept = solve(level, above, normal, [0.0], scenarios=400_000)
    monkeypatch.setattr(stream, "CACHE_BYTES", 1000)
    tracemalloc.start()
    redrawn = solve(level, above, normal, [0.0], scenarios=400_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert redrawn.theta == kept.theta and peak < 400_000 * 8 / 2
    own = np.random.default_rng(0)
    with pytest.raises(GainsafeError, match="different scenarios"):
        solve(level, above, lambda rng, n: own.random(n), [0.0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"risk": 1}, "risk is 1"),
        ({"beta": float("nan")}, "beta is nan"),
        ({"risk": 1e-9}, "limit is 20,000,000"),
        ({"start": [np.nan]}, "finite"),
        ({"start": np.zeros(5000)}, "at most 2,000"),
        ({"bounds": [(1, 0)]}, "low up to high"),
        ({"bounds": [(0, 1), (0, 1)]}, "list of 1"),
        ({"bounds": [(1, 2)]}, "outside its bounds"),
        ({"seed": -1}, "seed is -1"),
        ({"cost": 3}, "Give a function"),
        ({"cost": lambda t: jnp.ones(2)}, "one number"),
        ({"sample": lambda rng, n: rng.random((2, n))}, "rows"),
        ({"constraint": lambda t, s: s <= t}, "a - b"),
        ({"constraint": lambda t, s: np.sin(t) - s}, "jax.numpy"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(GainsafeError, match=message):
        solve(**{"cost": level, "constraint": above, "sample": normal, "start": [0.0]} | changes)
