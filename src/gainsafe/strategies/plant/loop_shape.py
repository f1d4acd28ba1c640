"""A loop's frequency responses with their bands: the plant, the open loop, S, T and the noise."""

import numpy as np

from gainsafe.closed_loop.frequency import LoopResponse
from gainsafe.controllers.wiring import Loop
from gainsafe.log import Array
from gainsafe.signals.filters import Complex
from gainsafe.strategies.diagnosis import Bode, LoopShape
from gainsafe.strategies.plant.machine import band
from gainsafe.strategies.plant.subsystem import Subsystem

_AGREED = 0.05  # of the gain, which is 3° of phase
_NYQUIST = 13  # curves: enough to show the spread, and few enough to tell apart


def plant_bode(one: Subsystem, loop: Loop) -> Bode:
    plants, angles = one.scenarios.response.plants, one.scenarios.response.contour.angles
    frequency = angles[angles >= 1 / one.reference.scored] / plants.dt  # a log shows nothing slower
    pair = plants.outputs.index(loop.output), plants.inputs.index(one.wiring.actuators_of(loop)[0])
    gains = plants.frequency_response(frequency / (2 * np.pi))[pair]
    # The phase takes its turn from the slowest swing at which the draws agree.
    doubt = np.median(abs(gains - gains[0]), axis=0) / (abs(gains[0]) + 1e-300)
    return _bode(frequency, gains, int(np.argmax(doubt <= max(doubt.min(), _AGREED))), -0.75 * np.pi)


def loop_shape(one: Subsystem, closed: LoopResponse, loop: Loop) -> LoopShape:
    dt, sensors = one.posterior.dt, one.posterior.sensor_noise
    with np.errstate(all="ignore"):
        sensitivity, gains = closed.sensitivity(loop.input)[0], closed.open_loop(loop.input)[0]
        paths = zip(one.scenarios.response.plants.outputs, closed.noise_response(loop.input), strict=True)
        power = sum((sensors[name] * abs(path[0]).astype(float)) ** 2 for name, path in paths)
        crossover = int(np.argmin(abs(np.log(abs(gains[0]))) + abs(1 + gains[0]) / 10))
        return LoopShape(
            _bode(closed.angles / dt, gains, crossover, -np.pi),
            gains[:_NYQUIST],
            band(abs(sensitivity).T.astype(float)),
            band(abs(1 - sensitivity).T.astype(float)),
            band(np.sqrt(2 * dt * power).T),
            band(closed.input_noise(loop.input, sensors)).at(0),
            band(closed.bandwidth(loop)).at(0),
        )


def _bode(frequency: Array, gains: Complex, at: int, near: float) -> Bode:
    """Of (plants, frequencies). At the frequency numbered `at`, the phase is within half a turn of `near`."""
    phase = np.unwrap(np.angle(gains[0]))
    phase -= 2 * np.pi * np.round((phase[at] - near) / (2 * np.pi))
    # Each draw is unwrapped about the likeliest plant, since it may turn either way where it is near zero.
    phases = phase + np.angle(gains * gains[0].conj())
    return Bode(frequency, band(abs(gains).T.astype(float)), band(np.degrees(phases).T))
