"""Strategy `plant`: learn the plant from each trial's log, and propose gains that pass on its scenarios.

From the bottom up: `runs` picks the recordings and replays the controllers on them; `reference` is the test
that candidates are compared on; a `subsystem` is a set of loops that interact, with its `scenarios`, and
`residuals` correct its predictions; `machine` joins the subsystems, and `trust` says how far to rely on
them; `objective` scores candidates, `optimising` searches by `minimising`, and `selection` or `first_gains`
chooses a trial; `advice` says which test would help. `model` is the public face.
"""

from gainsafe.strategies.diagnosis import Diagnosis
from gainsafe.strategies.plant.diagnosis import diagnose
from gainsafe.strategies.plant.model import Plant, PlantModel

STRATEGY = Plant()

__all__ = ["STRATEGY", "Diagnosis", "PlantModel", "diagnose"]
