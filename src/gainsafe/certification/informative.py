"""The states where more data would lower the gains most: the paper's outlook.

The gains are set by the states where the uncertain part of V̇ is largest against the nominal part. Among
those, each pick is the one whose measurement would shrink that ratio most over all of them. The model's
covariance comes from its draws, so that this serves any error model.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gainsafe.certification.decrease import Decrease, Scenario
from gainsafe.log import Array
from gainsafe.scenario.batches import rows
from gainsafe.scenario.compiling import batched

SAMPLED, CRITICAL, DRAWS = 4096, 200, 256
SHARPNESS = 6  # the power of the ratios whose sum stands for their maximum


def informative_states(decrease: Decrease, theta: Array, radius: float, count: int, seed: int) -> Array:
    rng, model = np.random.default_rng(seed), decrease.problem.dynamics.error
    scenarios = decrease.sample(rng, SAMPLED, radius=radius)

    def linearized(scenario: Scenario) -> tuple[Any, Any, Any]:
        nominal, slope = jax.value_and_grad(
            lambda deviation: jnp.sum(decrease.constraint(theta, scenario._replace(deviation=deviation)))
        )(0 * scenario.deviation)
        return nominal, slope, jnp.append(1.0, decrease.problem.law.input(theta, decrease.point(scenario)))

    nominal, slope, regressors = batched(linearized, rows(scenarios, 0), name="the control law")(scenarios)
    # Where V rises even without a model error, no measurement helps.
    slope = np.nan_to_num(slope / np.where(nominal < 0, -nominal, np.inf)[:, None, None])
    variance = np.einsum("noa,noab,nob->n", slope, model.predict(scenarios.terms.features)[1], slope)
    critical = np.argsort(-(2 * np.log(np.maximum(variance, 1e-300)) + rng.gumbel(size=SAMPLED)))[:CRITICAL]

    features = scenarios.terms.features[critical]
    functions = model.functions(features)
    weights = np.asarray(functions.draw(rng, DRAWS))
    every_draw = jax.vmap(functions.evaluate, (0, None))
    draws = batched(lambda point: every_draw(weights, point), features[0], name="the error model", size=50)(
        features
    )
    draws = (draws - draws.mean(axis=1, keepdims=True)) / np.sqrt(DRAWS - 1)
    ratios = np.einsum("ndoa,noa->nd", draws, slope[critical])
    readings = np.einsum("ndoa,na->ond", draws, np.nan_to_num(regressors[critical, : draws.shape[-1]]))
    return scenarios.state[critical[_greedy(ratios, readings, np.square(model.noise), count)]]


def _greedy(ratios: Array, readings: Array, noise: Array, count: int) -> list[int]:
    """Picks states one by one. `ratios` and `readings` are covariance roots, which each pick updates."""
    picks: list[int] = []
    for _ in range(min(count, len(ratios))):
        spreads = np.sum(readings**2, axis=2) + noise[:, None] + 1e-300
        explained = np.sum((readings @ ratios.T) ** 2 / spreads[..., None], axis=0)
        left = np.sum(np.maximum(np.sum(ratios**2, axis=1) - explained, 0) ** (SHARPNESS / 2), axis=1)
        left[picks] = np.inf
        picks.append(int(left.argmin()))
        for output, variance in enumerate(noise):
            seen = readings[output, picks[-1]]
            total = seen @ seen + variance + 1e-300
            shrink = seen / (total + np.sqrt(variance * total))
            ratios, readings = (root - (root @ seen)[..., None] * shrink for root in (ratios, readings))
    return picks
