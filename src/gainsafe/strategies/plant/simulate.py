"""The closed loop's response, for many control laws on many plants at once.

Within the input's limits the loop is linear, and one FFT solves it. Only the stretch in which some
loop saturates is stepped through; what that changes is then one more input to the linear loop.
"""

from dataclasses import replace

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from gainsafe.controllers import Law
from gainsafe.log import Array
from gainsafe.strategies.plant.posterior import Scenarios
from gainsafe.strategies.plant.replay import Run
from gainsafe.strategies.plant.signals import multiply

_FADE = 1e-6  # signals are faded to this before the FFT, so that little of them wraps round
_QUIET = 8  # samples without saturation, after which a law is linear again


def simulate(laws: Law, plants: Scenarios, run: Run, *, stepwise: bool = False) -> tuple[Array, Array]:
    """Output and input on the run's set-point, each (laws, plants, samples). `laws` is a batch (laws, 1).

    The response of an unstable loop is right only with `stepwise`.
    """
    length = len(run.setpoint)
    low, high = np.subtract(laws.input_limits or (-np.inf, np.inf), run.rest_input)
    loop = _LinearLoop(laws, plants, run.setpoint)
    output, input = loop.solve(None)
    if laws.input_limits is None and not stepwise:
        return output, input
    stepper = _Stepper(replace(laws, input_limits=(low, high)), plants, run.setpoint, output.shape)
    while stepper.done < length:
        beyond = np.flatnonzero(((input < low) | (input > high))[..., stepper.done :].any(axis=(0, 1)))
        if not len(beyond) and not stepwise:
            break
        stepper.advance(length if stepwise else stepper.done + int(beyond[-1]) + 1)
        if stepper.done == length:
            return stepper.signals()
        on_input, on_setpoint, on_output = laws.polynomials()
        so_far, given = stepper.signals()
        asked = multiply(on_setpoint, run.setpoint[: stepper.done]) - multiply(on_output, so_far)
        output, input = loop.solve(multiply(on_input, given) - asked)
    return output, input


class _LinearLoop:
    """poles y = pulse u + forcing, under R u = T r - S y + kick."""

    def __init__(self, laws: Law, plants: Scenarios, setpoint: Array) -> None:
        self._size = next_fast_len(len(setpoint), real=True)
        self._fade = _FADE ** (np.arange(len(setpoint)) / self._size)
        self._r, on_setpoint, self._s = map(self._transform, laws.polynomials())
        self._poles, self._pulse, self._forcing = map(
            self._transform, (plants.poles, plants.pulse, plants.forcing)
        )
        self._asked = on_setpoint * self._transform(setpoint)
        with np.errstate(all="ignore"):
            self._closed = np.reciprocal(self._r * self._poles + self._s * self._pulse)

    def solve(self, kick: Array | None) -> tuple[Array, Array]:
        asked = self._asked if kick is None else self._asked + self._transform(kick)
        with np.errstate(all="ignore"):
            output = self._restore((self._pulse * asked + self._r * self._forcing) * self._closed)
            return output, self._restore((self._poles * asked - self._s * self._forcing) * self._closed)

    def _transform(self, signal: Array) -> Array:
        return rfft(signal * self._fade[: signal.shape[-1]], self._size)

    def _restore(self, spectrum: Array) -> Array:
        return irfft(spectrum, self._size, overwrite_x=True)[..., : len(self._fade)] / self._fade


class _Stepper:
    """Arrays are (plants, laws, samples), so that each plant's convolution is one matrix product."""

    def __init__(self, laws: Law, plants: Scenarios, setpoint: Array, shape: tuple[int, ...]) -> None:
        self.done = 0
        self._laws, self._setpoint, self._forcing = laws, setpoint.tolist(), plants.forcing.T
        self._order = plants.poles.shape[1] - 1
        self._poles, self._pulse = (
            np.ascontiguousarray(x[:, :0:-1, None]) for x in (plants.poles, plants.pulse)
        )
        self._output = np.zeros((shape[1], shape[0], self._order + shape[2]))
        self._input = np.zeros((shape[1], shape[0], shape[2]))
        self._state = laws.rest(0.0, 0.0, np.zeros(shape[:2]))

    def advance(self, until: int) -> None:
        """Steps that far, and on until every loop has left its limits."""
        laws, length, order = self._laws, len(self._setpoint), self._order
        low, high = laws.input_limits or (-np.inf, np.inf)
        with np.errstate(all="ignore"):
            while self.done < length:
                stop = min(max(until, self.done) + _QUIET, length)
                for k in range(self.done, stop):
                    driven = self._input[..., :k] @ self._pulse[:, length - 1 - k :]
                    output = (driven - self._output[..., k : k + order] @ self._poles)[
                        ..., 0
                    ].T + self._forcing[k]
                    self._state, input = laws.step(self._state, self._setpoint[k], output)
                    self._output[..., k + order], self._input[..., k] = output.T, input.T
                self.done = stop
                latest = self._input[..., max(stop - _QUIET, 0) : stop]
                if low < latest.min() and latest.max() < high:
                    break

    def signals(self) -> tuple[Array, Array]:
        output = self._output[..., self._order : self._order + self.done]
        return output.swapaxes(0, 1), self._input[..., : self.done].swapaxes(0, 1)
