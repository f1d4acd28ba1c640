"""An ensemble of small networks in the GP's place. Run: gainsafe certify examples/certify_ensemble.py

Each member has its own random hidden layer, and fits its output layer to its own resampling of the data.
"""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
from certify_gain import inputs, prior, problem, rates, states

from gainsafe.certification import Functions, learn

MEMBERS, UNITS = 12, 16


@dataclass(frozen=True)
class Ensemble:
    hidden: np.ndarray  # (members, units, features + 1)
    output: np.ndarray  # (members, units, outputs, terms)
    noise: np.ndarray

    @classmethod
    def fit(cls, samples):
        rng = np.random.default_rng(0)
        (count, terms), outputs = samples.regressors.shape, samples.errors.shape[1]
        scale = np.append(0.7 / samples.features.std(axis=0), 1)
        hidden = scale * rng.standard_normal((MEMBERS, UNITS, len(scale)))
        layers, misfits = [], []
        for units in activations(hidden, samples.features, np).swapaxes(0, 1):
            design = (units[:, :, None] * samples.regressors[:, None]).reshape(count, -1)
            rows = rng.integers(count, size=count)
            gram = design[rows].T @ design[rows] + 1e-3 * np.eye(UNITS * terms)
            layer = np.linalg.solve(gram, design[rows].T @ samples.errors[rows])
            layers.append(layer.reshape(UNITS, terms, outputs).swapaxes(1, 2))
            misfits.append(design @ layer - samples.errors)
        return cls(hidden, np.array(layers), np.std(misfits, axis=(0, 1)))

    def members(self, features, xp):
        return xp.einsum("nmu,muot->nmot", activations(self.hidden, features, xp), self.output)

    def predict(self, features):
        values = self.members(features, np)
        spread = values - values.mean(axis=1, keepdims=True)
        return values.mean(axis=1), np.einsum("nmoa,nmob->noab", spread, spread) / (MEMBERS - 1)

    def functions(self, features):
        """A draw is a random blend of the members, with their mean and covariance."""

        def draw(rng, count):
            normal = rng.standard_normal((count, MEMBERS))
            return 1 / MEMBERS + (normal - normal.mean(axis=1, keepdims=True)) / np.sqrt(MEMBERS - 1)

        def evaluate(blend, point):
            return jnp.tensordot(blend, self.members(point[None], jnp)[0], 1)

        return Functions(evaluate=evaluate, mean=np.full(MEMBERS, 1 / MEMBERS), draw=draw)


def activations(hidden, features, xp):
    return xp.tanh(xp.einsum("muf,nf->nmu", hidden[..., :-1], features) + hidden[..., -1])


problem = replace(problem, dynamics=learn(prior, states, inputs, rates, fit=Ensemble.fit))
