"""The scenarios that gains are judged on: draws of the plant, each with its disturbances and noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainsafe.closed_loop.control import Control
from gainsafe.closed_loop.frequency import LoopResponse, PlantResponse, extra_angles
from gainsafe.closed_loop.nyquist import Contour
from gainsafe.closed_loop.simulation import Simulator
from gainsafe.identification.posterior import Posterior
from gainsafe.identification.simple_plant import simple_plant
from gainsafe.log import Array, Mask
from gainsafe.signals.filters import held
from gainsafe.strategies.plant.reference import Reference

DRAWS = 256  # passing them all bounds the risk at about 2%, with 95% confidence
PLAUSIBLE = 0.1  # the least share of the posterior that must be stable where the trials were
_RADII = (1e-3, 0.3, 1.0, 3.0)  # of the contour round zero, in radians over a log
_CONTRADICTED = 0.2  # of the other trials' share of stable draws: with less, a trial was not really stable
_FEW = 48  # draws that choose the radius
_NOISES = 16  # different runs of noise
_FRESH = 0.7  # how much of a log's random disturbance comes anew: half of its power
_REPLACED = 1 - (1 - _FRESH**2) ** 0.5  # and how much of the logged one then goes, to keep that power


@dataclass(frozen=True)
class Scenarios:
    """The first is the likeliest plant. All are stable under the gains that were seen to be."""

    response: PlantResponse
    plausible: float  # the share of the posterior that is so
    posterior: Posterior
    reference: Reference
    seed: tuple[int, ...]

    @cached_property
    def simulator(self) -> Simulator:
        """Each plant gets the disturbance under which it would have given a logged run exactly."""
        posterior, reference, plants = self.posterior, self.reference, self.response.plants
        rng, length = np.random.default_rng([*self.seed, 1]), len(reference.test)
        disturbance = np.zeros((len(plants), len(plants.outputs), length))
        if reference.repeats:
            like = np.append(reference.repeats[-1], posterior.like(rng, len(plants) - 1, reference.repeats))
            for segment in np.unique(like):
                rows = np.flatnonzero(like == segment)
                logged = plants[rows].disturbance(*self._changes(segment))
                logged[rows > 0] -= _REPLACED * slow_disturbance(posterior, segment, reference.rows)
                disturbance[rows] = held(logged, length, tail=logged.shape[-1] // 5)
        some = np.arange(len(plants)) % _NOISES
        random = slow_disturbance(posterior, 0, reference.rows)
        moments = (np.arange(length) + rng.integers(random.shape[1], size=(_NOISES, 1))) % random.shape[1]
        fresh = _FRESH * rng.choice([-1.0, 1.0], (_NOISES, 1, 1)) * random[:, moments].swapaxes(0, 1)
        disturbance[1:] += fresh[some[1:]]
        sensors = np.array([*posterior.sensor_noise.values()])[:, None]
        noise = sensors * rng.standard_normal((_NOISES, *disturbance.shape[1:]))
        return Simulator(plants, reference.test, disturbance, noise)

    def _changes(self, number: int) -> tuple[Array, Array]:
        """A segment's outputs and inputs, from their levels at the start of the test."""
        posterior, rows, segment = self.posterior, self.reference.rows, self.posterior.segments[number]
        inputs = np.array([segment.signals[name][rows] for name in posterior.roles.inputs])
        signals = np.vstack([posterior.true_outputs(number, rows), inputs])
        names = (*posterior.roles.outputs, *posterior.roles.inputs)
        signals -= np.array([(self.reference.test if rows.start else segment).levels[x] for x in names])[
            :, None
        ]
        return signals[: -len(inputs)], signals[-len(inputs) :]


def draw_scenarios(
    posterior: Posterior,
    reference: Reference,
    stable: Control | None,
    typical: Control | None,
    seed: tuple[int, ...],
    count: int = DRAWS,
) -> Scenarios:
    """`stable` are gains that were seen to be, and `typical` some of the size that will be judged."""
    rng, length = np.random.default_rng(seed), max(map(len, posterior.segments))
    plants = posterior.draw(rng, count + count // 16)
    plants.coefficients[0] = posterior.mean.coefficients[0]
    extra = extra_angles(posterior.mean, typical, length)
    contour = Contour.of(length, _RADII[0], extra, len(plants.outputs))
    if stable is None:
        if not reference.repeats and (simple := simple_plant(posterior)):
            plants.coefficients[count - 1] = simple.coefficients[0]
        return Scenarios(PlantResponse.of(plants[:count], contour), 1.0, posterior, reference, seed)

    # Outputs that share an integrator can leave the model a mode near zero that no input moves. It is too
    # slow for any log to show, so the contour goes round it, by no more than it must.
    response = PlantResponse.of(plants, contour)
    kept = _all_stable(response, stable)
    if kept.mean() < 0.8:
        contours = [Contour.of(length, radius, extra, len(plants.outputs)) for radius in _RADII]
        shares = [_all_stable(PlantResponse.of(plants[:_FEW], one), stable).mean() for one in contours]
        contour = next(one for one, share in zip(contours, shares, strict=True) if share >= max(shares) - 0.2)
        more = posterior.draw(rng, int(count / max(max(shares) - 0.2, PLAUSIBLE)))
        plants = replace(plants, coefficients=np.vstack([plants.coefficients[:1], more.coefficients]))
        response = PlantResponse.of(plants, contour)
        kept = _all_stable(response, stable)
    rows = np.resize(np.flatnonzero(kept), count) if kept.any() else np.arange(count)
    return Scenarios(response[rows], float(kept.mean()), posterior, reference, seed)


def slow_disturbance(posterior: Posterior, segment: int, rows: slice) -> Array:
    """(outputs, samples): a segment's innovations without the sensors' noise, as terms in the equations."""
    innovations, plant = posterior.innovations(segment)[:, rows], posterior.mean
    still = np.zeros((len(plant.inputs), innovations.shape[1]))
    return innovations - plant.disturbance(posterior.sensor_part(innovations), still)[0]


def _all_stable(response: PlantResponse, control: Control) -> Mask:
    """A lone trial that the posterior mostly calls unstable may have grown too slowly to show."""
    stable = LoopResponse(response, control).stable
    shares = stable.mean(axis=1)
    return stable[shares >= _CONTRADICTED * shares.max()].all(axis=0)
