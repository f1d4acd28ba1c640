"""A two-link arm of uniform rods in a horizontal plane. Written with jax.numpy."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from gainsafe.log import Array


@dataclass(frozen=True)
class Arm:
    masses: tuple[float, float] = (1.0, 1.0)  # kg
    lengths: tuple[float, float] = (1.0, 1.0)  # m

    @property
    def _moments(self) -> Array:
        """kg m²: the mean inertia about the shoulder, its swing with the elbow, and that about the elbow."""
        (m1, m2), (l1, l2) = self.masses, self.lengths
        return np.array([m1 * l1**2 / 3 + m2 * (l1**2 + l2**2 / 3), m2 * l1 * l2 / 2, m2 * l2**2 / 3])

    def inertia(self, angle: Any) -> Any:
        shoulder, swing, elbow = jnp.asarray(self._moments)
        swing = swing * jnp.cos(angle[1])
        return jnp.array([[shoulder + 2 * swing, elbow + swing], [elbow + swing, elbow]])

    def coriolis(self, angle: Any, speed: Any) -> Any:
        swing = jnp.asarray(self._moments)[1] * jnp.sin(angle[1])
        return swing * jnp.array([[-speed[1], -speed[0] - speed[1]], [speed[0], 0.0]])
