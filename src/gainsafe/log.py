"""One control loop's signals over one run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

MAX_SAMPLES = 10_000_000  # in one log


@dataclass(frozen=True, eq=False)
class Log:
    """One loop's signals, in the log's own units. A sample that the logger missed is NaN.

    Logs compare by identity, so that work on one can be cached beside it.

    Attributes:
        time: Seconds, strictly increasing but not always even.
        setpoint: What the loop was asked for.
        output: What the sensor measured.
        input: What the controller sent to the actuator, if that was logged.
        notes: What the reader skipped or assumed.
    """

    time: Array
    setpoint: Array
    output: Array
    input: Array | None = None
    notes: tuple[str, ...] = ()
