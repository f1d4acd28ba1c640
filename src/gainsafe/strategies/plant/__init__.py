"""Strategy `plant`: learn the plant from each trial's log, and propose gains that pass on its scenarios.

From the bottom up: `sampling` and `replay` turn logs into runs; `regression`, `structure` and
`posterior` learn the plant; `simulate` and `frequency` close the loop on its `draws`; `forecaster`
corrects them by past outcomes; `search` and `stepping` choose; `checks` and `strategy` decide whom to trust.
"""

from gainsafe.strategies.base import Functions
from gainsafe.strategies.plant.checks import check_log
from gainsafe.strategies.plant.diagnosis import Diagnosis, diagnose
from gainsafe.strategies.plant.model import DEFAULT_PEAK_SENSITIVITY
from gainsafe.strategies.plant.predicting import Overview, overview, peak_sensitivity, predict, risk
from gainsafe.strategies.plant.strategy import propose

STRATEGY = Functions(__name__, models_plant=True)

__all__ = [
    "DEFAULT_PEAK_SENSITIVITY",
    "Diagnosis",
    "Overview",
    "check_log",
    "diagnose",
    "overview",
    "peak_sensitivity",
    "predict",
    "propose",
    "risk",
]
