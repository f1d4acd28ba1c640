"""One control loop's signals over one run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Log:
    """Signals on one clock, in seconds, strictly increasing but not always even.

    A sample that the logger missed is NaN. `notes` says what the reader set aside.
    Logs compare by identity, so that work on one can be cached beside it.
    """

    time: Array
    setpoint: Array
    output: Array
    input: Array | None = None
    notes: tuple[str, ...] = ()
