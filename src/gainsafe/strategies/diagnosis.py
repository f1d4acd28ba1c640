"""What a model of the plant says about one set of gains. Every band is a central 95% interval."""

from collections.abc import Mapping
from dataclasses import dataclass

from gainsafe.log import Array
from gainsafe.signals.filters import Complex
from gainsafe.strategies.evidence import Forecast
from gainsafe.trial import Interval


@dataclass(frozen=True)
class Bode:
    frequency: Array  # rad/s
    magnitude: Forecast  # a factor, or output units per input unit
    phase: Forecast  # degrees


@dataclass(frozen=True)
class PredictedRun:
    """A repeat of the reference experiment."""

    time: Array  # s, from the start of the model's window
    setpoint: Array
    predicted: Forecast
    measured: Array | None  # the latest run of these gains, if it had the same set-point
    trial: int | None  # its number


@dataclass(frozen=True)
class MarginIntervals:
    """Each is infinite where the loop has no such crossing, and zero where it is unstable."""

    gain: Interval  # the factor by which the loop's gain may grow or shrink
    phase: Interval  # degrees
    delay: Interval  # s
    peak_sensitivity: Interval  # infinite where it is unstable


@dataclass(frozen=True)
class LoopShape:
    """The loop broken at its input, with every other loop closed."""

    open_loop: Bode  # L
    nyquist: Complex  # (plants, frequencies): L on the likeliest plant, and then on a few draws
    sensitivity: Forecast  # |S|
    complementary: Forecast  # |T|
    noise: (
        Forecast  # the amplitude spectrum that the sensors' noise causes at the input, in its units per √Hz
    )
    input_noise: Interval  # that noise's standard deviation
    bandwidth: Interval  # Hz


@dataclass(frozen=True)
class UnitSteps:
    """Responses with no limits and no noise, on the plants where the loop is stable."""

    time: Array  # s
    setpoint: Forecast  # the output after a unit step of its set-point
    load: Forecast  # the output after a unit step at its actuator
    crossed: Mapping[str, Forecast]  # each coupled loop's output after that step, as far as the logs show it


@dataclass(frozen=True)
class Diagnosis:
    """Of one loop. Where there is no model, every field after `notes` is None, and `notes` says why."""

    loop: str
    notes: tuple[str, ...]
    gain_factor: float | None = None  # how strongly the stated gains act; None with no logged input
    bode: Bode | None = None  # the plant alone, from the loop's actuator to its output
    response: PredictedRun | None = None
    margins: MarginIntervals | None = None
    shape: LoopShape | None = None
    steps: UnitSteps | None = None  # None for an inner loop, and for gains that are likely to be unstable


@dataclass(frozen=True)
class Coupling:
    """Loops that interact. By the logs, they are independent of all others."""

    loops: tuple[str, ...]
    inputs: tuple[str, ...]  # their actuators
    outputs: tuple[str, ...]  # the one that each actuator controls
    relative_gains: tuple[Forecast, ...] | None  # for each output, along the inputs; None unless side by side
