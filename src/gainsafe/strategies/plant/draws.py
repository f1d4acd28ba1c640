"""The scenarios that proposals are judged on: draws from the posterior that agree with what was stable."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gainsafe.controllers import Polynomials
from gainsafe.strategies.plant.frequency import Spectra, spectra
from gainsafe.strategies.plant.posterior import Posterior, Scenarios

DRAWS = 256
TYPICAL = 2  # the first draws are the most central ones
_SPARE = 16
PLAUSIBLE, _SOUND = 0.25, 0.8


@dataclass(frozen=True)
class Drawn:
    posterior: Posterior
    plants: Scenarios
    spectra: Spectra
    plausible: float  # the share of the posterior that is stable where the trials were


def draw_stable(
    posteriors: Iterable[Posterior], stable: Polynomials | None, rng: np.random.Generator
) -> Drawn:
    """From the first posterior that is sound, else the best. An unsound one has fitted a pole to noise."""
    tried: list[Drawn] = []
    for posterior in posteriors:
        tried.append(_draw(posterior, stable, rng, DRAWS + _SPARE))
        if tried[-1].plausible >= _SOUND:
            break
    drawn = max(tried, key=lambda d: (d.plausible >= PLAUSIBLE, d.posterior.fit.score + 20 * d.plausible))
    if PLAUSIBLE <= drawn.plausible < _SOUND:
        return _draw(drawn.posterior, stable, rng, int(DRAWS / drawn.plausible) + _SPARE)
    return drawn


def _draw(posterior: Posterior, stable: Polynomials | None, rng: np.random.Generator, count: int) -> Drawn:
    plants = posterior.draw(rng, count)
    responses = spectra(plants, posterior.fit.estimate.poles)
    if stable is None:
        return Drawn(posterior, plants[:DRAWS], responses[:DRAWS], 1.0)
    rows = np.flatnonzero(np.isfinite(responses.peak_sensitivity(stable)).all(axis=0))
    kept = np.resize(rows, DRAWS)

    # Closeness is judged on the latest closed loop, where the plants' differences count.
    distance = responses[kept].off_centre(stable.take(slice(-1, None)))
    forcing = plants.forcing[kept]
    disturbed = abs(np.cumsum(forcing - forcing.mean(axis=0), axis=1)).mean(axis=1)
    central = np.argsort(distance / (distance.mean() or 1) + disturbed / (2 * disturbed.mean() or 1))[
        :TYPICAL
    ]
    kept = np.append(kept[central], np.delete(kept, central))
    return Drawn(posterior, plants[kept], responses[kept], len(rows) / count)
