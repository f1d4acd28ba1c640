"""The responses to a unit step of each set-point, and of a load at each actuator."""

import numpy as np

from gainsafe.closed_loop.control import Control
from gainsafe.closed_loop.simulation import Simulator
from gainsafe.closed_loop.stepping import Test
from gainsafe.log import Array, Indices, Mask
from gainsafe.strategies.diagnosis import UnitSteps
from gainsafe.strategies.evidence import Forecast
from gainsafe.strategies.plant.machine import band
from gainsafe.strategies.plant.subsystem import Subsystem

_SHORTEST = 10  # samples of a cross response that still make a curve
_LONGEST = 4000  # samples; a longer log is a series of moves, and not one slow response


class StepTests:
    def __init__(self, one: Subsystem) -> None:
        plants, length = one.scenarios.response.plants, min(len(one.reference.test), _LONGEST)
        self._loops, self._time = one.wiring.outermost, one.reference.time[:length]
        self._apart = slice(1, max(one.seen_apart, _SHORTEST))
        levels = dict.fromkeys(one.reference.test.levels, 0.0)
        quiet = np.zeros((1, len(plants.outputs), length))
        stepped = np.minimum(np.arange(length), 1.0)  # after a sample of rest, so that a law sees it move
        moved = {name: np.ptp(x) for name, x in one.reference.test.references.items()}
        self._simulators = {}
        for loop in self._loops:
            sharing = (x for x in self._loops if x.input == loop.input and x is not loop)
            if not moved[loop.setpoint] and any(moved[x.setpoint] for x in sharing):
                continue  # it feeds back a state, and nobody moves its set-point
            references = {name: stepped * (name == loop.setpoint) for name in one.wiring.references}
            self._simulators[loop] = Simulator(plants, Test(references, levels), quiet, quiet)

    def responses(self, control: Control, rows: Indices, stable: Mask) -> dict[str, UnitSteps]:
        """Of each outermost loop. There are none if most plants are unstable."""
        if stable.mean() < 0.5:
            return {}
        rows, found = rows[stable], {}
        for loop, simulator in self._simulators.items():
            beside = [other for other in self._loops if other.output != loop.output]
            simulation = simulator(control, rows)
            with np.errstate(all="ignore"):
                outputs = simulation.linear().signals({other.output for other in self._loops})
                error = simulation.load_response(loop)
            found[loop.name] = UnitSteps(
                self._time[:-1],
                _band(outputs[loop.output][..., 1:]),
                _band(-error[..., :-1]),
                {other.name: _band(outputs[other.output][..., self._apart]) for other in beside},
            )
        return found


def _band(signal: Array) -> Forecast:
    return band(signal[0].T)
